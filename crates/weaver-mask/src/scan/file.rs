//! Files whose own name is all that says they hold a secret.

use super::{
    Span, Syntax,
    name::Name,
    value::{Written, is_secret},
};
use crate::Kind;

#[derive(Debug, Clone, Copy)]
pub(crate) enum SecretFile {
    /// Nothing but the value, as in `/run/secrets/db_password` or `api_token.txt`.
    Whole,
    /// PostgreSQL's lines of `host:port:database:user:password`.
    Pgpass,
}

impl SecretFile {
    pub(crate) fn named(path: &str) -> Option<Self> {
        let file = path.rsplit(['/', '\\']).next()?.trim_start_matches('.');
        if matches!(file, "pgpass" | "pgpass.conf") {
            return Some(Self::Pgpass);
        }
        let name = Name::of(file.strip_suffix(".txt").unwrap_or(file).as_bytes());
        let is_telling = matches!(name, Some(Name::Password | Name::Credential | Name::Likely))
            || file.ends_with(".key");
        (is_telling && Syntax::of_file(file) != Syntax::Source).then_some(Self::Whole)
    }

    pub(crate) fn secrets(self, text: &str) -> Vec<Span> {
        let ending_at = |end: usize, value: &str, name| {
            is_secret(name, value, Written::Quoted)
                .then(|| Span::contextual(end - value.len()..end, Kind::Secret))
        };
        match self {
            Self::Whole => {
                let value = text.trim_start_matches('\u{feff}').trim();
                let is_word = value.len() <= 4096
                    && !value.contains(char::is_whitespace)
                    && !value.starts_with(['{', '[', '"']);
                let found = is_word.then(|| ending_at(text.trim_end().len(), value, Name::Likely));
                found.flatten().into_iter().collect()
            }
            Self::Pgpass => {
                let mut next = 0;
                let password = |line: &str| {
                    let start = next;
                    next += line.len();
                    let line = line.trim_end_matches(['\r', '\n']);
                    let mut fields = line.splitn(5, ':');
                    let is_port = |port: &&str| *port == "*" || port.parse::<u16>().is_ok();
                    fields.nth(1).filter(|port| is_port(port) && !line.starts_with(['{', '[']))?;
                    ending_at(start + line.len(), fields.nth(2)?, Name::Password)
                };
                text.split_inclusive('\n').filter_map(password).collect()
            }
        }
    }
}
