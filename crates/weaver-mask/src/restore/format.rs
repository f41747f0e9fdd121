//! What a file's name says about its language.

use super::layer::Dialect;
use crate::{bytes::Bytes, scan::Syntax};

/// Endings of copies and templates, which keep the language of the name before them.
const COPIES: &[&str] =
    &["bak", "backup", "dist", "example", "new", "old", "orig", "sample", "template", "tmp"];

#[rustfmt::skip]
const EXTENSIONS: &[(Dialect, &[&str])] = &[
    (Dialect::Dotenv, &["env", "flaskenv"]),
    (Dialect::Shell, &["sh", "bash", "zsh", "ksh", "envrc", "bashrc", "zshrc", "zshenv", "profile", "bash_profile"]),
    (Dialect::Yaml, &["yaml", "yml"]),
    (Dialect::Toml, &["toml"]),
    (Dialect::Json, &["json", "jsonc", "jsonl", "ndjson", "ipynb", "tfstate"]),
    (Dialect::Sql, &["sql"]),
    (Dialect::Csv, &["csv"]),
    (Dialect::Xml, &["xml", "csproj", "plist", "svg"]),
    (Dialect::Interpolated, &["php", "pl", "kt", "kts", "groovy", "gradle", "dart"]),
    // Readers of these would take added quotes for part of the value.
    (Dialect::Unknown, &["ini", "cfg", "cnf", "properties", "tsv"]),
];

/// The kind of file that a text is all or part of.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub(super) is_named: bool,
    pub(super) dialect: Option<Dialect>,
}

impl Format {
    pub(crate) fn of_file(path: &str) -> Self {
        let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let copied = file.rsplit_once('.').filter(|(_, end)| end.as_bytes().is_any(COPIES));
        let name = copied.map_or(file, |(name, _)| name);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension).as_bytes();
        let listed = EXTENSIONS.iter().find(|(_, extensions)| extension.is_any(extensions));
        let dialect = match listed {
            Some((dialect, _)) => Some(*dialect),
            None if Syntax::of_file(name) == Syntax::Source => Some(Dialect::Code),
            None => name.starts_with(".env.").then_some(Dialect::Dotenv),
        };
        Self { is_named: !path.is_empty(), dialect }
    }

    /// Whether the name settles the language.
    pub(crate) fn is_known(self) -> bool {
        self.dialect.is_some()
    }

    /// Whether a line of such a file can be a shell command or an SQL statement.
    pub(super) fn may_hold_commands(self) -> bool {
        use Dialect::{Csv, Dotenv, Json, Xml};
        !matches!(self.dialect, Some(Csv | Dotenv | Json | Xml))
    }
}
