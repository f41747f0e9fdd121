//! The checker's findings.

use weaver_flow::{Flow, fingerprint};

use crate::{check, tools};

#[test]
fn every_fault_is_found_at_once_with_its_line_and_fix() {
    let lines = [
        ("steps:", ""),
        ("- {id: first, tool: ecko}", "write `echo`"),
        ("- {id: b, tool: inc, arguments: {}}", "write `args`"),
        ("- id: c", ""),
        ("  tool: inc", ""),
        ("  args:", "add `n`, of type integer"),
        ("    m: 1", "has no argument `m`"),
        ("- {id: d, tool: inc, args: {n: two}}", "not of type \"integer\""),
        ("- {id: e, tool: echo, depends_on: [f]}", "a cycle: e needs f needs e"),
        ("- {id: f, tool: echo, args: {x: '${e}'}}", ""),
        ("- {id: g, tool: echo, depends_on: [first], args: {x: '${frist.x}'}}", "write `first`"),
        ("- {id: h, tool: echo, when: 'len(x)'}", "in `len(x)`"),
        ("- {id: i, tool: echo, args: {country: NO}}", "put it in quotes"),
        ("- {id: j, tool: echo, output_mapping: {first: x}}", "at the same level"),
        ("- {id: k, transform: {from: '${first}', wher: x}}", "did you mean `where`"),
        ("- {id: l, flow: nowhere}", "no saved flow"),
        ("- {id: m, tool: echo, when: '\"first.a\" == 5'}", "without quotes"),
        ("tool_schema_hashes: {inc: old}", "has changed"),
    ];
    for ending in ["\n", "\r\n"] {
        let findings = check(&lines.map(|line| line.0).join(ending), &[]).unwrap_err();
        for (line, (_, sign)) in (1..).zip(lines).filter(|(_, line)| !line.1.is_empty()) {
            let found =
                findings.0.iter().any(|f| f.line == Some(line) && f.to_string().contains(sign));
            assert!(found, "line {line} lacks {sign}:\n{findings}");
        }
    }
    let json = check("{\"steps\": [],\n\"name\": \"a\",\n\"name\": \"b\"}", &[]).unwrap_err();
    assert_eq!(json.to_string(), "error at line 3: `name` is given twice. Fix: keep one");
    check(&format!("steps: []\ntool_schema_hashes: {{echo: '{}'}}", fingerprint(&tools()[0])), &[])
        .unwrap();
}

#[test]
fn oversized_and_broken_text_is_refused() {
    let aliases: String =
        (1..30).map(|n| format!("x_{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for text in [
        format!("x_0: &a0 1\n{aliases}"),
        deep,
        "- ".repeat(100_000),
        String::new(),
        "a: 1\n---\nb: 2".into(),
    ] {
        assert!(Flow::parse(&text).is_err());
    }
    assert!(
        Flow::parse("steps: [{args: {a: ${b}}}]").unwrap_err().to_string().contains("put quotes")
    );
}

#[test]
fn damaged_flows_are_refused_with_a_reason_or_run() {
    let sound = "steps:\n- &s {id: a, tool: inc, args: {n: '${n}'}, retry: {max_retries: 1}}\n\
        - {id: é, for_each: [1], when: \"a.n > '${n}'\", transform: {from: a}, depends_on: [a]}\noutput: ${é}";
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..1000 {
        let mut text: Vec<_> = sound.chars().collect();
        let at = rng.usize(..text.len());
        text[at] = rng.choice("{}[]:,'\"$*&- \n0a".chars().collect::<Vec<_>>()).unwrap();
        match check(&String::from_iter(text), &[]) {
            Ok(plan) => drop(crate::Harness::default().run(&plan, &serde_json::json!({"n": 1}))),
            Err(findings) => assert!(!findings.0.is_empty()),
        }
    }
}

#[test]
fn the_highest_version_is_chosen() {
    let versions = [
        "0.9",
        "1.0.dev1",
        "1.0a1",
        "1.0.0-beta.2",
        "1.0rc1",
        "1",
        "1.0.post1",
        "1.9",
        "v1.10",
        "1!0.1",
    ];
    let flow =
        |version: &&str| Flow::parse(&format!("{{version: '{version}', steps: []}}")).unwrap();
    for pair in versions.windows(2) {
        let flows: Vec<_> = pair.iter().map(flow).collect();
        assert_eq!(Flow::newest(&flows)[0].document()["version"], pair[1]);
    }
}

#[test]
fn a_fault_of_typing_is_named_though_the_parser_stops_below_it() {
    for (text, fix) in [
        ("name:\u{a0}a\nsteps: []", "no-break space"),
        ("// mine\n{\n  \"steps\": []\n}", "with `#`"),
    ] {
        let findings = weaver_flow::Flow::parse(text).unwrap_err().to_string();
        assert!(findings.contains(fix), "{findings}");
    }
}
