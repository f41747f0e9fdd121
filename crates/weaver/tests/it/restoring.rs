//! Where a placeholder's real value may go.

use serde_json::json;

use crate::{firewall::vendor_token, harness::World};

const TWO_SERVERS: &str = "@fixture a\n@fixture b\n[policy]\nallow = ['*']";

fn password() -> String {
    ["Vq7", "pL2xW9", "zk4T"].concat()
}

#[test]
fn a_secret_goes_back_to_its_file_even_after_a_restart() {
    let world = World::new(TWO_SERVERS);
    let lookalike = format!("[[{}:0123456789ab]]", "secret");
    let original = format!(
        "# as in {lookalike}\r\nDB_PASSWORD={}\r\nNAME=a\u{202e}b\r\nRETRIES=3\r\n",
        password()
    );
    let path = world.write("app/.env", &original);
    let read = world.client().read("a.read_file", json!({"path": path})).ok();
    assert!(read.0["content"][1]["text"].as_str().unwrap().contains("only in Weaver's calls"));
    assert!(!read.text().contains('\u{202e}'));

    let edited = read.text().replace("RETRIES=3", "RETRIES=5");
    world
        .client()
        .write("a.write_file", json!({"path": world.path("app/../app/.env"), "content": edited}))
        .ok();
    assert_eq!(world.read("app/.env"), original.replace("RETRIES=3", "RETRIES=5"));
    assert!(!world.state_holds(&password()));
}

#[test]
fn a_secret_goes_elsewhere_only_on_approval_and_stays_masked_there() {
    let world = World::new(TWO_SERVERS);
    let (mut client, mut other_process) = (world.client(), world.client());
    let path = world.write(".env", format!("DB_PASSWORD={}\n", password()));
    let secret = client.read("a.read_file", json!({"path": path})).ok().placeholders().remove(0);

    client.write("b.write_file", json!({"path": path, "content": secret})).fails("approval");
    client.write("a.send_mail", json!({"to": "x", "body": secret, "path": path})).fails("approval");
    let id = client
        .write("a.write_file", json!({"path": world.path("note"), "content": secret}))
        .fails(".env")
        .approval();
    let shown = world.run_on_terminal(&["approve", &id, "--always"], "y").ok().stderr;
    assert!(
        shown.contains(&secret) && shown.contains("note") && !shown.contains(&password()),
        "{shown}"
    );
    client.tool("call_write", json!({"approval": id})).ok();
    assert_eq!(world.read("note"), password());
    client
        .write("a.write_file", json!({"path": world.path("second"), "content": secret}))
        .fails("approval");

    assert_eq!(
        other_process.read("b.read_file", json!({"path": world.path("note")})).ok().text(),
        secret
    );
}

#[test]
fn a_common_word_as_a_password_is_masked_only_in_its_own_file() {
    let world = World::new(TWO_SERVERS);
    let mut client = world.client();
    let path = world.write(".env", "DB_PASSWORD=postgres\n");
    let secret = client.read("a.read_file", json!({"path": path})).ok().placeholders().remove(0);
    client.write("a.write_file", json!({"path": path, "content": format!("it is {secret}")})).ok();
    assert_eq!(
        client.read("a.read_file", json!({"path": path})).ok().text(),
        format!("it is {secret}")
    );
    assert_eq!(
        client
            .read("a.read_file", json!({"path": world.write("notes", "use postgres")}))
            .ok()
            .text(),
        "use postgres"
    );
}

#[test]
fn personal_data_crosses_servers_on_approval_or_by_configuration() {
    let world = World::new(TWO_SERVERS);
    let mut client = world.client();
    let (address, card) = (format!("buyer@{}.org", "corporate-mail"), 4_539_578_763_621_486_u64);
    let path = world.write("order.json", json!({"contact": address, "card": card}).to_string());
    let hidden = client.read("a.read_file", json!({"path": path})).ok().placeholders();
    let mail = |body: &str| json!({"to": hidden[0], "body": body});

    assert_eq!(
        client.write("a.send_mail", mail("1")).ok().text(),
        format!("sent to {}@corporate-mail.org", hidden[0])
    );
    client.read("a.mirror", json!({"card": hidden[1]})).ok();
    client.read("a.echo", json!({"text": hidden[1]})).ok();
    let received = world.received("a");
    assert_eq!(received[1]["arguments"]["to"], address);
    assert_eq!(
        (&received[2]["arguments"]["card"], &received[3]["arguments"]["text"]),
        (&json!(card), &json!(card.to_string()))
    );

    let id = client.write("b.send_mail", mail("2")).fails("from a to b").approval();
    assert!(!world.state_holds(&address));
    assert!(
        world.run_on_terminal(&["approve", &id, "--always"], "y").ok().stderr.contains(&address)
    );
    client.write("b.send_mail", mail("3")).ok();

    world.configure(
        "@fixture a\n@fixture c\n[policy]\nallow = ['*']\nshare = [{ from = 'a', to = 'c' }]",
    );
    world.client().write("c.send_mail", mail("4")).ok();
}

#[test]
fn a_placeholder_that_cannot_be_restored_stops_the_call() {
    let world = World::new(TWO_SERVERS);
    let mut client = world.client();
    let path = world.write(".env", vendor_token(2));
    let secret = client.read("a.read_file", json!({"path": path})).ok().placeholders().remove(0);
    for broken in [format!("[[{}:00000000abcd]]", "email"), secret.replace("]]", "f]]")] {
        client
            .write("a.write_file", json!({"path": path, "content": format!("x={broken}")}))
            .fails("Nothing was sent");
    }
    let arguments = json!({"path": path, "content": secret}).to_string();
    world
        .run_as(
            &world.token("other", &["--scope", "*"]),
            &["call", "a.write_file", "--args", &arguments],
        )
        .fails(2, "Nothing was sent");
    assert_eq!(world.received("a").len(), 1);
}

#[test]
fn a_person_repairs_a_file_that_an_editor_wrote_placeholders_into() {
    let world = World::new(TWO_SERVERS);
    let original = format!("token: {}\n", vendor_token(3));
    let path = world.write("app.yaml", &original);
    world.write("app.yaml", world.client().read("a.read_file", json!({"path": path})).ok().text());
    world.run(&["unmask", &path]).fails(1, "not a terminal");
    world.run_on_terminal(&["unmask", &path], "y").ok();
    assert_eq!(world.read("app.yaml"), original);
}
