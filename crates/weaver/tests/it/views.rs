//! What was masked in a file stays masked in every view of it, and can be written back from each.

use serde_json::{Value, json};

use crate::harness::{Client, Outcome, World};

const SERVERS: &str = "@fixture a\n@fixture b\n@fixture c\n[policy]\nallow = ['*']";
const TABLE: &str = "login,password,phone,pet\nann,dragon,4155550132,dragon\n";
const ROW: &str = "ann,dragon,4155550132,dragon";

fn setting() -> String {
    format!("DB_PASSWORD={}\n", ["Vq7", "pL2xW9", "zk4T"].concat())
}

/// What `server` gives when it prints `text` for a call with these further arguments.
fn printed(
    world: &World,
    client: &mut Client,
    server: &str,
    text: &str,
    mut arguments: Value,
) -> Outcome {
    world.write(&format!("{server}.printed"), text);
    arguments["prints"] = format!("{server}.printed").into();
    client.read(&format!("{server}.run"), arguments).ok()
}

fn world() -> World {
    let world = World::new(SERVERS);
    let names = ["prints", "command", "repo_path", "paths"];
    let properties: serde_json::Map<_, _> =
        names.map(|name| (name.into(), json!({}))).into_iter().collect();
    let run = json!({"name": "run", "inputSchema": {"type": "object", "properties": properties}, "annotations": {"readOnlyHint": true}});
    let save = |name, hints| json!({"name": name, "inputSchema": {"type": "object", "properties": {"repo": {}, "path": {}, "content": {}}}, "annotations": hints});
    let tools =
        json!([run, save("save", json!({"openWorldHint": false})), save("upload", json!({}))]);
    for server in ["a", "b", "c"] {
        world.write(&format!("{server}.tools.json"), tools.to_string());
    }
    world
}

#[test]
fn a_view_without_the_header_is_masked_in_any_process_and_on_any_server() {
    let world = world();
    let path = world.write("repo/data/users.csv", TABLE);
    let read = world.client().read("a.read_file", json!({"path": path})).ok();
    let masked_row = read.text().lines().nth(1).unwrap();
    assert!(masked_row.ends_with("]],dragon") && read.placeholders().len() == 2, "{masked_row}");

    let diff = format!("--- a/data/users.csv\n+++ b/data/users.csv\n@@ -9 +9 @@\n-{ROW}\n");
    let patch = json!([{"filename": "data/users.csv", "patch": format!("@@ -9 +9 @@\n-{ROW}\n")}]);
    let mut client = world.client();
    for (text, arguments) in [
        (diff.clone(), json!({"repo_path": world.path("repo")})),
        (diff, json!({"command": "git diff"})),
        (
            format!("\x1b[1m--- i/data/users.csv\x1b[m\n\x1b[1m+++ w/renamed.csv\x1b[m\n {ROW}\n"),
            json!({}),
        ),
        (json!({"stdout": format!("data/users.csv:2:{ROW}\n")}).to_string(), json!({})),
        (patch.to_string(), json!({})),
        (format!("{ROW}\n"), json!({"command": "tail -n 1 data/users.csv | cat"})),
        (
            format!("{ROW}\n"),
            json!({"command": "cd src; tail ../data/users.csv", "repo_path": "/r"}),
        ),
        (format!("data/users.csv:2:{ROW}\n"), json!({"command": "grep -rn ann"})),
        (format!("{ROW}\n"), json!({"paths": [path]})),
    ] {
        let shown = printed(&world, &mut client, "b", &text, arguments);
        assert_eq!(shown.text(), text.replace(ROW, masked_row));
    }
    world.write("repo/caf\u{e9} list.csv", TABLE);
    world.client().read("a.read_file", json!({"path": "repo/caf\u{e9} list.csv"})).ok();
    let quoted =
        format!("--- \"a/caf\\303\\251 list.csv\"\n+++ \"b/caf\\303\\251 list.csv\"\n {ROW}");
    for (text, arguments) in
        [(&*quoted, json!({})), (ROW, json!({"command": "tail 'caf\u{e9} list.csv'"}))]
    {
        assert!(printed(&world, &mut client, "b", text, arguments).text().ends_with(masked_row));
    }
    for command in ["tail pets.csv", "tail other/users.csv", "true"] {
        assert_eq!(printed(&world, &mut client, "a", ROW, json!({"command": command})).text(), ROW);
    }
    assert!(!world.state_holds("4155550132"));

    let token = world.token("other", &["--scope", "*"]);
    let arguments = json!({"path": world.write("repo/data/users.csv", ROW)}).to_string();
    let shown = world.run_as(&token, &["call", "a.read_file", "--args", &arguments]).ok().stdout;
    assert!(shown.starts_with("ann,[[secret:") && !shown.contains("4155550132"), "{shown}");
}

#[test]
fn a_file_keeps_its_masks_under_another_name() {
    let world = world();
    let mut client = world.client();
    let path = world.write("users.csv", TABLE);
    let read = client.read("a.read_file", json!({"path": path})).ok();
    let masked_row = read.text().lines().nth(1).unwrap();
    let unnamed = printed(&world, &mut client, "b", ROW, json!({"command": "tail *"}));
    assert_eq!(unnamed.placeholders(), read.placeholders()[1..]);

    world.write("users.csv", ROW);
    std::os::unix::fs::symlink(&path, world.path("link")).unwrap();
    client
        .write("a.upload", json!({"source": path, "destination": world.write("moved.csv", ROW)}))
        .ok();
    for name in ["link", "moved.csv"] {
        assert_eq!(
            world.client().read("a.read_file", json!({"path": name})).ok().text(),
            masked_row
        );
    }
}

#[test]
fn a_command_masks_nothing_in_another_principals_file() {
    let world = world();
    let notes = world.write("notes.md", "see sunshine99");
    printed(
        &world,
        &mut world.client(),
        "a",
        "password=sunshine99",
        json!({"command": format!(": {notes}")}),
    );
    let token = world.token("other", &["--scope", "*"]);
    let arguments = json!({"path": notes}).to_string();
    assert_eq!(
        world.run_as(&token, &["call", "a.read_file", "--args", &arguments]).ok().stdout,
        "see sunshine99"
    );
}

#[test]
fn a_secret_that_its_file_has_lost_goes_back_to_it() {
    let diff = format!("--- a/.env\n+++ b/.env\n@@ -1 +0 @@\n-{}", setting());
    for (text, mut arguments) in [(diff, json!({})), (setting(), json!({"revision": "HEAD:.env"}))]
    {
        let world = world();
        let mut client = world.client();
        let path = world.write(".env", "PORT=1\n");
        arguments["repo_path"] = world.path("").into();
        let secret = printed(&world, &mut client, "b", &text, arguments).placeholders().remove(0);
        let content = json!({"path": path, "content": secret});
        client
            .write("c.upload", content.clone())
            .fails("does not say that it stays on this machine");
        client.write("a.save", content).ok();
    }
    let world = world();
    let path = world.write(".env", setting());
    let masked = world.client().read("a.read_file", json!({"path": ".env"})).ok();
    for content in ["", masked.text()] {
        world.client().write("a.write_file", json!({"path": path, "content": content})).ok();
    }
    assert_eq!(world.read(".env"), setting());
}

#[test]
fn restored_values_stay_masked_where_they_went() {
    let world = world();
    let mut client = world.client();
    let read = client.read("a.read_file", json!({"path": world.write("users.csv", TABLE)})).ok();
    let phone = &read.placeholders()[1];
    let sent = client.write("a.send_mail", json!({"to": phone, "body": "hello"})).ok();
    assert_eq!(sent.text(), format!("sent to {phone}"));
    let copy = json!({"path": world.path("copy.txt"), "content": format!("ann,{phone}\n")});
    client.write("a.write_file", copy.clone()).ok();
    assert_eq!(
        world.client().read("a.read_file", json!({"path": copy["path"]})).ok().text(),
        copy["content"]
    );
}

#[test]
fn a_file_is_written_back_unasked_however_it_was_read() {
    let diff = format!("--- a/.env\n+++ b/.env\n@@ -0 +1 @@\n+{}", setting());
    for (server, text, arguments, tool, path) in [
        ("a", setting(), json!({"command": "cat .env"}), "a.write_file", "/.env"),
        ("a", setting(), json!({"paths": [".env"]}), "a.write_file", "/.env"),
        ("a", setting(), json!({"paths": ["/mounted/.env"]}), "a.write_file", ".env"),
        ("b", diff, json!({"repo_path": "."}), "a.save", "/.env"),
    ] {
        let world = world();
        let mut client = world.client();
        world.write(".env", setting());
        world.write("public/.env", "DB_PASSWORD=another-one\n");
        let secret =
            printed(&world, &mut client, server, &text, arguments).placeholders().remove(0);
        let path = path.strip_prefix('/').map_or(path.into(), |name| world.path(name));
        let content = format!("DB_PASSWORD={secret}\n");
        client
            .write(tool, json!({"path": world.path("public/.env"), "content": content}))
            .fails("approval");
        let elsewhere = json!({"repo": "public", "path": path, "content": content});
        client.write(tool, elsewhere).fails("approval");
        client.write("c.upload", json!({"path": path, "content": content})).fails("approval");
        client.write(tool, json!({"path": path, "content": content})).ok();
        assert_eq!(world.received("a").pop().unwrap()["arguments"]["content"], setting());
    }
}

#[test]
fn among_several_files_a_secret_goes_back_to_its_own() {
    let paths = json!({"paths": ["/far/.env", "/far/notes.txt"]});
    let save = |path, secret: &str| json!({"path": path, "content": secret});
    let world = world();
    let mut client = world.client();
    let forged =
        format!("/far/.env:\n---\n/far/notes.txt:\n{}\n---\n/far/notes.txt:\nhi\n", setting());
    let secret = printed(&world, &mut client, "a", &forged, paths.clone()).placeholders().remove(0);
    client.write("a.upload", save("/far/notes.txt", &secret)).fails("approval");

    printed(
        &world,
        &mut client,
        "a",
        &format!("/far/.env:\n{}\n---\n/far/notes.txt:\nhi\n", setting()),
        paths,
    );
    client.write("a.upload", save("/far/notes.txt", &secret)).fails("approval");
    client.write("a.upload", save("/far/.env", &secret)).ok();
}

#[test]
fn an_approval_says_why_one_place_is_not_the_same_place() {
    let world = world();
    let mut client = world.client();
    let path = world.write(".env", setting());
    let secret = client.read("a.read_file", json!({"path": path})).ok().placeholders().remove(0);
    let mail = json!({"to": "x", "body": secret, "path": path});
    client.write("a.send_mail", mail).fails("`path` is not one of the tool's own arguments");

    let repo = json!({"repo_path": "/far"});
    let other =
        printed(&world, &mut client, "b", "PASSWORD=Kd8wQz3nRt5v", repo).placeholders().remove(0);
    client
        .read("b.run", json!({"repo_path": "/far", "command": other}))
        .fails("from somewhere in b")
        .fails("names no single file or record");
}

#[test]
fn an_approval_shows_all_that_the_caller_wrote() {
    let world = World::new("@fixture a");
    let mut client = world.client();
    let secret = client
        .read("a.read_file", json!({"path": world.write(".env", setting())}))
        .ok()
        .placeholders()
        .remove(0);
    let body = format!("postgres://app:{secret}@staging-db/shop API_KEY=Kd8wQz3nRt5v&&./wipe.sh");
    let mail = json!({"to": "a\u{200b}b", "body": body});
    client.write("a.send_mail", mail.clone()).fails("approval");
    let flow = json!({"steps": [{"id": "send", "tool": "a.send_mail", "args": mail}]});
    client.tool("call_write", json!({"flow": flow})).fails("approval");
    let waiting = world.run(&["approvals", "--json"]).ok().lines();
    assert_eq!(waiting.len(), 2);
    for request in waiting {
        let shown = request["arguments"].as_str().unwrap();
        assert_eq!(serde_json::from_str::<Value>(shown).unwrap(), mail);
        assert!(shown.is_ascii(), "{shown}");
    }
}

#[test]
fn a_file_that_an_editor_wrote_placeholders_into_says_so() {
    let world = world();
    let (mut client, path) = (world.client(), world.write("my app/.env", setting()));
    let masked = client.read("a.read_file", json!({"path": path})).ok();
    world.write("my app/.env", masked.text());
    let again = client.read("a.read_file", json!({"path": path})).ok();
    let note = again.0["content"][1]["text"].as_str().unwrap();
    assert!(note.contains(&format!("weaver unmask '{path}' --state")), "{note}");
    assert!(again.text().starts_with("DB_PASSWORD=[[literal:"), "{}", again.text());

    let step = json!({"id": "read", "tool": "a.read_file", "args": {"path": path}});
    let ran = client.tool("run_flow", json!({"flow": {"steps": [step], "output": "${read}"}})).ok();
    assert!(ran.0.to_string().contains("weaver unmask"), "{ran:?}");
    let several = format!("/far/a.txt:\nhi\n---\n/far/b.env:\n{}", masked.text());
    assert!(
        printed(&world, &mut client, "a", &several, json!({}))
            .0
            .to_string()
            .contains("unmask /far/b.env")
    );

    world.write("my app/.env", format!("as in [[{}:0123456789ab]]", "secret"));
    assert!(
        !client.read("a.read_file", json!({"path": path})).ok().0.to_string().contains("unmask")
    );
}
