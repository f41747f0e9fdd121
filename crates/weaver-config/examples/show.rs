//! Prints what a configuration resolves to, without its credentials.

use weaver_config::{Environment, Settings};

fn main() -> std::process::ExitCode {
    let path = std::env::args_os().nth(1).unwrap_or_else(|| "weaver.toml".into());
    match Settings::load(path, &Environment::current()) {
        Ok(settings) => println!("{:#?}", Settings { files: Vec::new(), ..settings }),
        Err(error) => {
            eprintln!("{error}");
            return 2.into();
        }
    }
    0.into()
}
