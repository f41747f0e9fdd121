//! Putting real values back.

mod context;
mod escape;
mod language;

use std::{borrow::Cow, ops::Range};

pub(crate) use context::{Context, Contexts};
pub(crate) use escape::is_inert;

use crate::{
    Hidden, Placeholder,
    bytes::{Bytes, slice},
    hidden::Form,
    placeholder::{lookalikes, percent_encoded},
};

/// Why text could not be restored. No message holds a real value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    /// No value is held for this placeholder.
    #[error(
        "{0} is not a placeholder that Weaver gave you, or it has expired; read the value again and copy its placeholder exactly"
    )]
    Unknown(Placeholder),
    /// The text holds a damaged copy of a placeholder.
    #[error(
        "`{0}` looks like a damaged placeholder; copy it exactly as it was given, with both pairs of brackets and all 12 digits"
    )]
    Mangled(String),
    /// The value cannot be escaped with certainty in this place.
    #[error(
        "the value of {placeholder} would break out of the {place} around it; pass the placeholder as an argument by itself, or put it in a double-quoted JSON string"
    )]
    BreaksOut {
        /// The placeholder whose value does not fit.
        placeholder: Placeholder,
        /// What surrounds it, such as `SQL string`.
        place: &'static str,
    },
}

/// Restores one string of a tool's arguments in a single pass.
///
/// A string that is exactly a placeholder, with or without a domain, gives the decoded value.
/// Elsewhere the value is escaped to suit the string, URL or command around it, which for masked
/// text gives the original bytes. An address that is followed by another domain moves to it.
pub fn restore<'t, 'h>(
    text: &'t str,
    lookup: impl FnMut(Placeholder) -> Option<&'h Hidden>,
) -> Result<Cow<'t, str>, RestoreError> {
    restore_as(text, Author::Model, lookup)
}

/// Restores a masked copy that nobody has edited to its original bytes. Unlike [`restore`], it
/// keeps the spelling of a copy that is nothing but one placeholder, and it moves no address.
pub fn restore_exact<'t, 'h>(
    text: &'t str,
    lookup: impl FnMut(Placeholder) -> Option<&'h Hidden>,
) -> Result<Cow<'t, str>, RestoreError> {
    restore_as(text, Author::Masker, lookup)
}

/// Who wrote the text that is being restored.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    Masker,
    Model,
}

fn restore_as<'t, 'h>(
    text: &'t str,
    author: Author,
    mut lookup: impl FnMut(Placeholder) -> Option<&'h Hidden>,
) -> Result<Cow<'t, str>, RestoreError> {
    if let Some(encoded) = percent_encoded(text) {
        return Err(RestoreError::Mangled(encoded.to_owned()));
    }
    let (mut out, mut copied) = (String::new(), 0);
    let mut contexts = Contexts::new(text);
    for (mut range, placeholder) in lookalikes(text) {
        let placeholder = placeholder
            .ok_or_else(|| RestoreError::Mangled(slice(text, range.clone()).to_owned()))?;
        let hidden = look_up(placeholder, &mut lookup)?;
        let value = take_value(hidden, text, &mut range, author);
        if author == Author::Model && range.len() == text.len() {
            return Ok(Cow::Owned(value.into_owned()));
        }
        let escape = |context: Context| {
            context.escape(&value).map_err(|place| RestoreError::BreaksOut { placeholder, place })
        };
        let written = match &hidden.form {
            Form::Usual if is_inert(&value, text.as_bytes().part(0..range.start)) => {
                Cow::Borrowed(&*value)
            }
            Form::Usual => escape(contexts.at(range.clone()))?,
            Form::Spelled(spelled) => match contexts.at(range.clone()) {
                context if context.is_like(spelled.context) && value == hidden.value() => {
                    Cow::Borrowed(spelled.spelling.as_str())
                }
                context => escape(context)?,
            },
            Form::Number => {
                let bytes = text.as_bytes();
                let quote = bytes.part(range.end..bytes.run(range.end, |byte| byte == b'\\') + 1);
                if quote.ends_with(b"\"") && bytes.part(copied..range.start).ends_with(quote) {
                    range = range.start - quote.len()..range.end + quote.len();
                }
                Cow::Borrowed(hidden.value())
            }
        };
        out.reserve(text.len().saturating_sub(out.len()));
        out.extend([slice(text, copied..range.start), &written]);
        copied = range.end;
    }
    Ok(if copied == 0 {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(out + slice(text, copied..text.len()))
    })
}

/// The value that is meant at `place`, which grows to take in an address's domain.
fn take_value<'h>(
    hidden: &'h Hidden,
    text: &str,
    place: &mut Range<usize>,
    author: Author,
) -> Cow<'h, str> {
    let Some((local, domain)) = hidden.address_at(text, place) else {
        return hidden.value().into();
    };
    let is_own = hidden.value().get(local.len() + 1..) == Some(domain);
    if is_own || author == Author::Model {
        place.end += 1 + domain.len();
    }
    if is_own || author == Author::Masker {
        hidden.value().into()
    } else {
        format!("{local}@{domain}").into()
    }
}

fn look_up<'h>(
    placeholder: Placeholder,
    lookup: &mut impl FnMut(Placeholder) -> Option<&'h Hidden>,
) -> Result<&'h Hidden, RestoreError> {
    lookup(placeholder)
        .filter(|hidden| hidden.placeholder() == placeholder)
        .ok_or(RestoreError::Unknown(placeholder))
}
