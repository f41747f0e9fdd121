# Four reads on two servers, all at once. Only the commit subjects leave the log.
type: DAGFlow
description: Reports on a git repository, with its state, branches and latest commits.
input_schema:
  required: [repo]
  properties:
    repo: {type: string, description: The repository's folder}
    timezone: {type: string, default: UTC}
steps:
  - {id: now, tool: time.get_current_time, args: {timezone: "${timezone}"}}
  - {id: status, tool: git.git_status, args: {repo_path: "${repo}"}}
  - {id: branches, tool: git.git_branch, args: {repo_path: "${repo}", branch_type: local}}
  - {id: log, tool: git.git_log, args: {repo_path: "${repo}", max_count: 20}}
  - {id: subjects, transform: {from: "${log}", grep: "^Message:"}}
output:
  at: "${now.datetime}"
  status: "${status}"
  branches: "${branches}"
  commits: "${subjects}"
