//! Pictures of a flow.

use crate::{
    Flow,
    finding::printable,
    flow::{Action, Definition, OnError, Step},
};

impl Flow {
    /// The flow as a Mermaid flowchart. Dotted arrows are dependencies that references imply.
    pub fn mermaid(&self) -> String {
        let flow = &self.0;
        let mut lines = vec!["flowchart TD".to_owned()];
        for step in &flow.steps {
            let text: Vec<_> =
                std::iter::once(title(step)).chain(notes(step)).map(|line| escape(&line)).collect();
            let (open, close) = match step.action {
                Action::Flow(_) => ("[[", "]]"),
                Action::Transform(_) => ("([", "])"),
                _ => ("[", "]"),
            };
            lines.push(format!("    s{}{open}\"{}\"{close}", step.position, text.join("<br/>")));
        }
        for step in &flow.steps {
            let to = step.position;
            if !flow.is_dag {
                lines.extend(to.checked_sub(1).map(|from| format!("    s{from} --> s{to}")));
                continue;
            }
            for parent in flow.steps_at(&step.parents) {
                let label = condition(parent, step).map(|text| format!("|\"{}\"|", escape(&text)));
                lines.push(format!(
                    "    s{} -->{} s{to}",
                    parent.position,
                    label.unwrap_or_default()
                ));
            }
            lines.extend(step.sources.iter().map(|from| format!("    s{from} -.-> s{to}")));
        }
        lines.join("\n") + "\n"
    }

    /// The flow for a terminal: its levels in order, and each step with what it waits for.
    pub fn outline(&self) -> String {
        let mut lines = vec![self.name().to_owned()];
        for (number, level) in (1..).zip(&self.0.levels) {
            for (at, step) in self.0.steps_at(level).enumerate() {
                let (number, mark) = match at {
                    0 => (format!("{number}"), if level.len() == 1 { '─' } else { '┬' }),
                    _ => (String::new(), if at + 1 == level.len() { '└' } else { '├' }),
                };
                lines.push(format!("{number:>3} {mark} {}{}", title(step), details(&self.0, step)));
            }
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}

fn title(step: &Step) -> String {
    if step.id.is_some() {
        format!("{}: {}", step.label, step.target)
    } else {
        step.target.to_string()
    }
}

fn details(flow: &Definition, step: &Step) -> String {
    let after = flow.steps_at(&step.parents).chain(flow.steps_at(&step.sources)).map(|parent| {
        let condition = condition(parent, step).map(|text| format!(" {text}"));
        format!("after {}{}", parent.label, condition.unwrap_or_default())
    });
    let details: Vec<_> = after.chain(notes(step)).collect();
    if details.is_empty() { String::new() } else { format!("  ({})", details.join(", ")) }
}

fn notes(step: &Step) -> impl Iterator<Item = String> {
    let notes = [
        step.for_each.as_ref().map(|each| format!("for each {}", each.item)),
        step.when.as_ref().map(|when| format!("when {}", when.expr)),
        step.retry.as_ref().map(|retry| format!("retry {}", retry.max)),
        match &step.on_error {
            OnError::Fail => None,
            OnError::Skip => Some("skip on error".to_owned()),
            OnError::Fallback(tool) => Some(format!("or else {tool}")),
        },
    ];
    notes.into_iter().flatten()
}

fn condition(parent: &Step, child: &Step) -> Option<String> {
    let tests = parent.branches.iter().filter(|(_, target)| *target == child.position);
    let default = (parent.default_next == Some(child.position)).then(|| "otherwise".to_owned());
    let all: Vec<_> = tests.map(|(test, _)| format!("if {}", test.expr)).chain(default).collect();
    (!all.is_empty()).then(|| all.join(" or "))
}

fn escape(text: &str) -> String {
    let spell = |c: char| match c.is_alphanumeric() || " _.,:=-'".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    printable(text).chars().map(spell).collect()
}
