//! Real readers of each format, which give the value of `DB_PASSWORD` or `password`.

use std::process::Command;

use serde_json::Value;

pub(crate) type Reader = fn(&str) -> Option<String>;

/// Runs a script that can start no program, and gives what it prints.
pub(crate) fn run_bash(script: &str) -> Option<String> {
    let script = format!("PATH=\nset -r\n{script}");
    let mut command = Command::new("bash");
    command
        .args(["--norc", "-c", &script])
        .env_clear()
        .envs(std::env::var("PATH").map(|it| ("PATH", it)));
    let output = command.output().unwrap();
    let is_clean = output.status.success() && output.stderr.is_empty();
    String::from_utf8(output.stdout).ok().filter(|_| is_clean)
}

pub(crate) fn bash(text: &str) -> Option<String> {
    run_bash(&format!("{text}\nprintf %s \"$DB_PASSWORD\""))
}

pub(crate) fn dotenv(text: &str) -> Option<String> {
    let pairs: Result<Vec<_>, _> = dotenvy::from_read_iter(text.as_bytes()).collect();
    Some(pairs.ok()?.into_iter().find(|(name, _)| name == "DB_PASSWORD")?.1)
}

fn password(document: &Value) -> Option<String> {
    let found =
        ["/password", "/db/password", "/db/0"].iter().find_map(|path| document.pointer(path))?;
    Some(found.as_str().map_or_else(|| found.to_string(), str::to_owned))
}

pub(crate) fn yaml(text: &str) -> Option<String> {
    password(&serde_saphyr::from_str(text).ok()?)
}

pub(crate) fn json(text: &str) -> Option<String> {
    password(&serde_json::from_str(text).ok()?)
}

pub(crate) fn toml(text: &str) -> Option<String> {
    let document: toml_edit::DocumentMut = text.parse().ok()?;
    Some(document.get("password")?.as_str()?.to_owned())
}

pub(crate) fn sqlite(text: &str) -> Option<String> {
    let database = rusqlite::Connection::open_in_memory().unwrap();
    database.execute_batch("CREATE TABLE t (password); INSERT INTO t VALUES ('')").unwrap();
    database.execute_batch(text).ok()?;
    database.query_row("SELECT password FROM t", [], |row| row.get(0)).ok()
}
