//! A configuration file as its author wrote it.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::{ConfigError, Environment, Node, Settings, client, error::Result, resolve};

/// Claude Code keeps its history in the same file as its servers, so this is generous.
const LARGEST_FILE: u64 = 128 << 20;

/// Reads a text file in UTF-8, or in whatever its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let fail = |cause: String, fix: &str| ConfigError::new(cause, fix).in_file(path);
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)).map_err(
        |error| fail(format!("cannot read the file: {error}"), "check its path and permissions"),
    )?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(fail("the file is over 128 MB".into(), "check that it is the right file"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(fail("the file is not UTF-8 text".into(), "save it as UTF-8")),
    }
}

/// A parsed file whose keys are not yet checked and whose variables are not yet expanded.
#[derive(Clone)]
pub struct Written {
    /// The file's absolute path.
    pub path: PathBuf,
    /// What it says.
    pub root: Node,
    is_json: bool,
}

impl Written {
    /// Reads and parses a file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &read_text(path)?)
    }

    /// Parses `text` as the contents of `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        // No TOML file starts with a brace or a slash.
        let is_json = text.trim_start().starts_with(['{', '/'])
            || path.extension().is_some_and(|it| it == "json" || it == "jsonc");
        let root = if is_json { Node::from_json(text) } else { Node::from_toml(text) };
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Ok(Self { root: root.map_err(|error| error.in_file(&path))?, path, is_json })
    }

    /// Whether it is JSON, which only clients write.
    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// Checks it, expands its variables, and reads the `env_file`s that it names.
    pub fn resolve(&self, environment: &Environment) -> Result<Settings> {
        let mut settings = self.resolve_usable(environment)?;
        let first = settings.unusable.drain(..).next();
        first.map_or(Ok(settings), |(_, error)| Err(error))
    }

    /// The same, but a variable that is not set costs only the server that needs it.
    pub fn resolve_usable(&self, environment: &Environment) -> Result<Settings> {
        let resolved = match client::Origin::of(self, environment) {
            None => resolve::settings(&self.root, &self.path, environment),
            Some(origin) => client::translate(self, &origin).and_then(|(root, warnings)| {
                Ok(Settings { warnings, ..resolve::settings(&root, &self.path, environment)? })
            }),
        };
        resolved.map_err(|error| error.in_file(&self.path))
    }
}
