//! Flows written in Rust. The builder writes the same document as a file, so one reader and one
//! checker serve both.

use std::time::Duration;

use serde_json::{Value, json};
use weaver_contracts::Object;

use crate::{Findings, Flow};

/// Builds a [`Flow`].
#[derive(Debug, Clone)]
#[must_use]
pub struct FlowBuilder(Object);

/// Builds one step of a [`FlowBuilder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct StepBuilder(Object);

fn push(object: &mut Object, key: &str, item: Value) {
    if let Value::Array(items) = object.entry(key).or_insert_with(|| json!([])) {
        items.push(item);
    }
}

impl FlowBuilder {
    /// Starts a flow with no steps.
    pub fn new(name: &str) -> Self {
        Self(Object::new()).set("name", name).set("steps", json!([]))
    }

    /// Sets any key of the language, such as `description` or `input_schema`.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Adds a step.
    pub fn step(mut self, step: StepBuilder) -> Self {
        push(&mut self.0, "steps", step.0.into());
        self
    }

    /// Sets what the flow returns.
    pub fn output(self, template: impl Into<Value>) -> Self {
        self.set("output", template)
    }

    /// The flow, ready to be checked.
    pub fn build(self) -> Result<Flow, Findings> {
        Flow::from_value(&self.0.into())
    }
}

impl StepBuilder {
    /// A step that calls a capability.
    pub fn tool(id: &str, capability: &str) -> Self {
        Self(Object::new()).set("id", id).set("tool", capability)
    }

    /// A step that runs a saved flow.
    pub fn flow(id: &str, name: &str) -> Self {
        Self(Object::new()).set("id", id).set("flow", name)
    }

    /// A step that runs a query, which names its data in `from`.
    pub fn transform(id: &str, query: Value) -> Self {
        Self(Object::new()).set("id", id).set("transform", query)
    }

    /// Sets any key of the language, such as `retry` or `on_error`.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Sets the arguments, in which `${...}` refers to the context.
    pub fn args(self, template: Value) -> Self {
        self.set("args", template)
    }

    /// Runs the step only if `condition` is true.
    pub fn when(self, condition: &str) -> Self {
        self.set("when", condition)
    }

    /// Runs the step for each `item` of a list.
    pub fn for_each(self, list: impl Into<Value>) -> Self {
        self.set("for_each", list)
    }

    /// Bounds each call.
    pub fn timeout(self, time: Duration) -> Self {
        self.set("timeout", time.as_secs_f64())
    }

    /// Adds a step to `depends_on`.
    pub fn after(mut self, id: &str) -> Self {
        push(&mut self.0, "depends_on", id.into());
        self
    }

    /// Adds a branch to a step that depends on this one.
    pub fn branch(mut self, predicate: &str, target: &str) -> Self {
        push(&mut self.0, "branches", json!({"predicate": predicate, "target_step_id": target}));
        self
    }
}
