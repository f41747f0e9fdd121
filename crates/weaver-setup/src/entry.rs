//! Weaver's own entry in a client's file.

use std::path::{Path, PathBuf};

use weaver_config::{
    Node, Value,
    client::{Client, Entry, Variable},
    parse_duration,
};

use crate::Machine;

pub(crate) fn node(value: Value) -> Node {
    Node { line: 1, value }
}

pub(crate) fn text(text: impl Into<String>) -> Node {
    node(Value::Text(text.into()))
}

fn arguments(entry: &Node) -> Vec<&str> {
    entry.get("args").into_iter().flat_map(Node::strings).collect()
}

/// The configuration that an existing entry serves.
pub(crate) fn config_of(entry: &Node, machine: &Machine) -> PathBuf {
    let arguments = arguments(entry);
    let apart = arguments.iter().copied().skip_while(|it| *it != "--config").nth(1);
    let joined = arguments.iter().find_map(|it| it.strip_prefix("--config="));
    let variable = entry.find(&["env", "WEAVER_CONFIG"]).and_then(Node::as_str);
    apart.or(joined).or(variable).map_or_else(|| machine.config_file.clone(), PathBuf::from)
}

/// The entry that serves `config` and hands Weaver the variables that `servers` need.
pub(crate) fn build(
    machine: &Machine,
    client: Client,
    existing: Option<&Node>,
    config: &Path,
    servers: &[&Entry],
) -> Node {
    let mut keys = match existing.map(|entry| &entry.value) {
        Some(Value::Table(keys)) => keys.clone(),
        _ => Default::default(),
    };
    if existing.is_none() {
        if matches!(client, Client::ClaudeCode | Client::VsCode) {
            keys.insert("type".into(), text("stdio"));
        }
        keys.insert("command".into(), text(machine.program.display().to_string()));
    }
    if existing.is_none_or(|entry| config_of(entry, machine) != config) {
        let mut arguments = existing.map_or(vec!["serve"], arguments);
        if let Some(at) = arguments.iter().position(|it| *it == "--config") {
            arguments.drain(at..arguments.len().min(at + 2));
        }
        arguments.retain(|it| !it.starts_with("--config="));
        let config = config.display().to_string();
        let arguments = arguments.into_iter().chain(["--config", &config]).map(text);
        keys.insert("args".into(), node(Value::List(arguments.collect())));
    }

    let mut variables: Vec<&Variable> = servers.iter().flat_map(|it| &it.variables).collect();
    variables.sort_by_key(|variable| variable.is_optional);
    for variable in variables {
        let Variable { name, is_optional, stands_for } = variable;
        let spelling = match (client, stands_for) {
            (Client::ClaudeDesktop, _) => continue,
            (Client::Codex, _) => {
                let list = keys.entry("env_vars".into()).or_insert(node(Value::List(Vec::new())));
                if let Value::List(names) = &mut list.value
                    && names.iter().all(|it| it.as_str() != Some(name))
                {
                    names.push(text(name));
                }
                continue;
            }
            (_, Some(own)) => own.clone(),
            (Client::Cursor | Client::VsCode, None) => format!("${{env:{name}}}"),
            (_, None) if *is_optional => format!("${{{name}:-}}"),
            (_, None) => format!("${{{name}}}"),
        };
        let env = keys.entry("env".into()).or_insert(node(Value::Table(Default::default())));
        if let Value::Table(env) = &mut env.value {
            env.entry(name.clone()).or_insert(text(spelling));
        }
    }

    // The client's clock now runs on Weaver, and must allow what it allowed its slowest server.
    let timeouts =
        servers.iter().filter_map(|it| parse_duration(it.keys.get("timeout")?.as_str()?).ok());
    let limit = match client {
        Client::Codex => Some(("tool_timeout_sec", 60, 1)),
        Client::Gemini => Some(("timeout", 600, 1000)),
        _ => None,
    };
    if let (Some(longest), Some((key, default, scale))) = (timeouts.max(), limit) {
        let set = keys.get(key).and_then(|it| it.as_str()?.parse().ok()).unwrap_or(default * scale);
        if longest.as_secs() * scale > set {
            keys.insert(key.into(), node(Value::Number((longest.as_secs() * scale).to_string())));
        }
    }
    node(Value::Table(keys))
}
