//! All that a call's arguments say about where it reads or writes.

use std::collections::BTreeSet;

use serde_json::Value;
use weaver_contracts::Object;

use crate::resource::{Names, Resource, Source, normalise};

/// Arguments whose words may name files, as in `tail orders.csv` and `HEAD:orders.csv`.
const COMMANDS: [&str; 7] = ["command", "cmd", "script", "args", "argv", "revision", "object"];
const MOST_WORDS: usize = 64;

/// Where a call reads or writes.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub(crate) source: Source,
    names: Names,
    /// The words of its command, each read as a path.
    words: Vec<String>,
}

impl Target {
    pub(crate) fn of(server: &str, arguments: &Object, is_declared: impl Fn(&str) -> bool) -> Self {
        let names = Names::of(arguments, is_declared);
        let commands = COMMANDS.iter().filter_map(|key| arguments.get(*key));
        let texts = commands.flat_map(|value| match value {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        });
        let words = texts.filter_map(Value::as_str).flat_map(|text| {
            text.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=:,".contains(c))
        });
        let words =
            words.filter(|word| word.contains(char::is_alphabetic) && !word.starts_with('-'));
        let words = words.take(MOST_WORDS).map(known_end).collect();
        Self { source: Source { server: server.into(), resource: names.resource() }, names, words }
    }

    /// A place that has no arguments, such as a transcript.
    pub(crate) fn vague(server: &str, what: &str) -> Self {
        let source = Source { server: server.into(), resource: Resource::Vague(what.into()) };
        Self { source, names: Names::default(), words: Vec::new() }
    }

    /// The path or URL, if the call names exactly one.
    pub(crate) fn path(&self) -> Option<&str> {
        match &self.names.paths[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// That path in full, unless the call also names a repository, a host or a record that holds it.
    pub(crate) fn local_path(&self) -> Option<String> {
        let Names { containers, ids, folder, undeclared, .. } = &self.names;
        let is_local = containers.len() == folder.iter().len() && ids.is_empty();
        self.path().filter(|_| is_local && undeclared.is_none()).map(|path| self.locate(path))
    }

    /// The last part of the path, which tells source code from configuration.
    pub(crate) fn file_name(&self) -> Option<&str> {
        self.path()?.split(['?', '#']).next()?.rsplit(['/', '\\']).next()
    }

    /// The files, or the one record, that the arguments name.
    pub(crate) fn files(&self) -> Vec<String> {
        let named = self.names.paths.iter().map(|path| known_end(&self.locate(path)));
        let in_command = self.words.iter().filter(|word| word.contains(['.', '/'])).cloned();
        let files: Vec<String> = named.chain(in_command).collect();
        match &self.source.resource {
            Resource::Named(record) if files.is_empty() => {
                vec![format!("{} {record}", self.source.server)]
            }
            _ => files,
        }
    }

    /// Every name that a file may go by, if the call names it or its result `shows` it. A command
    /// can change its folder, so a relative path counts both as it is and in the call's folder.
    pub(crate) fn candidates<'a>(
        &'a self,
        shows: impl Iterator<Item = &'a String>,
    ) -> BTreeSet<String> {
        let paths = self.words.iter().chain(shows);
        let forms = paths.flat_map(|path| [known_end(path), known_end(&self.locate(path))]);
        forms.chain(self.files()).collect()
    }

    /// The fullest name for a path that the call or its result gives.
    pub(crate) fn locate(&self, path: &str) -> String {
        let path = path.replace('\\', "/");
        match &self.names.folder {
            Some(folder) if !path.starts_with('/') && !path.contains("://") => {
                normalise(&format!("{folder}/{path}"))
            }
            _ => normalise(&path),
        }
    }

    /// For a call that names several files, the source that a call naming each alone would have.
    /// It gives none unless the result `shows` each exactly once, since a file's text can pose as
    /// the heading of another.
    pub(crate) fn each_of(&self, shows: &[&str]) -> Option<Vec<Source>> {
        let shown: Vec<String> = shows.iter().map(|path| normalise(path)).collect();
        let mut sorted = shown.clone();
        sorted.sort();
        (sorted == self.names.paths).then(|| {
            let alone = |path| Names { paths: vec![path], ..self.names.clone() }.resource();
            let source =
                |path| Source { server: self.source.server.clone(), resource: alone(path) };
            shown.into_iter().map(source).collect()
        })
    }

    /// The destination in words, with the reason if Weaver cannot be sure of it.
    pub(crate) fn describe(&self) -> String {
        let doubt = match (&self.names.undeclared, &self.source.resource) {
            (Some(key), _) => {
                format!(
                    ", where `{key:.64}` is not one of the tool's own arguments and may be ignored"
                )
            }
            (None, Resource::Vague(_)) if self.names.paths.len() > 1 => {
                ", in a call that names several places".into()
            }
            (None, Resource::Vague(_)) => ", in a call that names no single file or record".into(),
            (None, Resource::Named(_) | Resource::Server) => String::new(),
        };
        format!("{}{doubt}", self.source)
    }
}

/// `path` without a start that only the tool can resolve, such as `../`, `~/` or `$HOME/`.
pub(crate) fn known_end(path: &str) -> String {
    let path = normalise(&path.replace('\\', "/"));
    let is_unknown = |part: &&str| *part == ".." || part.starts_with(['~', '$']);
    let known: Vec<&str> = path.split('/').skip_while(is_unknown).collect();
    if known.is_empty() { path } else { known.join("/") }
}
