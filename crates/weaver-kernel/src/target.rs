//! All that a call's arguments say about where it reads or writes.

use serde_json::Value;
use weaver_contracts::Object;

use crate::resource::{Names, Resource, Source, normalise};

/// Arguments whose words may name files, as in `tail orders.csv` and `HEAD:orders.csv`.
const COMMANDS: [&str; 7] = ["command", "cmd", "script", "args", "argv", "revision", "object"];
const MOST_IN_A_COMMAND: usize = 16;

/// Where a call reads or writes.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub(crate) source: Source,
    names: Names,
    /// The words of its command that look like paths.
    mentioned: Vec<String>,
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
        let is_path = |word: &&str| word.contains(['.', '/']) && word.contains(char::is_alphabetic);
        let mentioned = words.filter(is_path).take(MOST_IN_A_COMMAND).map(normalise).collect();
        Self {
            source: Source { server: server.into(), resource: names.resource() },
            names,
            mentioned,
        }
    }

    /// A place that has no arguments, such as a transcript.
    pub(crate) fn vague(server: &str, what: &str) -> Self {
        let source = Source { server: server.into(), resource: Resource::Vague(what.into()) };
        Self { source, names: Names::default(), mentioned: Vec::new() }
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
        match &self.source.resource {
            Resource::Named(record) if self.names.paths.is_empty() && self.mentioned.is_empty() => {
                vec![format!("{} {record}", self.source.server)]
            }
            _ => self.names.paths.iter().chain(&self.mentioned).map(|it| self.locate(it)).collect(),
        }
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
