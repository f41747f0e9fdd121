//! Digests: what a model needs to know about a text that is too long to show.

use crate::{cut, format, json, tokens};

/// What [`digest`] needs beside the text.
#[derive(Clone, Copy, Debug)]
pub struct DigestOptions<'a> {
    /// The text's name in the `expand` calls that the digest suggests.
    pub handle: &'a str,
    /// The most tokens in the digest.
    pub budget: usize,
    /// The name of the file that the text came from, which helps to tell its format.
    pub file_name: Option<&'a str>,
}

/// A summary of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest {
    /// The summary, for a model to read.
    pub text: String,
    /// The media type of the text that was summarised.
    pub media_type: &'static str,
}

/// Summarises a text within a budget, saying what is left out and how to get it.
pub fn digest(text: &str, options: &DigestOptions<'_>) -> Digest {
    let is_json = matches!(format::detect(text, options.file_name), format::Format::Json(_));
    let whole = format!(
        "Partial result. More: expand {{\"handle\":{}}}\nThe start of {} lines:\n{}",
        json::quote(options.handle),
        cut::count_lines(text),
        tokens::prefix(text, options.budget)
    );
    Digest {
        text: tokens::prefix(&whole, options.budget).to_owned(),
        media_type: if is_json { "application/json" } else { "text/plain" },
    }
}
