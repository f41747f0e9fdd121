//! Opt-in learning from calls, and searching without the model.

use std::{
    io::{Read, Write},
    net::TcpListener,
    sync::mpsc,
};

use serde_json::json;

use crate::harness::{Client, World, eventually};

fn twins(router: &str) -> World {
    let world = World::new(&format!("@fixture up\n[router]\nsemantic = false\n{router}"));
    let tool = |name| json!({"name": name, "description": "Gives the weather forecast.", "annotations": {"readOnlyHint": true}});
    world.write("up.tools.json", json!([tool("alpha"), tool("omega")]).to_string());
    world
}

fn client_of(world: &World, principal: &str) -> Client {
    let mut command = world.command(&["serve"]);
    command.env("WEAVER_TOKEN", world.token(principal, &["--scope", "*", "--ttl", "1h"]));
    Client::start(command, json!({}))
}

/// The best tool and the second.
fn ranking(client: &mut Client) -> [&'static str; 2] {
    let card = client.tool("find_tools", json!({"query": "weather forecast"})).ok();
    let mut tools = ["up.alpha", "up.omega"];
    tools.sort_by_key(|tool| card.text().find(tool).unwrap());
    tools
}

fn prefer_the_second(client: &mut Client) -> [&'static str; 2] {
    let first = ranking(client);
    for _ in 0..3 {
        client.read(first[1], json!({})).ok();
        ranking(client);
    }
    first
}

#[test]
fn what_a_principal_called_ranks_higher_for_that_principal_in_every_process() {
    let world = twins("learn = true");
    let mut beside = client_of(&world, "a");
    ranking(&mut beside);
    let [best, second] = prefer_the_second(&mut client_of(&world, "a"));
    assert_eq!(ranking(&mut beside), [second, best]);
    assert_eq!(ranking(&mut client_of(&world, "a")), [second, best]);
    assert_eq!(ranking(&mut client_of(&world, "b")), [best, second]);
    world.configure("@fixture up");
    assert_eq!(ranking(&mut client_of(&world, "a")), [best, second]);
}

#[test]
fn by_default_nothing_is_learned_or_stored() {
    let world = twins("");
    let mut client = client_of(&world, "a");
    assert_eq!(prefer_the_second(&mut client), ranking(&mut client));
    assert!(!world.state_holds("habits/"));
}

#[test]
fn with_no_model_to_be_had_searches_are_lexical_at_once_and_that_is_said_once() {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::new("@fixture up\n[router]\nsemantic = true");
    world.set("HF_ENDPOINT", &format!("http://{}", hub.local_addr().unwrap()));
    let (refuse, held) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            let _ = (stream.read(&mut [0; 4096]), held.recv());
            let _ = stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
        }
    });
    let mut client = world.client();
    let search = |client: &mut Client| {
        let card = client.tool("find_tools", json!({"query": "send a mail"})).ok();
        assert!(card.text().contains("up.send_mail"));
        client.stderr().matches("by their words alone").count()
    };
    assert_eq!(search(&mut client), 0);
    drop(refuse);
    eventually("the notice", || search(&mut client) > 0);
    world.configure("@fixture up\n@fixture more\n[router]\nsemantic = true");
    eventually("the reload", || client.stderr().contains("was reloaded"));
    assert_eq!((search(&mut client), search(&mut client)), (1, 1));
}
