//! The digest of HTML: its title, headings and first visible text.

use super::numbered;
use super::outline::Entries;
use super::sheet::{Section, Sheet};
use crate::cut::{self, slice};

/// A heading's markup is read only this far.
const MAX_HEADING_BYTES: usize = 2000;
const HIDDEN: [&str; 6] = ["script", "style", "head", "nav", "svg", "noscript"];

pub(crate) fn detect(text: &str) -> bool {
    let start = cut::head(text.trim_ascii_start(), 2000).to_lowercase();
    start.starts_with('<')
        && ["<!doctype html", "<html", "<body", "<div", "<p>"].iter().any(|tag| start.contains(tag))
}

fn tag_name(rest: &str) -> &str {
    slice(rest, ..rest.bytes().take(16).take_while(u8::is_ascii_alphanumeric).count())
}

/// Each run of text between tags, with its offset.
fn visible(html: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (at, html.get(at..).filter(|rest| !rest.is_empty())?);
        let text = slice(rest, ..rest.find('<').unwrap_or(rest.len()));
        let tag = slice(rest, text.len()..);
        let name = tag_name(slice(tag, 1..));
        let closer = match HIDDEN.iter().any(|hidden| name.eq_ignore_ascii_case(hidden)) {
            true => format!("</{name}>"),
            false if tag.starts_with("<!--") => "-->".to_owned(),
            false => ">".to_owned(),
        };
        at += text.len() + tag.find(&closer).map_or(tag.len(), |end| end + closer.len());
        Some((start, text))
    })
}

fn plain(text: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&nbsp;", " "),
        ("&#8212;", "—"),
        ("¶", ""),
        ("&amp;", "&"),
    ];
    let text = entities
        .into_iter()
        .fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn sheet(html: &str) -> Sheet {
    let mut entries = Entries::new("Headings and defined terms, by line:");
    let (mut title, mut counted, mut number, mut body) = (None, 0, 1, None);
    for at in memchr::memchr_iter(b'<', html.as_bytes()) {
        let rest = slice(html, at + 1..);
        let rank = match rest.as_bytes() {
            [b'h' | b'H', level @ b'1'..=b'6', b' ' | b'>', ..] => usize::from(level - b'0'),
            [b'd', b't', b' ', ..]
                if cut::head(rest, 200)
                    .split('>')
                    .next()
                    .is_some_and(|tag| tag.contains(" id=")) =>
            {
                7
            }
            [b't' | b'T', b'i' | b'I', ..]
                if title.is_none() && tag_name(rest).eq_ignore_ascii_case("title") =>
            {
                0
            }
            _ => continue,
        };
        let text = || {
            let element = cut::head(slice(html, at..), MAX_HEADING_BYTES);
            let element = element.split(&format!("</{}", tag_name(rest))).next().unwrap_or(element);
            let text = plain(&visible(element).map(|(_, text)| text).collect::<String>());
            if rank == 7 { text.split('(').next().unwrap_or(&text).to_owned() } else { text }
        };
        number += cut::count_breaks(slice(html, counted..at));
        counted = at;
        match rank {
            0 => title = Some(format!(" titled \"{}\"", cut::clip(&text(), 120))),
            7 => entries.push(number, rank, text),
            _ => {
                body = body.or((rank == 1).then_some((at, number)));
                entries.push(number, rank, || format!("h{rank} {}", text()));
            }
        }
    }
    let (start, first_line) = body.unwrap_or((0, 1));
    let body = cut::head(slice(html, start..), 1 << 20);
    let (mut lines, mut counted, mut number) = (Vec::<(usize, String)>::new(), 0, first_line);
    for (at, text) in visible(body).filter(|(_, text)| !text.is_empty()).take(2000) {
        number += cut::count_breaks(slice(body, counted..at));
        counted = at;
        match lines.last_mut() {
            Some((line, joined)) if *line == number && joined.len() < 200 => joined.push_str(text),
            _ => lines.push((number, text.to_owned())),
        }
    }
    let lines = lines
        .into_iter()
        .map(|(number, text)| (number, plain(cut::head(&text, 2000))))
        .filter(|(_, text)| !text.is_empty());
    let opening = Section::excerpt(
        "Its text starts:",
        2,
        lines.take(60).map(|(number, text)| numbered(number, &text, 240)),
    );
    entries.sheet("text/html", format!("HTML{}", title.unwrap_or_default()), opening)
}
