use serde_json::{Value, json};
use weaver_kernel::{Constraint, Limits, Permitted, Policy, TokenRequest};

use super::{Bench, HOUR, call_as, client_as, narrow, tool};
use crate::harness::World;

/// Each case is a tool's parameters, its arguments, and whether the call runs.
async fn check(names: &[&str], permitted: Permitted, cases: &[(&[&str], Value, bool)]) {
    let bench = Bench::new(Policy::default(), []).await;
    let arguments = names.iter().map(ToString::to_string).collect();
    let limits =
        Limits { constraints: vec![Constraint { arguments, permitted }], ..Limits::default() };
    let holder =
        bench.holder(&TokenRequest { limits, ..TokenRequest::new("a", ["*"], HOUR) }).await;
    for (parameters, arguments, runs) in cases {
        bench.offer([tool("s.t", parameters).reading()]);
        let outcome = bench.call(&holder, "s.t", arguments.clone()).await.map(drop);
        assert_eq!(outcome.is_ok(), *runs, "{parameters:?} {arguments}: {outcome:?}");
    }
}

async fn check_places(folder: &str, inside: &[&str], outside: &[&str]) {
    let cases =
        inside.iter().map(|place| (place, true)).chain(outside.iter().map(|place| (place, false)));
    let cases: Vec<_> =
        cases.map(|(place, runs)| (&["path"][..], json!({"path": place}), runs)).collect();
    check(&[], Permitted::Under(vec![folder.into()]), &cases).await;
}

#[tokio::test]
async fn a_folder_holds_however_a_path_is_spelt() {
    check_places(
        "/srv/docs/",
        &[
            "/srv/docs",
            "/srv/docs/a b.md",
            "/srv//docs/./a/../b",
            "/srv/docs/..a",
            "/../srv/docs/a",
        ],
        &[
            "/srv/docs/..",
            "/srv/docs/../keys",
            "/srv/docs/a/../../docs2/a",
            "/srv/docs-old/a",
            "/srv/doc",
            "/srv/Docs/a",
            "srv/docs/a",
            "a.md",
            "~/a",
            "",
            "/srv/docs/..\\keys",
            "/srv/docs/%2e%2e/keys",
            "/srv/docs/a%2F..%2F..%2Fkeys",
            "/srv/docs/.. ",
            "/srv/docs/a\0/../../keys",
            "file:///etc/passwd",
        ],
    )
    .await;
    check_places("docs", &["docs/a", "./docs"], &["/docs/a", "docs/../a", "../docs/a", "docs2"])
        .await;
    check_places(".", &["a/b"], &["/a", "a/../../b", "~/a", "https://example.com/"]).await;
    check_places(
        "https://example.com/team",
        &["HTTPS://example.com:443/team/a?b", "https://example.com/team?page=2"],
        &[
            "https://example.com/team2",
            "https://example.com/team/%2e%2e/b",
            "https://example.com@example.org/team",
            "http://example.com/team",
        ],
    )
    .await;
    check_places(
        "https://example.com",
        &["https://example.com/a"],
        &["https://example.com.example.org/", "https://example.com:8/"],
    )
    .await;
}

#[tokio::test]
async fn lists_absent_arguments_and_undeclared_ones_give_no_way_out() {
    let (good, bad) = ("/srv/docs/a", "/etc/a");
    let cases: &[(&[&str], Value, bool)] = &[
        (&["paths"], json!({"paths": [good, good]}), true),
        (&["paths"], json!({"paths": [good, bad]}), false),
        (&["paths"], json!({"paths": [good, [bad]]}), false),
        (&["paths"], json!({"paths": []}), false),
        (&["path"], json!({}), false),
        (&["path"], json!({"path": null}), false),
        (&["path"], json!({"path": {"real": bad}}), false),
        (&["path", "profile"], json!({"path": good, "profile": "plain"}), true),
        (&["path", "cwd"], json!({"path": good}), false),
        (&["source", "destination"], json!({"source": good, "destination": good}), true),
        (&["source", "destination"], json!({"source": good, "destination": bad}), false),
        (&["repo_path", "outputDir"], json!({"repo_path": good, "outputDir": bad}), false),
        (&["path", "edits"], json!({"path": good, "edits": [{"file": bad}]}), false),
        (&["query"], json!({"query": "all", "path": good}), false),
    ];
    check(&[], Permitted::Under(vec!["/srv/docs".into()]), cases).await;

    let cases: &[(&[&str], Value, bool)] = &[
        (&["repo"], json!({"repo": "weaver"}), true),
        (&["repo"], json!({"repo": 12}), true),
        (&["repo"], json!({"repo": "weaver-private"}), false),
        (&["repo"], json!({"repo": ["weaver", "other"]}), false),
        (&["repo"], json!({}), false),
        (&["query"], json!({"repo": "weaver"}), false),
    ];
    check(&["repo"], Permitted::OneOf(vec!["weaver".into(), "12".into()]), cases).await;
}

#[test]
fn a_folder_is_judged_on_the_real_path() {
    let world = World::new("@fixture files");
    let (open, closed) = (world.write("open/a.txt", "fine"), world.write("closed/b.txt", "kept"));
    std::os::unix::fs::symlink(world.path("closed"), world.path("open/link")).unwrap();
    let list = world.write("open/list.json", json!(vec![&closed; 3000]).to_string());
    let token = world.token("agent", &["--scope", "*", "--under", &world.path("open")]);
    let mut client = client_as(&world, &token);
    let handle = client.read("files.read_file", json!({"path": list})).ok().handle();
    client.read("files.read_file", json!({"path": open})).ok();
    for path in [
        json!(world.path("open/link/b.txt")),
        json!(world.path("open/link/../closed/b.txt")),
        json!({"$handle": handle, "path": "$[0]"}),
    ] {
        client.read("files.read_file", json!({"path": path})).fails("must be under");
    }
    assert_eq!(world.received("files").len(), 2);
    let braces = format!("{}a{}", "{".repeat(30_000), "}".repeat(30_000));
    world.run(&["token", "narrow", &token, "--scope", &braces]).fails(2, "split it up");
    world.run(&["token", "narrow", &token, "--equals", "repo"]).fails(2, "NAME=VALUE");
    world.run(&["token", "narrow", &token, "--under", "~/open"]).fails(2, "in full");
}

#[test]
fn a_flow_is_held_to_its_callers_folder_and_budget() {
    let world = World::new("@fixture files");
    let (open, closed) = (world.write("open/a.txt", "fine"), world.write("closed/b.txt", "kept"));
    let flags = ["--scope", "*", "--under", &world.path("open"), "--calls", "1"];
    let mut client = client_as(&world, &world.token("agent", &flags));
    let mut read = |path: &str| {
        let steps = json!([{"id": "read", "tool": "files.read_file", "args": {"path": path}}]);
        client.tool("run_flow", json!({"flow": {"name": "read", "steps": steps}}))
    };
    read(&closed).fails("must be under");
    read(&open).ok();
    read(&open).fails("spent");
    assert_eq!(world.received("files").len(), 1);
}

#[test]
fn a_handle_shows_only_what_its_reader_could_have_asked_for() {
    let world = World::new("@fixture files\n@fixture mail");
    let root = world.token("agent", &["--scope", "*"]);
    let mut parent = client_as(&world, &root);
    let [open, closed] = ["open/a.txt", "closed/b.txt"].map(|name| {
        let path = world.write(name, "a line of text\n".repeat(20_000));
        parent.read("files.read_file", json!({"path": path})).ok().handle()
    });
    let fenced = narrow(&world, &root, &["--under", &format!("path={}", world.path("open"))]);
    world.run_as(&fenced, &["expand", &open]).ok();
    world.run_as(&fenced, &["expand", &closed]).fails(1, "may not make");
    let passing = json!({"path": world.path("open/a.txt"), "more": {"$handle": closed}});
    call_as(&world, &fenced, "files.read_file", passing).fails(1, "may not make");
    let elsewhere = narrow(&world, &root, &["--scope", "mail.*"]);
    call_as(&world, &elsewhere, "mail.echo", json!({"text": {"$handle": open}}))
        .fails(1, "may not make");

    // Another principal who has learnt the id is told what they would be of an id that never was.
    let stranger = world.token("stranger", &["--scope", "*"]);
    world.run_as(&stranger, &["expand", &open]).fails(2, "You have no Handle");
    call_as(&world, &stranger, "files.echo", json!({"text": {"$handle": open}}))
        .fails(2, "You have no Handle");
}

#[test]
fn a_placeholder_is_restored_only_for_a_token_that_could_have_read_it() {
    let policy = "[policy]\nallow = [\"*\"]\nshare = [{ from = \"files\", to = \"mail\" }]";
    let world = World::new(&format!("@fixture files\n@fixture mail\n{policy}"));
    let root = world.token("agent", &["--scope", "*"]);
    let read = |client: &mut crate::harness::Client, name: &str, address: &str| {
        let path = world.write(name, format!("Write to {address} today."));
        client.read("files.read_file", json!({"path": path})).ok().placeholders().remove(0)
    };
    let mut parent = client_as(&world, &root);
    let closed = read(&mut parent, "closed/a.txt", "ann.lee@fastmail.com");
    let mut child = client_as(&world, &narrow(&world, &root, &["--under", &world.path("open")]));
    let open = read(&mut child, "open/a.txt", "bob.ray@fastmail.com");

    let copy = |content: &str| json!({"path": world.path("open/copy.txt"), "content": content});
    child.write("files.write_file", copy(&closed)).fails("Nothing was sent");
    for client in [&mut child, &mut parent] {
        client.write("files.write_file", copy(&open)).ok();
        assert_eq!(world.read("open/copy.txt"), "bob.ray@fastmail.com");
    }
    let mail = json!({"to": closed, "body": "hello"});
    let elsewhere = narrow(&world, &root, &["--scope", "mail.*"]);
    call_as(&world, &elsewhere, "mail.send_mail", mail.clone()).fails(2, "Nothing was sent");
    call_as(&world, &narrow(&world, &root, &["--calls", "1"]), "mail.send_mail", mail).ok();
}
