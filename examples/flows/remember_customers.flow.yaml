# Carries real addresses from one server to another. The model sees none of them.
description: Adds the customers of one plan, from a JSON file, to the knowledge graph.
input_schema:
  required: [file, plan]
  properties:
    file: {type: string, description: "A list of {name, email, plan}"}
    plan: {type: string}
steps:
  - {id: customers, tool: files.read_text_file, args: {path: "${file}"}}
  - {id: now, tool: time.get_current_time, args: {timezone: UTC}}
  - {id: chosen, transform: {from: "${customers}", where: "plan == ${plan}"}}
  - id: added
    tool: memory.create_entities
    for_each: "${chosen}"
    args:
      entities:
        - name: "${item.name}"
          entityType: customer
          observations: ["Writes from ${item.email}", "Added ${now.datetime}"]
  - {id: names, transform: {from: "${chosen}", path: "$[*].name"}}
output: {added: "${names}"}
