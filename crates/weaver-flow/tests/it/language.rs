//! What Weaver adds to the language.

use serde_json::{Value, json};
use weaver_contracts::{Tool, port::FailureKind};
use weaver_flow::{
    Checker, Determinism, Flow, FlowBuilder, Limits, SYNTAX_LESSON, Snapshot, StepBuilder,
};

use crate::{Harness, check, tools};

fn input() -> Value {
    json!({"name": "x' or 'a' == 'a", "list": [1, 2, 3], "rows": [{"k": "a", "v": 1}, {"k": "b", "v": 5}]})
}

#[test]
fn flows_give_their_outputs() {
    let cases = [
        (
            "steps: [{id: a, tool: echo, args: {l: '${list}', t: \"$${list[-1]} ${'${'}x}\"}}]\noutput: ${a}",
            json!({"l": [1, 2, 3], "t": "$3 ${x}"}),
        ),
        (
            "steps: [{id: a, tool: inc, for_each: list, when: item != 2, args: {n: '${item}'}}]\noutput: ${a}",
            json!([{"n": 2}, {"n": 4}]),
        ),
        (
            "steps: [{id: a, tool: inc, for_each: [1, x], as: i, on_error: skip, args: {n: '${i}'}}]\noutput: ${a}",
            json!([{"n": 2}, null]),
        ),
        (
            "steps: [{id: a, tool: fail, when: '${list[0]} > 1 or false'}]\noutput: ${a or 7}",
            json!(7),
        ),
        (
            "steps: [{id: a, transform: {from: rows, where: 'v > ${list[1]}', fields: k}}]\noutput: ${a}",
            json!([{"k": "b"}]),
        ),
        (
            "steps: [{id: a, transform: {from: rows, where: \"k == '${name}'\"}}]\noutput: ${a}",
            json!([]),
        ),
        (
            "steps: [{id: a, transform: {from: rows, where: \"${name} == 'all' or v > 1\", fields: k}}]\noutput: ${a}",
            json!([{"k": "b"}]),
        ),
        (
            "type: DAGFlow\nsteps: [{id: b, tool: inc, args: '${a}'}, {id: a, tool: inc, args: {n: 1}}]\noutput: ${b.n}",
            json!(3),
        ),
        (
            "steps: [{step_id: a, tool_name: inc, input_mapping: {n: 1}}]\noutput: ['${a.n}', '${n}']",
            json!([2, 2]),
        ),
        (
            "input_schema: {properties: {d: {default: 4}, o: {}}}\nsteps: [{id: a, tool: echo, args: {d: '${d}', o: '${o}'}}]\noutput: ${a}",
            json!({"d": 4}),
        ),
        (
            "input_schema: {properties: {o-k: {}}}\nsteps: [{id: a, tool: echo, args: {o: '${`o-k`}'}}]\noutput: ${a}",
            json!({}),
        ),
        (
            "steps: [{id: a, tool: flow.twice, for_each: list, args: {n: '${item}'}}]\noutput: ${a}",
            json!([3, 4, 5]),
        ),
        (
            "steps: [{id: a, tool: fail, on_error: 'fallback:flow.twice', args: {n: 0}}]\noutput: ${a}",
            json!(2),
        ),
        (
            "\u{feff}{\r\n\t\"steps\": [],\r\n\t\"output\": [1e3, 1.10, \"\\ud83d\\ude00\"]}",
            serde_json::from_str("[1e3, 1.10, \"😀\"]").unwrap(),
        ),
        (
            "\u{feff}steps: []\r\noutput:\r\n  - |\r\n    a\r\n    b\r\n  - 2024-01-01\r\n  - 1.2.3\r\n",
            json!(["a\nb\n", "2024-01-01", "1.2.3"]),
        ),
    ];
    let twice = "name: twice\nsteps: [{tool_name: inc}, {tool_name: inc}]\noutput: ${n}";
    for (text, expected) in cases {
        let plan = check(text, &[twice]).unwrap_or_else(|findings| panic!("{text}\n{findings}"));
        let mut snapshot = Snapshot::of(&plan);
        snapshot.set_literals(&snapshot.literals());
        for plan in [plan, snapshot.plan().unwrap()] {
            let result = Harness::default().run(&plan, &input());
            assert_eq!(result.final_output, expected, "{text}\n{:?}", result.error);
        }
    }
}

#[test]
fn a_tool_that_takes_null_is_sent_it() {
    let properties = json!({"a": {"type": "string", "default": null}, "b": {"type": "integer", "nullable": true}});
    let tools = vec![Tool::new("", "echo", "").with_schema(&json!({"properties": properties}))];
    let flow = Flow::parse("steps: [{tool: echo, args: {a: null, b: '${b}'}}]").unwrap();
    let plan = Checker::new(&tools, &[]).check(&flow).unwrap();
    assert!(Harness::default().run(&plan, &json!({"b": null})).success);
    assert!(!Harness::default().run(&plan, &json!({"b": "x"})).success);
}

#[test]
fn nothing_passes_a_contract_or_a_filter_unchecked() {
    for (step, kind) in [
        (
            "tool: fail, on_error: 'fallback:echo', output_contract: {required: [n]}",
            FailureKind::Schema,
        ),
        ("transform: {from: rows, where: '${name}'}", FailureKind::Tool),
    ] {
        let plan = check(&format!("steps: [{{id: a, {step}}}]"), &[]).unwrap();
        assert_eq!(Harness::default().run(&plan, &input()).error.unwrap().kind, kind, "{step}");
    }
    assert!(check("steps: [{transform: {from: rows}, input_contract: {}}]", &[]).is_err());
}

#[test]
fn a_write_is_retried_only_if_the_step_says_so() {
    for (retry, waits) in [("{}", vec![0]), ("{writes: true, max_retries: 2}", vec![0, 1, 2])] {
        let mut harness = Harness::default();
        harness.run(
            &check(&format!("steps: [{{tool: bounce, retry: {retry}}}]"), &[]).unwrap(),
            &input(),
        );
        assert_eq!(
            harness.calls.iter().map(|call| call.delay.as_secs()).collect::<Vec<_>>(),
            waits
        );
    }
}

#[test]
fn a_dry_run_skips_writes_and_what_needs_them() {
    let text = "steps: [{id: w, tool: send, for_each: list}, {id: a, tool: echo, args: {w: '${w}'}}, {id: b, tool: inc, args: {n: 1}}]\n\
        output: {a: '${a}', b: '${b.n}'}";
    let mut harness = Harness { dry_run: true, ..Harness::default() };
    let result = harness.run(&check(text, &[]).unwrap(), &input());
    assert_eq!((result.final_output, harness.called()), (json!({"a": null, "b": 2}), vec!["inc"]));
}

#[test]
fn a_dry_run_withholds_branches_that_depend_on_a_write() {
    let text = "steps: [{id: w, tool: send}, {id: a, tool: echo, branches: [{predicate: w.ok, target_step_id: b}]}, \
        {id: b, tool: fail, depends_on: [a]}]";
    let result =
        Harness { dry_run: true, ..Harness::default() }.run(&check(text, &[]).unwrap(), &input());
    assert_eq!(
        result.execution_log.iter().map(|step| step.withheld).collect::<Vec<_>>(),
        [true, false, true]
    );
}

#[test]
fn limits_stop_a_run_and_cannot_be_skipped() {
    let each = "steps: [{id: a, tool: echo, for_each: list, on_error: skip}]".to_owned();
    let grow = |args| format!("steps: [&s {{tool: echo, args: {args}}}{}]", ", *s".repeat(200));
    let (usual, tiny) = (Limits::default(), "1,".repeat(1000));
    for (text, limits) in [
        (each.clone(), Limits { fan_out: 2, ..usual }),
        (each, Limits { steps: 2, ..usual }),
        (grow("{name: '${name}${name}'}"), Limits { data: 1 << 20, ..usual }),
        (grow("{name: ['${name}']}"), usual),
        (
            format!("steps: [{{id: a, tool: echo, args: {{name: [{tiny}]}}}}]"),
            Limits { data: 99_000, ..usual },
        ),
    ] {
        let result =
            Harness { limits, ..Harness::default() }.run(&check(&text, &[]).unwrap(), &input());
        assert_eq!(result.error.unwrap().kind, FailureKind::Limit, "{text}");
    }
}

#[test]
fn the_builder_makes_the_same_plan_as_a_file() {
    let built = FlowBuilder::new("f")
        .step(StepBuilder::tool("a", "inc").args(json!({"n": "${n}"})).branch("a.n > 1", "b"))
        .step(StepBuilder::tool("b", "send").after("a"));
    let built = Checker::new(&tools(), &[]).check(&built.build().unwrap()).unwrap();
    let read = "name: f\nsteps:\n- {id: a, tool: inc, args: {n: '${n}'}, branches: [{predicate: a.n > 1, target_step_id: b}]}\n\
        - {id: b, tool: send, depends_on: [a]}";
    assert_eq!(json!(Snapshot::of(&built)), json!(Snapshot::of(&check(read, &[]).unwrap())));
    assert_eq!(
        (built.determinism(), built.capabilities()),
        (Determinism::Partial, vec!["inc".to_owned(), "send".to_owned()])
    );
    let tool = built.tool();
    assert_eq!(
        (&*tool.id, tool.read_only, &tool.schema()["required"]),
        ("flow.f", false, &json!(["n"]))
    );
    assert_eq!(built.flow().outline(), "f\n  1 ─ a: inc\n  2 ─ b: send  (after a if a.n > 1)\n");
    assert!(built.flow().mermaid().ends_with("s0 -->|\"if a.n #62; 1\"| s1\n"));

    let editor = jsonschema::validator_for(&weaver_flow::json_schema()).unwrap();
    assert!(
        editor.is_valid(&built.flow().document())
            && !editor.is_valid(&json!({"steps": [{"tol": "x"}]}))
    );
}

#[test]
fn the_lesson_is_short_and_its_example_passes() {
    assert!(weaver_data::tokens::fits(SYNTAX_LESSON, 199));
    let tools = ["search", "get"].map(|name| Tool::new("gh", name, "").reading()).to_vec();
    let flow = Flow::parse(SYNTAX_LESSON.lines().next().unwrap()).unwrap();
    assert!(Checker::new(&tools, &[]).check(&flow).unwrap().is_read_only());
}

#[test]
fn masking_is_shown_literals_and_never_references() {
    let text = "steps:\n- {id: a, tool: echo, when: name != 'w', args: {password: '${name}', pin: 7, url: 'u/${name}'}}\n\
        - {id: b, transform: {from: a, grep: g}}\n- {tool_name: echo, input_mapping: {k: name, c: [c]}}";
    let literals = Snapshot::of(&check(text, &[]).unwrap()).literals();
    assert_eq!(
        literals,
        json!([{"text": "w"}, {"pin": 7}, {"text": "u/"}, {"grep": "g"}, {"c": "c"}])
    );
}

#[test]
fn a_schema_that_lists_no_properties_takes_any_argument() {
    let tools = vec![Tool::new("", "any", "").with_schema(&json!({"type": "object"}))];
    let flow = Flow::parse("steps: [{tool: any, args: {a: 1}}]").unwrap();
    Checker::new(&tools, &[]).check(&flow).unwrap();
}

#[test]
fn a_comment_changes_nothing_wherever_it_stands() {
    let lines = [
        "description:",
        "steps:",
        "  - id: a",
        "    tool: t.echo",
        "    args:",
        "      list: [1,",
        "        2]",
        "      rows:",
        "        - x",
        "        - y",
        "      when: z",
        "output: 1",
    ];
    let read = |lines: &[String]| weaver_flow::Flow::parse(&lines.join("\n")).unwrap().document();
    let clean = lines.map(String::from);
    for at in 0..lines.len() {
        for comment in [" # note", "\n# note", "\n      # note\n", &"\n# note".repeat(2000)] {
            let mut commented = clean.clone();
            commented[at] += comment;
            assert_eq!(read(&commented), read(&clean), "{commented:#?}");
        }
    }
}
