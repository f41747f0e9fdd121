//! How far a learned secret reaches, and the commands that show and undo that.

use serde_json::{Value, json};

use crate::harness::{Client, World};

const FILES: &str = "@fixture files\n[policy]\nallow = ['*']";

fn random() -> String {
    ["Wq4", "nZ8xK", "p2Rs"].concat()
}

fn stranger(world: &World) -> Client {
    let mut command = world.command(&["serve"]);
    command.env("WEAVER_TOKEN", world.token("other", &["--scope", "*"]));
    Client::start(command, json!({}))
}

fn shown(world: &World, client: &mut Client, name: &str, text: &str) -> String {
    client.read("files.read_file", json!({"path": world.write(name, text)})).ok().text().into()
}

fn listed(world: &World) -> Vec<Value> {
    world.run(&["secrets", "list", "--json"]).ok().lines()
}

#[test]
fn ordinary_text_is_never_masked_away_from_where_it_was_found() {
    let world = World::new(FILES);
    let ordinary = ["root", "abc123", "eu-west-2", "StreamReader", "db.internal.acme.net"];
    let entries = ordinary.iter().enumerate().map(|(at, value)| format!("  key{at}: {value}\n"));
    let secret = format!("kind: Secret\nstringData:\n{}", entries.collect::<String>());
    let mut client = world.client();
    assert_eq!(shown(&world, &mut client, "s.yaml", &secret).matches("[[").count(), ordinary.len());
    client.read("files.replay", json!({"path": world.write("r", json!({"content": [{"type": "text", "text": secret}]}).to_string())})).ok();
    client.read("files.echo", json!({"text": "DB_PASSWORD=root"})).ok();

    let later = ordinary.join("\n");
    for mut client in [world.client(), stranger(&world)] {
        assert_eq!(shown(&world, &mut client, "later.txt", &later), later);
        assert_eq!(client.read("files.echo", json!({"text": later})).ok().text(), later);
    }
}

#[test]
fn a_chosen_password_is_caught_in_everybodys_log_as_a_whole_token() {
    let world = World::new(FILES);
    shown(&world, &mut world.client(), ".env", "DB_PASSWORD=Autumn2031!\n");
    let log =
        shown(&world, &mut stranger(&world), "app.log", "tried Autumn2031! and LateAutumn2031!");
    assert!(log.starts_with("tried [[secret:") && log.ends_with("]] and LateAutumn2031!"), "{log}");
}

#[test]
fn writing_a_text_and_reading_it_back_masks_it_for_nobody_else() {
    let world = World::new(FILES);
    let (mut client, path) = (world.client(), world.path("planted.env"));
    client
        .write(
            "files.write_file",
            json!({"path": path, "content": format!("PASSWORD={}\n", random())}),
        )
        .ok();
    assert_eq!(
        world.client().read("files.read_file", json!({"path": path})).ok().placeholders().len(),
        1
    );
    let order = format!("order {} shipped", random());
    for name in ["orders.txt", "planted.env"] {
        assert_eq!(shown(&world, &mut stranger(&world), name, &order), order);
    }
    assert_eq!(listed(&world)[0]["reach"], "principal");
}

#[test]
fn a_secret_restored_inside_a_word_stays_masked() {
    let world = World::new(FILES);
    let mut client = world.client();
    let masked = shown(&world, &mut client, ".env", &format!("PASSWORD={}", random()));
    let glued = format!("note x{}y", masked.trim_start_matches("PASSWORD="));
    client.write("files.write_file", json!({"path": world.path(".env"), "content": glued})).ok();
    let read = world.client().read("files.read_file", json!({"path": world.path(".env")})).ok();
    assert_eq!(read.text(), glued);
}

#[test]
fn a_person_lists_shows_and_forgets() {
    let world = World::new(FILES);
    let (mut client, setting) = (world.client(), format!("API_KEY={}\nPASSWORD=root\n", random()));
    let masked = shown(&world, &mut client, ".env", &setting);
    let learned = listed(&world);
    let reaches: Vec<_> = learned.iter().map(|one| one["reach"].as_str().unwrap()).collect();
    assert_eq!(reaches, ["everyone", "resource"]);
    assert_eq!(learned[0]["kind"], "secret");
    assert_eq!(learned[0]["sources"], json!([format!("files ({})", world.path(".env"))]));
    assert!(!world.run(&["secrets", "list"]).ok().stdout.contains(&random()));

    let placeholder = learned[0]["placeholder"].as_str().unwrap();
    for command in ["show", "forget"] {
        world.run(&["secrets", command, placeholder]).fails(1, "not a terminal");
        world
            .run_on_terminal(&["secrets", command, "secret:0123456789ab"], "")
            .fails(2, "No value");
    }
    let value = world.run_on_terminal(&["secrets", "show", placeholder], "").ok().stdout;
    assert_eq!(value.trim(), random());

    let bare = format!("build {}", random());
    assert_ne!(shown(&world, &mut client, "log", &bare), bare);
    world.run_on_terminal(&["secrets", "forget", placeholder], "").ok();
    assert_eq!(shown(&world, &mut client, ".env", &setting), masked);
    for mut client in [client, world.client()] {
        assert_eq!(shown(&world, &mut client, "log", &bare), bare);
        client
            .write("files.write_file", json!({"path": world.path(".env"), "content": masked}))
            .ok();
        assert_eq!(world.read(".env"), setting);
    }
    assert_eq!(listed(&world).len(), 1);
    let uses: Vec<_> = world
        .events()
        .iter()
        .filter_map(|event| event["metadata"]["use"].as_str().map(str::to_owned))
        .collect();
    assert_eq!(uses, ["show", "forget"]);
}

#[test]
fn the_note_names_the_command_that_shows_an_address() {
    let world = World::new(FILES);
    let address = format!("Buyer@{}.org", "corporate-mail");
    let read =
        world.client().read("files.read_file", json!({"path": world.write("a", &address)})).ok();
    assert!(read.text().ends_with("]]@corporate-mail.org"), "{}", read.text());
    assert!(read.0["content"][1]["text"].as_str().unwrap().contains("weaver secrets show"));
    assert_eq!(
        world.run_on_terminal(&["secrets", "show", read.text()], "").ok().stdout.trim(),
        address
    );

    world.configure(&format!("{FILES}\n[firewall]\nhide_domains = true"));
    assert_eq!(shown(&world, &mut world.client(), "a", &address), read.placeholders()[0]);
}

#[test]
fn revealing_secrets_reveals_those_that_were_learned() {
    let world = World::new(FILES);
    shown(&world, &mut world.client(), ".env", &format!("PASSWORD={}", random()));
    world.configure(&format!("{FILES}\n[firewall]\nreveal = ['secret']"));
    for name in [".env", "log"] {
        assert_eq!(shown(&world, &mut world.client(), name, &random()), random());
    }
}
