//! What a reader of each language makes of a spelling.

use std::borrow::Cow;

use super::layer::{Dialect, Layer, Quote};

impl Layer {
    /// The value that `spelling` has here. `None` means that it is malformed, that readers
    /// disagree on it, or that it depends on a variable.
    pub(super) fn read(self, spelling: &str) -> Option<Cow<'_, str>> {
        use Dialect::{Code, Csv, Dotenv, Env, Interpolated, Json, Sql, Toml, Xml, Yaml};
        let unless = |marks: &[char]| (!spelling.contains(marks)).then_some(spelling.into());
        let is_shell = self.dialect.is_shell();
        match (self.quote, self.dialect) {
            (Quote::Comment | Quote::Brackets, _) => Some(spelling.into()),
            (Quote::Block, Yaml) => Some(unindented(spelling, self.indent)?.into()),
            (Quote::Heredoc, _) if is_shell => shell(spelling, Some("$`\\"), ""),
            (Quote::Block | Quote::Heredoc, _) => Some(spelling.into()),
            (Quote::Backtick, _) => unless(&['\\', '`']),
            (Quote::Dollar, _) => unescaped(spelling, '\'', "\\'\"nrt"),

            (Quote::Bare, Env | Dotenv) if spelling.starts_with('#') => None,
            (Quote::Bare, _)
                if is_shell && (spelling.starts_with("~/") || spelling.contains(":~/")) =>
            {
                None
            }
            (Quote::Bare, _) if is_shell => shell(spelling, None, "'\""),
            (Quote::Bare, Env) => unless(&['$', '`', '\\', '\'', '"']),
            (Quote::Bare, Dotenv) => unless(&['$', '\\', '\'', '"']),
            (Quote::Bare, Yaml) => unless(&['\n']),
            (Quote::Bare, _) => Some(spelling.into()),

            (_, Xml) => unless(&['&']).or_else(|| Some(entities(spelling)?.into())),
            (Quote::Single, Dotenv) => unless(&['\'']),
            (Quote::Single, dialect) if dialect.is_like_shell() => rejoined(spelling),
            (Quote::Single, Toml) => unless(&['\n']),
            (Quote::Single, Yaml) => unless(&['\n']).and(undoubled(spelling, "'")),
            (Quote::Single, Code | Interpolated) => unescaped(spelling, '\'', "\\'"),
            (Quote::Single, _) => unless(&['\\']).and(undoubled(spelling, "'")),

            (Quote::Double, _) if is_shell => shell(spelling, Some("$`\\\""), "\""),
            (Quote::Double, Env) => variable(spelling, "\\\"$`", "$`"),
            (Quote::Double, Dotenv) => variable(spelling, "\\\"$n", "$"),
            (Quote::Double, Interpolated) => variable(spelling, "\\\"$nrt", "$"),
            (Quote::Double, Csv) => undoubled(spelling, "\""),
            (Quote::Double, Sql) => unless(&['\\']).and(undoubled(spelling, "\"")),
            (Quote::Double, Toml) => unescaped(spelling, '"', "\\\"bfnrtu"),
            (Quote::Double, Yaml) => unless(&['\n']).and(unescaped(spelling, '"', "\\\"/bfnrtux")),
            (Quote::Double, Json) => unescaped(spelling, '"', "\\\"/bfnrtuD"),
            (Quote::Double, _) if spelling.contains('\\') => {
                unescaped(spelling, '"', "\\\"'/bfnrtuxD")
            }
            (Quote::Double, _) => undoubled(spelling, "\""),
        }
    }

    /// Whether a shell would run part of `spelling`, or end the value inside it.
    pub(super) fn breaks_out_of_shell(self, spelling: &str) -> bool {
        let breakers = match self.quote {
            Quote::Single => return rejoined(spelling).is_none(),
            Quote::Bare if self.dialect == Dialect::Command => "`\"';&|<>() \t\n*?[{~#",
            Quote::Bare => "`\"';&|<>() \t\n",
            _ => "`\"",
        };
        let mut characters = spelling.chars().peekable();
        while let Some(character) = characters.next() {
            let breaks_out = match character {
                '\\' => characters.next().is_none(),
                '$' => matches!(characters.peek(), Some('(' | '[' | '{')),
                _ => breakers.contains(character),
            };
            if breaks_out {
                return true;
            }
        }
        false
    }
}

/// Reads as a shell does. A backslash escapes one of `escapable`, or anything if that is `None`.
fn shell<'s>(spelling: &'s str, escapable: Option<&str>, quotes: &str) -> Option<Cow<'s, str>> {
    let mut value = String::with_capacity(spelling.len());
    let mut characters = spelling.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        let expands = |c: char| c.is_ascii_alphanumeric() || "_{([$!#?*@-".contains(c);
        match character {
            '\\' if next? == '\n' => drop(characters.next()),
            '\\' if escapable.is_none_or(|set| next.is_some_and(|c| set.contains(c))) => {
                value.extend(characters.next());
            }
            '$' if next.is_some_and(expands) => return None,
            _ if character == '`' || quotes.contains(character) => return None,
            _ => value.push(character),
        }
    }
    Some(value.into())
}

/// Reads a double-quoted string in which each of `active` has a meaning unless it is escaped.
fn variable<'s>(spelling: &'s str, escapable: &str, active: &str) -> Option<Cow<'s, str>> {
    let mut is_escaped = false;
    for character in spelling.chars() {
        if !is_escaped && active.contains(character) {
            return None;
        }
        is_escaped = !is_escaped && character == '\\';
    }
    unescaped(spelling, '"', escapable)
}

/// Undoes the backslash escapes in `escapable`, where `D` allows pairs of surrogates.
fn unescaped<'s>(spelling: &'s str, quote: char, escapable: &str) -> Option<Cow<'s, str>> {
    if !spelling.contains(['\\', quote]) {
        return Some(spelling.into());
    }
    let number = |characters: &mut std::str::Chars<'_>, digits: usize| {
        (0..digits).try_fold(0, |sum, _| Some(sum * 16 + characters.next()?.to_digit(16)?))
    };
    let mut value = String::with_capacity(spelling.len());
    let mut characters = spelling.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            value.push(Some(character).filter(|&c| c != quote)?);
            continue;
        }
        value.push(match characters.next().filter(|&c| c != 'D' && escapable.contains(c))? {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'x' => char::from_u32(number(&mut characters, 2)?).filter(char::is_ascii)?,
            'u' => match number(&mut characters, 4)? {
                high @ 0xd800..0xdc00 if escapable.contains('D') => {
                    characters = characters.as_str().strip_prefix("\\u")?.chars();
                    let low = number(&mut characters, 4)?;
                    char::decode_utf16([high as u16, low as u16]).next()?.ok()?
                }
                code => char::from_u32(code)?,
            },
            other => other,
        });
    }
    Some(value.into())
}

/// Reads single quotes that a shell closes and opens again around each `'`.
fn rejoined(spelling: &str) -> Option<Cow<'_, str>> {
    let pieces: Vec<_> = spelling.split(r"'\''").flat_map(|it| it.split(r#"'"'"'"#)).collect();
    (!pieces.iter().any(|piece| piece.contains('\''))).then(|| pieces.join("'").into())
}

fn undoubled<'s>(spelling: &'s str, quote: &str) -> Option<Cow<'s, str>> {
    if !spelling.contains(quote) {
        return Some(spelling.into());
    }
    let pair = quote.repeat(2);
    let is_paired = !spelling.split(&pair).any(|part| part.contains(quote));
    is_paired.then(|| spelling.replace(&pair, quote).into())
}

fn unindented(spelling: &str, indent: u8) -> Option<String> {
    let margin = " ".repeat(indent.into());
    let mut lines = spelling.lines();
    let mut value = lines.next()?.to_owned();
    for line in lines {
        let content = line.strip_prefix(&margin).or(line.trim().is_empty().then_some(""))?;
        value.extend(["\n", content]);
    }
    Some(value)
}

fn entities(spelling: &str) -> Option<String> {
    let mut parts = spelling.split('&');
    let mut value = parts.next()?.to_owned();
    for part in parts {
        let (name, rest) = part.split_once(';')?;
        value.push(match name {
            "amp" => '&',
            "lt" => '<',
            "gt" => '>',
            "quot" => '"',
            "apos" => '\'',
            _ => char::from_u32(match name.strip_prefix("#x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok()?,
                None => name.strip_prefix('#')?.parse().ok()?,
            })?,
        });
        value.push_str(rest);
    }
    Some(value)
}
