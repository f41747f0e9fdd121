//! Results over budget: stored, queried, passed on and collected.

use serde_json::json;

use crate::{
    firewall::vendor_token,
    harness::{Client, World, eventually},
};

fn table(rows: usize) -> String {
    let rows = (0..rows)
        .map(|n| format!("{n},{},user{n}@{}.org\n", ["red", "blue"][n % 2], "corporate-mail"));
    rows.fold("id,team,contact\n".to_owned(), |table, row| table + &row)
}

fn store(world: &World, client: &mut Client, name: &str, content: &str) -> String {
    client.read("a.read_file", json!({"path": world.write(name, content)})).ok().handle()
}

#[test]
fn a_large_result_becomes_a_digest_that_can_be_queried() {
    let world = World::new("@fixture a");
    let mut client = world.client();
    let digest =
        client.read("a.read_file", json!({"path": world.write("people.csv", table(3000))})).ok();
    assert!(
        digest.text().contains("3000 rows") && digest.text().contains(&digest.handle()),
        "{digest:?}"
    );

    let handle = digest.handle();
    let teams = client
        .tool("expand", json!({"handle": handle, "group_by": "team", "aggregate": "count"}))
        .ok();
    assert_eq!(teams.text().matches("1500").count(), 2, "{teams:?}");
    let filter = format!("contact == 'user77@{}.org'", "corporate-mail");
    let found =
        world.run(&["expand", &handle, "--where", &filter, "--fields", "id,team"]).ok().stdout;
    assert!(found.contains("77") && found.contains("blue") && !found.contains("red"), "{found}");
    client.tool("expand", json!({"handle": handle, "where": "contact > 'm'"})).fails("mask");
    assert_eq!(
        world.events().iter().filter(|event| event["event_type"] == "handle_resolved").count(),
        3
    );
}

#[test]
fn paging_gives_back_every_byte() {
    let world = World::new("@fixture a");
    let mut client = world.client();
    let written = format!("first\r\n{}\nlast", "añb 😀 ".repeat(9000));
    let handle = store(&world, &mut client, "notes.txt", &written);
    let (mut read, mut query) = (String::new(), json!({"handle": handle}));
    loop {
        let page = client.tool("expand", query.clone()).ok();
        read += page.text();
        query["cursor"] = page.frame()["metadata"]["cursor"].clone();
        if query["cursor"].is_null() {
            break;
        }
    }
    assert!(read == written);
}

#[test]
fn a_handle_moves_data_between_tools_under_the_placeholder_rules() {
    let world = World::new("@fixture a\n@fixture b\n[policy]\nallow = ['*']");
    let mut client = world.client();
    let people = store(&world, &mut client, "people.csv", &table(3000));
    client
        .write(
            "a.write_file",
            json!({"path": world.path("copy.csv"), "content": {"$handle": people}}),
        )
        .ok();
    let quoted = json!({"$handle": people}).to_string();
    client
        .write("a.write_file", json!({"path": world.path("copy.csv"), "content": quoted}))
        .fails("as an object");
    assert!(world.read("copy.csv") == table(3000));
    let elsewhere = json!({"path": world.path("out.csv"), "content": {"$handle": people}});
    client.write("b.write_file", elsewhere).fails("personal data would go from a to b");

    let data = json!({"rows": vec![json!({"id": 9_007_199_254_740_993_u64}); 3000], "key": vendor_token(5)});
    let handle = store(&world, &mut client, "data.json", &data.to_string());
    let picked =
        client.read("b.mirror", json!({"id": {"$handle": handle, "path": "$.rows[7].id"}})).ok();
    assert_eq!(picked.text(), r#"{"id":9007199254740993}"#);
    let shown = client.tool("expand", json!({"handle": handle, "path": "$.key"})).ok();
    client
        .read("b.mirror", json!({"all": {"$handle": handle}}))
        .fails(&format!("the secret {} would go", shown.text().trim()));
    client
        .read("b.mirror", json!({"id": {"$handle": handle, "path": "$.nothing"}}))
        .fails("nothing");
}

#[test]
fn a_handle_is_its_principals_alone() {
    let world = World::new("@fixture a");
    let handle = store(&world, &mut world.client(), "people.csv", &table(3000));
    let other = world.token("other", &["--scope", "*"]);
    world.run_as(&other, &["expand", &handle]).fails(2, "no Handle");
    world
        .run_as(
            &other,
            &["call", "a.mirror", "--args", &json!({"x": {"$handle": handle}}).to_string()],
        )
        .fails(2, "no Handle");
    world
        .run_as(&world.token("local", &["--scope", "a.echo"]), &["expand", &handle])
        .fails(1, "may not");
    world.run(&["expand", "../master"]).fails(2, "no Handle");
    world.run(&["expand", &handle]).ok();
}

#[test]
fn handles_expire_and_the_oldest_go_when_the_quota_is_full() {
    let world = World::new("@fixture a\n[firewall]\nhandle_quota = '1MB'");
    let mut client = world.client();
    let handles: Vec<_> =
        (0..4).map(|_| store(&world, &mut client, "big", &"some words\n".repeat(40_000))).collect();
    client.tool("expand", json!({"handle": handles[1]})).fails("expired");
    client.tool("expand", json!({"handle": handles[2]})).ok();
    assert_eq!(std::fs::read_dir(world.path("state/handles")).unwrap().count(), 2);
    client
        .read("a.read_file", json!({"path": world.write("big", "some words\n".repeat(200_000))}))
        .fails("handle_quota");

    let world = World::new("@fixture a\n[firewall]\nhandle_ttl = '1s'");
    let mut client = world.client();
    let handle = store(&world, &mut client, "big", &"some words\n".repeat(40_000));
    eventually("it expires", || {
        client.tool("expand", json!({"handle": handle, "limit": 1})).text().contains("expired")
    });
}
