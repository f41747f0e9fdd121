//! How much a file may hold. A parsed value takes some hundreds of bytes however short it is, so a
//! limit on bytes alone does not limit memory.

use jsonc_parser::{Scanner, ScannerOptions, tokens::Token};

use crate::{ConfigError, error::Result};

/// The most bytes in any file that Weaver is given.
pub const LARGEST_FILE: u64 = 128 << 20;
/// Claude Code keeps its history in the same JSON as its servers, so these two are generous.
const MOST_JSON_VALUES: usize = 2_000_000;
const MOST_JSON_LINES: usize = 4_000_000;
/// Of TOML and of files of variables, which hold settings alone.
const LARGEST_SETTINGS: usize = 4 << 20;
const MOST_TOML_VALUES: usize = 250_000;
const MOST_SERVERS: usize = 5000;

fn at_most(most: usize, count: usize, excess: &str, fix: &str) -> Result<()> {
    if count <= most { Ok(()) } else { Err(ConfigError::new(format!("the file {excess}"), fix)) }
}

const CHECK: &str = "check that it is the right file";

pub(crate) fn json(text: &str) -> Result<()> {
    if text.len() <= MOST_JSON_VALUES {
        return Ok(());
    }
    let fix = "remove what it does not need, such as a client's history";
    let lines = text.bytes().filter(|byte| b"\r\n".contains(byte)).count();
    // A Windows line has both bytes.
    at_most(
        MOST_JSON_LINES,
        lines - text.matches("\r\n").count(),
        "has over 4,000,000 lines",
        fix,
    )?;
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    // The parser stops at the same fault, and reports it.
    let tokens = std::iter::from_fn(|| scanner.scan().ok()?);
    let values = tokens.filter(|token| {
        use Token::{Comma, CommentBlock, CommentLine, OpenBrace, OpenBracket};
        matches!(token, Comma | OpenBrace | OpenBracket | CommentLine(_) | CommentBlock(_))
    });
    let values = values.take(MOST_JSON_VALUES + 1).count();
    at_most(MOST_JSON_VALUES, values, "holds over 2,000,000 values", fix)
}

pub(crate) fn settings(text: &str) -> Result<()> {
    at_most(LARGEST_SETTINGS, text.len(), "is over 4 MB", CHECK)
}

pub(crate) fn toml(text: &str) -> Result<()> {
    settings(text)?;
    // Each key, table and item needs one of these, so the count is never too low.
    let values = text.bytes().filter(|byte| b"=.,[".contains(byte)).count();
    at_most(MOST_TOML_VALUES, values, "holds over 250,000 keys and values", CHECK)
}

/// Refuses a file with more servers than can be set up in reasonable time.
pub fn check_server_count(count: usize) -> Result<()> {
    at_most(MOST_SERVERS, count, "names over 5,000 servers", "remove those that are not in use")
}
