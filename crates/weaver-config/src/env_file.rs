//! Files of `NAME=value` lines. Values are taken as they stand, since passwords hold `$`.

use std::path::Path;

use crate::{ConfigError, error::Result, limits, read_text};

pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let text = read_text(path)?;
    limits::settings(&text).map_err(|error| error.in_file(path))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (line, next_line) = first_line(rest);
        if line.starts_with('#') {
            rest = next_line.trim_start();
            continue;
        }
        let (name, value, after) = assignment(rest).ok_or_else(|| {
            let line = text.matches('\n').count() - rest.matches('\n').count() + 1;
            ConfigError::new("this line sets no variable", "write NAME=value, and close each quote")
                .at(line)
                .in_file(path)
        })?;
        variables.push((name.to_owned(), value));
        rest = after.trim_start();
    }
    Ok(variables)
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The first assignment's name and value, and the lines after it.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, value) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let start = value.trim_start_matches([' ', '\t']);
    let Some(quote) = start.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let (line, after) = first_line(value);
        let line = line.split(" #").next()?.split("\t#").next()?;
        return Some((name, line.trim().to_owned(), after));
    };
    let (mut value, mut characters) = (String::new(), start.get(1..)?.chars());
    // `"C:\new"` holds no line break.
    let is_path = start.get(2..4) == Some(":\\") && start.get(4..5) != Some("\\");
    loop {
        match characters.next()? {
            end if end == quote => break,
            '\\' if quote == '"' && !is_path => match characters.next()? {
                'n' => value.push('\n'),
                plain @ ('"' | '\\') => value.push(plain),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
    let (trailing, after) = first_line(characters.as_str());
    let trailing = trailing.trim();
    (trailing.is_empty() || trailing.starts_with('#')).then_some((name, value, after))
}
