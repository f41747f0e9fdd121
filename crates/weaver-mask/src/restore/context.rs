//! Working out what surrounds a placeholder: which quotes, in which language, or which part of a URL.

use std::ops::Range;

use crate::bytes::{Bytes, is_alphanumeric, is_blank, is_identifier};

const MAX_QUOTES: usize = 7;

/// One thing that a value must not break out of. The numbers are part of the stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Enclosure {
    None = 0,
    Json = 1,
    ShellDouble = 2,
    SqlDouble = 3,
    /// Single quotes in a language that could not be told.
    Single = 4,
    ShellSingle = 5,
    SqlSingle = 6,
    YamlSingle = 7,
    ShellWord = 8,
    SqlWord = 9,
    UrlUser = 10,
    UrlPath = 11,
    UrlQuery = 12,
    Markup = 13,
    Backticks = 14,
}

impl Enclosure {
    const ALL: [Self; 15] = [
        Self::None,
        Self::Json,
        Self::ShellDouble,
        Self::SqlDouble,
        Self::Single,
        Self::ShellSingle,
        Self::SqlSingle,
        Self::YamlSingle,
        Self::ShellWord,
        Self::SqlWord,
        Self::UrlUser,
        Self::UrlPath,
        Self::UrlQuery,
        Self::Markup,
        Self::Backticks,
    ];

    /// What this looks like in a fragment that has lost the start of its line.
    fn in_fragment(self) -> Self {
        match self {
            Self::ShellDouble | Self::SqlDouble => Self::Json,
            Self::ShellSingle | Self::SqlSingle | Self::YamlSingle => Self::Single,
            Self::Json | Self::Single => self,
            _ => Self::None,
        }
    }
}

/// The enclosures around one place, innermost first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Context(pub(super) [Enclosure; MAX_QUOTES + 2]);

impl Context {
    pub(crate) fn to_bytes(self) -> [u8; MAX_QUOTES + 2] {
        self.0.map(|enclosure| enclosure as u8)
    }

    pub(crate) fn from_bytes(bytes: [u8; MAX_QUOTES + 2]) -> Option<Self> {
        let mut context = Self([Enclosure::None; _]);
        for (enclosure, byte) in context.0.iter_mut().zip(bytes) {
            *enclosure = *Enclosure::ALL.get(usize::from(byte))?;
        }
        Some(context)
    }

    /// Whether this is the `original` place, or what a fragment shows of it.
    pub(crate) fn is_like(self, original: Self) -> bool {
        self.0
            .into_iter()
            .zip(original.0)
            .all(|(here, there)| here == there || here == there.in_fragment())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Unknown,
    Shell,
    Sql,
}

impl Language {
    /// Judges a line, or the content of a string, by its first words.
    fn at(text: &[u8], start: usize) -> Self {
        let start =
            text.run_within(start, 64, |byte| byte.is_ascii_whitespace() || b"$(".contains(&byte));
        let end = text.run_within(start, 16, |byte| is_identifier(byte) || b"./-".contains(&byte));
        let word = text.part(start..end);
        let next = text.at(text.run_within(end, 16, is_blank));
        if !text.at(end).is_ascii_whitespace() || next == b'=' || next == b':' {
            Self::Unknown
        } else if word.is_any(SQL_WORDS) {
            Self::Sql
        } else if word.starts_with(b"./")
            || COMMANDS.iter().any(|command| command.as_bytes() == word)
        {
            Self::Shell
        } else {
            Self::Unknown
        }
    }
}

#[rustfmt::skip]
const SQL_WORDS: &[&str] = &[
    "select", "insert", "update", "delete", "with", "create", "alter", "grant", "merge", "replace", "call",
    "where", "values", "explain", "begin",
];

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "aws", "az", "bash", "cat", "cd", "curl", "docker", "echo", "env", "export", "gcloud", "gh", "git", "grep",
    "helm", "htpasswd", "kubectl", "ls", "mongosh", "mysql", "mysqldump", "node", "npm", "npx", "openssl",
    "pg_dump", "pip", "printf", "psql", "python", "python3", "redis-cli", "sed", "sh", "sqlite3", "ssh",
    "sshpass", "sudo", "terraform", "vault", "wget",
];

#[derive(Clone, Copy)]
struct OpenQuote {
    mark: u8,
    backslashes: usize,
    position: usize,
}

/// Reads a text once, from left to right, and tells the context of places along the way.
pub(crate) struct Contexts<'t> {
    text: &'t [u8],
    position: usize,
    line_start: usize,
    quotes: Vec<OpenQuote>,
    url: Enclosure,
}

impl<'t> Contexts<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        Self {
            text: text.as_bytes(),
            position: 0,
            line_start: 0,
            quotes: Vec::new(),
            url: Enclosure::None,
        }
    }

    /// The context of `place`, which must not lie before the last one asked for.
    pub(crate) fn at(&mut self, place: Range<usize>) -> Context {
        let text = self.text;
        let is_sql = Language::at(text, 0) == Language::Sql;
        // Only SQL strings are followed across lines.
        if let Some(newline) =
            memchr::memrchr(b'\n', text.part(self.position..place.start)).filter(|_| !is_sql)
        {
            self.position += newline + 1;
            (self.line_start, self.url) = (self.position, Enclosure::None);
            self.quotes.clear();
        }
        while self.position < place.start {
            self.step();
        }

        let mut context = Context([Enclosure::None; _]);
        let mut language = Language::at(text, self.line_start);
        for (slot, quote) in context.0.iter_mut().rev().zip(&self.quotes) {
            *slot = self.enclosure(*quote, language);
            language = Language::at(text, quote.position + 1);
        }
        let is_element =
            text.before(place.start) == b'>' && text.tail(place.end).starts_with(b"</");
        let [innermost, word, .., outermost] = &mut context.0;
        *innermost = if is_element { Enclosure::Markup } else { self.url };
        if self.quotes.is_empty() {
            match (language, text.at(place.end)) {
                (Language::Shell, _) => *word = Enclosure::ShellWord,
                (Language::Sql, _) => *word = Enclosure::SqlWord,
                // A fragment that begins inside a string still shows where the string ends.
                (_, b'"') => *outermost = Enclosure::Json,
                (_, b'\'') => *outermost = Enclosure::Single,
                _ => {}
            }
        }
        context
    }

    fn enclosure(&self, quote: OpenQuote, language: Language) -> Enclosure {
        let lead = self.text.part(0..quote.position);
        let is_yaml = lead.ends_with(b"- ")
            || (lead.ends_with(b": ") && is_identifier(lead.before(lead.len() - 1 - 1)));
        match (quote.mark, language) {
            (b'`', _) => Enclosure::Backticks,
            (b'"', Language::Shell) => Enclosure::ShellDouble,
            (b'"', Language::Sql) => Enclosure::SqlDouble,
            (b'"', Language::Unknown) => Enclosure::Json,
            (_, Language::Shell) => Enclosure::ShellSingle,
            (_, Language::Sql) => Enclosure::SqlSingle,
            (_, Language::Unknown) if is_yaml => Enclosure::YamlSingle,
            (_, Language::Unknown) => Enclosure::Single,
        }
    }

    fn step(&mut self) {
        let text = self.text;
        let start = self.position;
        let position = text.run(start, |byte| byte == b'\\');
        let (byte, backslashes) = (text.at(position), position - start);
        // A backslash before a placeholder escapes nothing that matters here.
        self.position = position + usize::from(backslashes == 0 || byte != b'[');
        match byte {
            b'"' | b'\'' | b'`' => {
                self.url = Enclosure::None;
                self.quote(OpenQuote { mark: byte, backslashes, position });
            }
            b'n' if backslashes % 2 == 1 => {
                self.url = Enclosure::None;
                let outermost = self.quotes.iter().position(|quote| quote.mark == b'"');
                self.quotes.truncate(outermost.map_or(MAX_QUOTES, |index| index + 1));
            }
            b':' if text.tail(position).starts_with(b"://") => {
                (self.url, self.position) = (Enclosure::UrlUser, position + 3);
            }
            b'/' if self.url == Enclosure::UrlUser => self.url = Enclosure::UrlPath,
            b'?' | b'#' if self.url != Enclosure::None => self.url = Enclosure::UrlQuery,
            b' ' | b'\t' | b'\n' | b'<' | b'>' | b',' | b')' => self.url = Enclosure::None,
            _ => {}
        }
    }

    fn quote(&mut self, quote: OpenQuote) {
        let text = self.text;
        // A quote at depth n is written with 2^n - 1 backslashes; any more are escaped backslashes.
        let closes = |open: &OpenQuote| {
            open.mark == quote.mark
                && quote.backslashes % (2 * (open.backslashes + 1)) == open.backslashes
        };
        if let Some(index) = self.quotes.iter().position(closes) {
            return self.quotes.truncate(index);
        }
        let start = quote.position - quote.backslashes;
        let word_start = text.run_back(start, 8, is_alphanumeric);
        let word = text.part(word_start..start);
        let is_apostrophe =
            !word.is_empty() && !word.is_any(&["b", "e", "f", "n", "p", "r", "u", "rb", "br"]);
        let ends_fragment = start == 0 && b":,".contains(&text.at(quote.position + 1));
        let is_escaped = quote.backslashes > 0 && quote.mark != b'"';
        let is_in_sql_string =
            self.quotes.last().is_some_and(|open| open.mark == b'\'' && quote.mark == b'`');
        if !(is_apostrophe || ends_fragment || is_escaped || is_in_sql_string)
            && self.quotes.len() < MAX_QUOTES
        {
            self.quotes.push(quote);
        }
    }
}
