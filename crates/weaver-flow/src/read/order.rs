//! The links between steps, and the order that follows from them.

use std::collections::{BTreeMap, BTreeSet};

use super::Node;
use crate::{
    finding::Report,
    flow::Step,
    template::{self, Template},
};

struct Ids(BTreeMap<String, usize>);

impl Ids {
    fn find(&self, node: &Node, report: &mut Report) -> Option<usize> {
        let id = node.text()?;
        self.0.get(id).copied().or_else(|| {
            let fix = report.choose(id, self.0.keys().map(String::as_str));
            report.error(node.line, format!("no step has the id `{id}`"), fix);
            None
        })
    }
}

/// Fills in each step's links, and returns the levels.
pub(super) fn link(
    steps: &mut [Step],
    nodes: &[Node],
    output: Option<&Template>,
    is_dag: bool,
    report: &mut Report,
) -> Vec<Vec<usize>> {
    let mut ids = Ids(BTreeMap::new());
    for step in &*steps {
        if let Some(id) = &step.id
            && *ids.0.entry(id.clone()).or_insert(step.position) != step.position
        {
            report.step = Some(step.label.to_string());
            report.error(step.line, format!("two steps have the id `{id}`"), "rename one");
        }
    }
    let named: BTreeSet<_> = steps.iter().filter(|s| s.is_named).map(|s| s.position).collect();
    let in_output = output.iter().flat_map(|output| output.references());
    let mut referred: BTreeSet<_> =
        in_output.flat_map(|reference| reference.expr.names()).collect();
    for (step, node) in steps.iter_mut().zip(nodes) {
        report.step = Some(step.label.to_string());
        let parents = node.get("depends_on").map(Node::items).unwrap_or_default();
        if !is_dag
            && (!parents.is_empty() || node.get("branches").is_some_and(|b| !b.items().is_empty()))
        {
            let fix =
                "use `type: DAGFlow` and give each branch's target `depends_on`, or use `when`";
            report.error(
                step.line,
                "steps that run in order have no `depends_on` or `branches`",
                fix,
            );
        } else {
            step.parents = distinct(parents.iter().filter_map(|id| ids.find(id, report)));
            read_branches(step, node, &ids, report);
        }
        let mut names = BTreeSet::new();
        for (reference, sees_item) in step.references() {
            names.extend(
                reference.expr.names().into_iter().filter(|n| !(sees_item && step.is_item(n))),
            );
        }
        // A context key implies a step only if that step is known to write it.
        let mut keys = BTreeSet::new();
        step.arguments.iter().for_each(|arguments| {
            arguments.walk(&mut |template| match template {
                Template::Pointer(key, _) if !step.is_item(key) => drop(keys.insert(key.clone())),
                _ => {}
            });
        });
        let tested = step.branches.iter().flat_map(|(test, _)| test.expr.names());
        let by_key = keys.iter().cloned().chain(tested).filter_map(|key| ids.0.get(&key).copied());
        let by_name = names.iter().filter_map(|name| ids.0.get(name).copied());
        let sources = by_name.chain(by_key.filter(|index| named.contains(index)));
        let listed: BTreeSet<_> = step.parents.iter().chain([&step.position]).collect();
        step.sources = distinct(sources.filter(|index| !listed.contains(index)));
        referred.extend(names.iter().cloned());
        step.reads = names.into_iter().chain(keys).collect();
    }
    for step in &mut *steps {
        step.is_named |= step.id.as_ref().is_some_and(|id| referred.contains(id));
    }
    if !is_dag {
        return (0..steps.len()).map(|index| vec![index]).collect();
    }
    check_targets(steps, report);
    levels(steps, report)
}

fn distinct(indexes: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = BTreeSet::new();
    indexes.filter(|index| seen.insert(*index)).collect()
}

fn read_branches(step: &mut Step, node: &Node, ids: &Ids, report: &mut Report) {
    for branch in node.get("branches").map(Node::items).unwrap_or_default() {
        let (Some(test), Some(target)) = (branch.get("predicate"), branch.get("target_step_id"))
        else {
            report.error(
                branch.line,
                "the branch is incomplete",
                "give `predicate` and `target_step_id`",
            );
            continue;
        };
        let test = test.text().and_then(|text| template::expression(text, test.line, report));
        step.branches.extend(test.zip(ids.find(target, report)));
    }
    step.default_next = node.get("default_next").and_then(|target| ids.find(target, report));
}

fn check_targets(steps: &[Step], report: &mut Report) {
    for step in steps {
        let targets = step.branches.iter().map(|(test, target)| (test.line, *target));
        for (line, target) in targets.chain(step.default_next.map(|target| (step.line, target))) {
            if let Some(target) = steps.get(target).filter(|t| !t.parents.contains(&step.position))
            {
                report.step = Some(step.label.to_string());
                let fix = format!("add `{}` to the `depends_on` of `{}`", step.label, target.label);
                report.error(
                    line,
                    format!("the target `{}` is not a child of this step", target.label),
                    fix,
                );
            }
        }
    }
}

/// Kahn's order, first in first out, with roots queued as the file first mentions them.
fn levels(steps: &[Step], report: &mut Report) -> Vec<Vec<usize>> {
    let before = |step: &Step| [step.parents.as_slice(), &step.sources].concat();
    let mut waiting: Vec<_> = steps.iter().map(|step| before(step).len()).collect();
    let children = children(steps, before);
    let mentions = steps.iter().flat_map(|step| std::iter::once(step.position).chain(before(step)));
    let mut level = distinct(mentions.filter(|index| waiting.get(*index) == Some(&0)));
    let mut levels = Vec::new();
    while !level.is_empty() {
        let released = level.iter().filter_map(|index| children.get(*index)).flatten();
        let is_ready = |child: &usize| {
            waiting.get_mut(*child).is_some_and(|count| {
                *count -= 1;
                *count == 0
            })
        };
        let next = released.copied().filter(is_ready).collect();
        levels.push(std::mem::replace(&mut level, next));
    }
    // Whatever still waits is on a cycle or below one: walking up from it finds the cycle.
    let is_stuck = |index: &usize| waiting.get(*index).is_some_and(|count| *count > 0);
    let stuck: Vec<_> = (0..steps.len()).filter(is_stuck).collect();
    let mut seen = BTreeSet::new();
    for start in &stuck {
        let (mut path, mut at) = (Vec::new(), steps.get(*start));
        while let Some(step) = at.filter(|step| seen.insert(step.position)) {
            path.push(step);
            at = before(step).into_iter().find(is_stuck).and_then(|index| steps.get(index));
        }
        let cycle = path.iter().skip_while(|step| Some(step.position) != at.map(|at| at.position));
        let cycle: Vec<_> = cycle.map(|step| &*step.label).collect();
        if let Some(step) = at.filter(|_| !cycle.is_empty()) {
            report.step = Some(step.label.to_string());
            let message = format!("a cycle: {} needs {}", cycle.join(" needs "), step.label);
            report.error(step.line, message, "remove one of these dependencies or references");
        }
    }
    // They stay in the last level, so that their other faults are found too.
    levels.extend((!stuck.is_empty()).then_some(stuck));
    levels
}

pub(super) fn children(steps: &[Step], before: impl Fn(&Step) -> Vec<usize>) -> Vec<Vec<usize>> {
    let mut children = vec![Vec::new(); steps.len()];
    for step in steps {
        for parent in before(step) {
            children.get_mut(parent).into_iter().for_each(|list| list.push(step.position));
        }
    }
    children
}
