# Reads every file of a folder, and returns only the lines that hold a word.
description: Finds the notes in a folder that still hold a TODO or another word.
input_schema:
  required: [folder]
  properties:
    folder: {type: string}
    word: {type: string, default: TODO}
steps:
  - {id: tree, tool: files.directory_tree, args: {path: "${folder}"}}
  - {id: notes, transform: {from: "${tree}", where: "type == 'file'"}}
  - id: checked
    flow: find_in_file
    for_each: "${notes}"
    args: {folder: "${folder}", name: "${item.name}", word: "${word}"}
  - {id: open, transform: {from: "${checked}", where: "lines", fields: [name, lines]}}
output: "${open}"
