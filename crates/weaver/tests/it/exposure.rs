//! Tools that are listed by name, with `--expose all` or a pin.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Client, World, eventually};

fn all(world: &World) -> Client {
    Client::start(world.command(&["serve", "--expose", "all"]), json!({}))
}

fn listed(client: &mut Client) -> Vec<Value> {
    let page = client.request("tools/list", json!({}));
    assert_eq!(page.get("nextCursor"), None);
    page["tools"].as_array().unwrap().clone()
}

fn names(client: &mut Client) -> Vec<String> {
    listed(client).iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

fn add_reads(world: &World, server: &str, names: &[&str]) {
    let tool =
        |name| json!({"name": name, "description": name, "annotations": {"readOnlyHint": true}});
    world.write(
        &format!("{server}.tools.json"),
        Value::from_iter(names.iter().map(tool)).to_string(),
    );
}

#[test]
fn tools_of_one_name_each_reach_their_own_server() {
    let world = World::new("@fixture a\n@fixture b\nprefix = false\n@fixture c\nprefix = false");
    add_reads(&world, "c", &["only_here", "expand"]);
    let mut client = all(&world);
    let names = names(&mut client);
    for name in ["a__echo", "b__echo", "c__echo", "only_here", "expand", "c__expand"] {
        assert_eq!(names.iter().filter(|listed| *listed == name).count(), 1, "{name}: {names:?}");
    }
    assert!(!names.contains(&"echo".into()) && !names.contains(&"call_write".into()));
    for server in ["a", "b", "c"] {
        client.tool(&format!("{server}__echo"), json!({"text": server})).ok();
        assert_eq!(
            world.received(server),
            [json!({"name": "echo", "arguments": {"text": server}})]
        );
    }
    client.tool("echo", json!({})).fails("no tool `echo`");
}

#[test]
fn any_name_becomes_one_that_clients_accept_and_stays_so() {
    let (long, longer) = ("x".repeat(70), "x".repeat(71));
    let odd = ["a.b", "a:b", "a b", "a_b", "größe", "数", "b__c", &long, &longer];
    let world = World::new("@fixture up\n@fixture up__b");
    add_reads(&world, "up", &odd);
    add_reads(&world, "up__b", &["c"]);
    let mut client = all(&world);
    let tools = listed(&mut client);
    for own in odd {
        let name =
            tools.iter().find(|tool| tool["description"] == own).unwrap()["name"].as_str().unwrap();
        assert!("mcp__weaver__".len() + name.len() <= 64, "{name}");
        assert!(
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)),
            "{name}"
        );
        client.tool(name, json!({})).ok();
        assert_eq!(world.received("up").last().unwrap()["name"], own);
    }

    let alone = World::new("@fixture up");
    add_reads(&alone, "up", &[&long]);
    let same =
        listed(&mut all(&alone)).into_iter().find(|tool| tool["description"] == long).unwrap();
    assert!(tools.contains(&same));
}

#[test]
fn a_definition_keeps_its_annotations_and_promises_no_output() {
    let world = World::new("@fixture up\nread_only = [\"sloppy\"]");
    let hints = json!({"readOnlyHint": false, "destructiveHint": false, "openWorldHint": true});
    let schema = json!({"type": "object", "properties": {"password": {"type": "string", "description": "Your password"}}});
    let tools = json!([
        {"name": "typed", "title": "Typed", "annotations": hints, "inputSchema": schema, "outputSchema": {"type": "object"}},
        {"name": "sloppy", "annotations": {"destructiveHint": "no"}, "inputSchema": {"properties": {"any": true}, "required": true}},
    ]);
    world.write("up.tools.json", tools.to_string());
    let tools = listed(&mut all(&world));
    let find = |name| tools.iter().find(|tool| tool["name"] == name).unwrap();
    assert_eq!(
        *find("up__typed"),
        json!({"name": "up__typed", "description": "typed", "inputSchema": schema, "annotations": hints, "title": "Typed"})
    );
    assert_eq!(
        find("up__sloppy")["inputSchema"],
        json!({"properties": {"any": {}}, "type": "object"})
    );
    assert_eq!(find("up__sloppy")["annotations"], json!({"readOnlyHint": true}));
}

#[test]
fn media_structure_and_long_numbers_pass_as_they_are() {
    let world = World::new("@fixture up");
    let mut client = all(&world);
    let image = json!({"type": "image", "data": "/wAA".repeat(50_000), "mimeType": "image/png"});
    let content =
        json!([{"type": "text", "text": "before"}, image, {"type": "text", "text": "after"}]);
    let numbers: Value =
        serde_json::from_str(r#"{"id":1234567890123456789012,"rate":0.10}"#).unwrap();
    let path = world.write(
        "result.json",
        json!({"content": content, "structuredContent": numbers}).to_string(),
    );
    let result = client.tool("up__replay", json!({"path": path})).ok().0;
    assert_eq!((&result["content"], &result["structuredContent"]), (&content, &numbers));
    assert_eq!(client.tool("up__mirror", numbers.clone()).text(), numbers.to_string());
}

#[test]
fn the_kernel_still_decides_what_is_listed_and_what_runs() {
    let world = World::new("@fixture up\n[policy]\ndeny = [\"up.mirror\"]");
    let mut client = all(&world);
    assert!(!names(&mut client).contains(&"up__mirror".into()));
    client.tool("up__mirror", json!({})).fails("denied");
    let mail = json!({"to": "them", "body": "hello"});
    let refusal =
        client.tool("up__send_mail", mail.clone()).fails("make exactly the same call again");
    assert!(world.received("up").is_empty());
    world.approve(&refusal.approval());
    client.tool("up__send_mail", mail.clone()).ok();
    client.tool("up__send_mail", mail).fails("approval");

    let path =
        world.write("long.txt", (0..20_000).map(|n| format!("line {n}\n")).collect::<String>());
    let handle = client.tool("up__read_file", json!({"path": path})).handle();
    let page = client.tool("expand", json!({"handle": handle, "grep": "line 19999"}));
    assert!(page.ok().text().contains("line 19999"));
}

#[test]
fn pins_are_listed_beside_the_search_and_follow_the_server() {
    let world = World::new("@fixture up\n[servers.up.tools.\"{echo,new_*}\"]\npin = true");
    let mut client = world.client();
    let by_name = |client: &mut Client| {
        names(client).into_iter().filter(|it| it.starts_with("up")).collect::<Vec<_>>()
    };
    assert!(names(&mut client).contains(&"find_tools".into()));
    assert_eq!(by_name(&mut client), ["up__echo"]);
    assert_eq!(client.tool("up__echo", json!({"text": "hi"})).text(), "hi");
    client.tool("up__mirror", json!({})).fails("no tool");

    add_reads(&world, "up", &["new_one"]);
    client.read("up.announce", json!({})).ok();
    client.wait_for(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(by_name(&mut client), ["up__echo", "up__new_one"]);
}

#[test]
fn a_cancellation_reaches_the_server_under_its_own_id() {
    let world = World::new("@fixture up");
    let mut client = all(&world);
    let params = json!({"name": "up__sleep", "arguments": {"ms": "600000"}});
    client.send(json!({"jsonrpc": "2.0", "id": "mine", "method": "tools/call", "params": params}));
    eventually("the call arrives", || world.received("up").len() == 1);
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "mine"}}));
    eventually("the cancellation arrives", || world.received("up").len() == 2);
    assert!(world.received("up")[1]["arguments"]["requestId"].is_u64());
    client.tool("up__echo", json!({"text": "next"})).ok();
    assert!(client.others.iter().all(|message| message["id"] != "mine"));
}

#[test]
fn a_paused_flow_goes_on_and_does_not_start_over() {
    let world = World::new("flows = \"flows\"\n@fixture up");
    let steps = "steps:\n- {id: a, tool: up.echo, args: {text: one}}\n- {id: b, tool: up.send_mail, args: {to: them, body: '${a}'}}";
    world.write("flows/tell.flow.yaml", format!("name: tell\n{steps}\n"));
    let mut client = all(&world);
    assert!(names(&mut client).contains(&"call_write".into()));
    let id = client.tool("flow__tell", json!({})).fails("call_write").approval();
    world.approve(&id);
    client.tool("call_write", json!({"approval": id})).ok();
    assert_eq!(world.received("up").len(), 2);
}

#[test]
fn names_made_of_any_pieces_stay_valid_and_distinct() {
    let pieces = ["a", "_", "__", ".", "é", "up", "expand", "-", &"long".repeat(6)];
    let mut seed = 7_usize;
    let mut pick = || {
        seed = (seed * 1103 + 12_345) % 65_521;
        pieces[seed % pieces.len()]
    };
    let own: BTreeSet<String> = (0..600).map(|n| (0..=n % 4).map(|_| pick()).collect()).collect();
    let own: Vec<&str> = own.iter().map(String::as_str).collect();
    let world = World::new("@fixture up\n@fixture up_\n@fixture bare\nprefix = false");
    let built_in = names(&mut all(&World::new("@fixture up"))).len() - 1;
    ["up", "up_", "bare"].iter().for_each(|server| add_reads(&world, server, &own));
    let names = BTreeSet::from_iter(names(&mut all(&world)));
    assert_eq!(names.len(), 3 * (own.len() + built_in) + 1);
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    assert!(names.iter().all(|name| name.len() <= 50 && name.bytes().all(is_allowed)));
}
