//! From text to a [`Definition`], going on after each fault so that all are reported.

mod keys;
mod node;
mod order;
mod step;
mod text;

pub use self::keys::json_schema;
pub(crate) use self::{
    node::{Kind, Node},
    text::parse,
};
use crate::{
    finding::Report,
    flow::Definition,
    limits::MAX_STEPS,
    schema::Schema,
    template::{self, Template},
    version::Version,
};

pub(crate) fn flow(root: Node, default_name: &str, mut report: Report) -> Definition {
    keys::FLOW.check("the flow", &root, &mut report);
    check_header(&root, &mut report);
    let text = |key| root.get(key).and_then(Node::text);
    let mut nodes = root.get("steps").map(Node::items).unwrap_or_default();
    if nodes.len() > MAX_STEPS {
        let message = format!("the flow has more than {MAX_STEPS} steps");
        report.error(root.line, message, "use `for_each` or sub-flows");
        nodes = &[];
    }
    let mut labels = step::Labels::new(nodes);
    let read = |(position, node)| step::read(position, node, &mut labels, &mut report);
    let mut steps: Vec<_> = nodes.iter().enumerate().map(read).collect();
    report.step = None;
    let output = root.get("output").map(|node| Template::read(node, &mut report));
    let has_edges = || nodes.iter().any(|node| node.get("depends_on").is_some());
    let is_dag = text("type").map_or_else(has_edges, |kind| kind == "DAGFlow");
    let levels = order::link(&mut steps, nodes, output.as_ref(), is_dag, &mut report);
    report.step = None;
    Definition {
        name: text("name").unwrap_or(default_name).to_owned(),
        version: version(&root, &mut report),
        children: order::children(&steps, |step| step.parents.clone()),
        steps,
        levels,
        is_dag,
        output,
        input_schema: schema(&root, "input_schema", &mut report),
        output_schema: schema(&root, "output_schema", &mut report),
        context_schema: schema(&root, "context_schema", &mut report),
        forbids_collisions: text("on_context_collision") == Some("error"),
        timeout: root.get("timeout").and_then(Node::duration),
        approval: root.get("safety").and_then(approval),
        report,
        root,
    }
}

fn check_header(root: &Node, report: &mut Report) {
    if root.is_map() && root.get("steps").is_none() {
        report.error(
            root.line,
            "the flow has no `steps`",
            "add `steps`, a list of {id, tool, args}",
        );
    }
    if let Some(node) = root.get("format_version")
        && node.spelling().and_then(|text| text.split('.').next()) != Some("1")
    {
        let message = format!("format version {} is not known", node.to_value());
        report.error(node.line, message, "upgrade Weaver, or write version 1");
    }
    for key in ["input_schema", "output_schema", "context_schema"] {
        if let Some(node) = root.get(&format!("{key}_ref")) {
            refuse_python(node, key, report);
        }
    }
    if let Some(node) = root.get("status")
        && let Some(status @ ("needs_review" | "disabled")) = node.text()
    {
        let message = format!("the flow's status is `{status}`");
        report.error(node.line, message, "have its owner review it and set `status: active`");
    }
    if let Some(safety) = root.get("safety")
        && let Some(node) = safety.get("read_only")
    {
        let effects = safety.get("side_effects").and_then(Node::text).unwrap_or("none");
        if node.flag() == Some(!matches!(effects, "none" | "read")) {
            let message = format!("`read_only` contradicts `side_effects: {effects}`");
            report.error(node.line, message, "remove `read_only`");
        }
    }
}

fn version(root: &Node, report: &mut Report) -> Version {
    let node = root.get("version");
    let text = node.and_then(Node::text).unwrap_or("0.1.0");
    Version::parse(text).unwrap_or_else(|| {
        let line = node.map_or(0, |node| node.line);
        report.error(line, format!("`{text}` is not a version"), "write one such as \"1.2.0\"");
        Version::default()
    })
}

fn approval(safety: &Node) -> Option<String> {
    let is_set = |key| safety.get(key).and_then(Node::flag) == Some(true);
    let reason = safety.get("approval_reason").and_then(Node::text).filter(|text| !text.is_empty());
    (is_set("requires_approval") || is_set("requires_review"))
        .then(|| reason.unwrap_or("the flow requires approval").to_owned())
}

fn refuse_python(node: &Node, key: &str, report: &mut Report) {
    let message = format!("{} names a Python class, which Weaver cannot import", node.to_value());
    report.error(node.line, message, format!("give `{key}` as an inline JSON Schema instead"));
}

fn schema(parent: &Node, key: &str, report: &mut Report) -> Option<Schema> {
    let node = parent.get(key)?;
    if node.text().is_some() {
        refuse_python(node, key, report);
        return None;
    }
    let refuse = |error| {
        let fix = "write one such as {type: object, properties: {name: {type: string}}}";
        (format!("`{key}` is not a JSON Schema: {error}"), fix)
    };
    let schema = Schema::new(template::literal(node, report)).map_err(refuse);
    schema.map_err(|(message, fix)| report.error(node.line, message, fix)).ok()
}
