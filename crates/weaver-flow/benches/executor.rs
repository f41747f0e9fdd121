//! The cost of a step, and how it grows: `cargo bench -p weaver-flow`.
//! Each figure is the best of several runs, and includes making and dropping the tool's result.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_macros,
    reason = "a benchmark times and prints"
)]

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weaver_contracts::{Object, Tool};
use weaver_flow::{Checker, Effect, Execution, Findings, Flow, Limits, NoMasks, Plan};

fn run(plan: &Plan, input: Object) {
    let mut execution = Execution::new(plan, input, &NoMasks, Limits::default(), false);
    let mut effects = Vec::new();
    loop {
        if let Some(result) = execution.advance(&mut effects) {
            return assert!(result.success, "{:?}", result.error);
        }
        for effect in effects.drain(..) {
            if let Effect::Call(call) = effect {
                execution.answer(call.ticket, Ok(Value::clone(&call.arguments)));
            }
        }
    }
}

fn best(rounds: usize, work: impl Fn()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..rounds).map(time).min().unwrap_or_default()
}

fn main() -> Result<(), Findings> {
    let schema =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let tools = vec![Tool::new("", "echo", "").reading().with_schema(&schema)];
    for size in [100, 1_000, 10_000] {
        let linear = (0..size).map(|_| json!({"tool_name": "echo", "input_mapping": {"n": "n"}}));
        let dag = (0..size).map(|at: usize| {
            let source =
                at.checked_sub(10).map_or("${n}".to_owned(), |from| format!("${{s{from}.n}}"));
            json!({"id": format!("s{at}"), "tool": "echo", "args": {"n": source}})
        });
        let each =
            json!({"id": "all", "tool": "echo", "for_each": "list", "args": {"n": "${item}"}});
        let list = (0..size).collect();
        for (shape, document, input) in [
            ("linear", json!({"steps": linear.collect::<Value>()}), ("n", json!(1))),
            ("dag", json!({"type": "DAGFlow", "steps": dag.collect::<Value>()}), ("n", json!(1))),
            ("for_each", json!({"steps": [each]}), ("list", list)),
        ] {
            let input = Object::from_iter([(input.0.to_owned(), input.1)]);
            let check = || Checker::new(&tools, &[]).check(&Flow::parse(&document.to_string())?);
            let plan = check()?;
            let each = |time: Duration| time.as_secs_f64() * 1e6 / size as f64;
            let running = each(best(300_000 / size, || run(&plan, input.clone())));
            let checking = each(best(3, || drop(check())));
            println!(
                "{shape:>8} {size:>6}: run {running:.2} µs a step, read and check {checking:.2}"
            );
        }
    }
    Ok(())
}
