//! Inside the crate, because the hub's address is otherwise set only through the environment.

mod cache;
mod download;
mod model;
mod tokenizer;

use std::{env, fs, path::PathBuf};

/// Where the real model and its vectors are kept between runs.
fn lasting_cache() -> PathBuf {
    let beside_binary = || env::current_exe().unwrap().with_file_name("weaver-embed-cache");
    env::var_os("WEAVER_CACHE").map_or_else(beside_binary, PathBuf::from)
}

fn corpus_path(set: &str, name: &str) -> PathBuf {
    PathBuf::from(env::var("WEAVER_CORPUS").expect("set WEAVER_CORPUS"))
        .join("routing")
        .join(set)
        .join(name)
}

fn corpus(set: &str, name: &str) -> String {
    fs::read_to_string(corpus_path(set, name)).unwrap()
}
