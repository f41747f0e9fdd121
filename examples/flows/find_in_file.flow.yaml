# A sub-flow of open_tasks.
description: Gives the lines of one file that hold a word.
steps:
  - {id: text, tool: files.read_text_file, args: {path: "${folder}/${name}"}}
  - {id: lines, transform: {from: "${text}", grep: "${word}"}}
output: {name: "${name}", lines: "${lines}"}
