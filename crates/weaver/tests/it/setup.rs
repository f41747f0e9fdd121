//! `weaver init` and `weaver doctor`, as a new user meets them.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::{Client, Ran, World, fixture};

const CURSOR: &str = "home/.cursor/mcp.json";
const CODEX: &str = "home/.codex/config.toml";

/// A home with two clients and no configuration of Weaver's.
fn new_home() -> World {
    let world = World::new("");
    fs::remove_file(world.path("weaver.toml")).unwrap();
    let tools = world.write("tools.json", r#"[{"name": "get_issue"}, {"name": "close_issue"}]"#);
    let server = json!({"command": fixture(), "env": {"FIXTURE_TOOLS": tools}});
    world.write(CURSOR, format!("// mine\n{}\n", json!({"mcpServers": {"up": server}})));
    world.write(CODEX, format!("[mcp_servers.other]\ncommand = {}\n", json!(fixture())));
    world
}

#[test]
fn init_changes_nothing_until_it_is_told_to() {
    let world = new_home();
    let before = world.read(CURSOR);
    assert!(world.run(&["init", "--dry-run"]).ok().stdout.contains("move  up"));
    assert_eq!(world.run(&["init", "--dry-run", "--json"]).ok().json()["applied"], false);
    world.run(&["init"]).fails(2, "--yes");
    world.run_on_terminal(&["init"], "n").fails(1, "nothing was changed");
    world.run(&["init", "--client", "emacs"]).fails(2, "claude-desktop");
    assert!(world.read(CURSOR) == before && !fs::exists(world.path("weaver.toml")).unwrap());
}

#[test]
fn init_points_the_chosen_client_at_a_working_gateway_and_undo_reverses_it() {
    let world = new_home();
    let before = [CURSOR, CODEX].map(|file| world.read(file));
    let init = |args: &[&str]| Ran::of(world.command(args).env_remove("WEAVER_CONFIG"), "").ok();
    let report = init(&["init", "--yes", "--json", "--client", "cursor"]).json();
    assert_eq!((&report["applied"], &report["read_only"]), (&json!(true), &json!([])));
    assert_eq!(world.read(CODEX), before[1]);
    assert!(init(&["doctor"]).stdout.contains(r#"read_only = ["get_issue"]"#));

    let config = "home/.config/weaver/weaver.toml";
    let written = world.read(config);
    world.write(config, format!("{written}\n[router]\nsemantic = false\n"));
    let file: Value =
        serde_json::from_str(world.read(CURSOR).strip_prefix("// mine").unwrap()).unwrap();
    let entry = &file["mcpServers"]["weaver"];
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    command.env_clear().env("HOME", world.path("home"));
    Client::start(command, json!({})).read("echo", json!({"text": "hi"})).ok();
    world.write(config, written);

    init(&["init", "--undo"]);
    assert_eq!([CURSOR, CODEX].map(|file| world.read(file)), before);
}

#[test]
fn init_offers_to_mark_tools_that_look_like_reads() {
    for (typed, is_marked) in [("y\ny\ny", true), ("y\ny\nn", false), ("y\nn", false)] {
        let world = new_home();
        world.run_on_terminal(&["init"], typed).ok();
        let config = world.read("weaver.toml");
        assert!(config.contains("get_issue") == is_marked && !config.contains("close_issue"));
        world.run(&["init", "--undo"]).ok();
        assert!(!fs::exists(world.path("weaver.toml")).unwrap());
    }
    let world = new_home();
    let report = world.run(&["init", "--yes", "--mark-reads", "--json"]).ok().json();
    assert_eq!(report["read_only"][0]["tools"], json!(["get_issue"]));
    world.run(&["call", "get_issue"]).ok();
}

#[test]
fn doctor_names_each_fault_and_its_mend() {
    let world = World::new("");
    let (crashing, slow) = (world.scripted("crashing"), world.scripted("slow"));
    let secret = ["kq3Zr8", "Vt1mXw", "9PbL"].concat();
    let traceback =
        r#"yes '  at some frame' | head -n 200 >&2; echo "bad login $TOKEN" >&2; exit 1"#;
    world.script("crashing", "start", traceback);
    world.script("slow", "start", "sleep 600");
    world.configure(&format!(
        "@fixture good\nexclude_tools = ['ECHO']\n{crashing}env = {{ TOKEN = '{secret}' }}\n{slow}start_timeout = '300ms'
        [servers.absent]\ncommand = 'no-such-program'
        [servers.needy]\ncommand = '${{NEEDY_PATH}}'
        [servers.lost]\ncommand = 'sh'\ncwd = 'nowhere'
        @fixture filtered\ninclude_tools = ['nothing']
        [servers.resting]\ncommand = 'sh'\nenabled = false"
    ));
    let ran = world.run(&["doctor", "--json"]).fails(1, "");
    assert!(!ran.stdout.contains(&secret));
    let report = ran.json();
    for (name, cause, fix) in [
        ("absent", "cannot be run", "install"),
        ("crashing", "bad login", "`env`"),
        ("filtered", "filtered out", "include_tools"),
        ("lost", "nowhere", "`cwd`"),
        ("needy", "NEEDY_PATH is not set", "set NEEDY_PATH"),
        ("slow", "did not answer", "start_timeout"),
    ] {
        let server = report["servers"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let has =
            |key: &str, words| server.unwrap()["problem"][key].as_str().unwrap().contains(words);
        assert!(has("cause", cause) && has("fix", fix), "{server:?}");
    }
    world.run(&["doctor"]).fails(1, "ok    good").fails(1, "off   resting");
    assert!(report["warnings"][0].as_str().unwrap().starts_with(r#""ECHO" in `exclude_tools`"#));
    world.configure("[servers.a]\ncomand = 'x'");
    world.run(&["doctor"]).fails(1, "did you mean `command`?");
}

#[test]
fn doctor_counts_the_tokens_saved_and_never_trusts_the_cache() {
    let world = World::new("");
    world.configure(&world.scripted("a"));
    let tools: Vec<_> = (0..100)
        .map(|n| {
            json!({"name": format!("tool_{n}"), "description": "Does one thing well."}).to_string()
        })
        .collect();
    world.offer("a", &tools.join(","));
    let report = world.run(&["doctor", "--json"]).ok().json();
    let tokens = |key: &str| report["prompt_tokens"][key].as_u64().unwrap();
    assert!(
        tokens("saved") > 0 && tokens("saved") == tokens("without_weaver") - tokens("with_weaver")
    );
    world.script("a", "start", "exit 1");
    world.run(&["doctor"]).fails(1, "FAIL  a");
}

#[test]
fn init_moves_a_server_whose_command_holds_its_arguments() {
    let world = new_home();
    let line = format!("env FIXTURE_TOOLS={} {}", world.path("tools.json"), fixture().display());
    world.write(CURSOR, json!({"mcpServers": {"up": {"command": line}}}).to_string());
    world.run(&["init", "--yes", "--mark-reads", "--client", "cursor"]).ok();
    assert!(world.read("weaver.toml").contains(r#"command = "env""#));
    world.run(&["call", "up.get_issue"]).ok();
}
