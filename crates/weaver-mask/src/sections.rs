//! Telling which file each part of a text shows, where one result holds several.

use std::ops::Range;

use crate::bytes::slice;

const LONGEST_PATH: usize = 1024;
const SEARCH_LINES_PROBED: usize = 8;

/// The part of a text that shows one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section<'t> {
    /// The file, as the text names it. A diff's `a/` or `b/` is taken off.
    pub path: &'t str,
    /// The lines below the heading. A search's lines keep their prefixes, and a diff's their signs.
    pub range: Range<usize>,
}

/// The files that `text` shows, in order: those of a diff, of `head` or `tail` (`==> path <==`),
/// of a search (`path:12:text`), and those that stand under `path:` between lines of `---`.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let is_search = text.lines().take(SEARCH_LINES_PROBED).any(|line| match_in(line).is_some());
    let mut found: Vec<Section<'_>> = Vec::new();
    let (mut start, mut above) = (0, "---");
    for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]) {
        let line = slice(text, start..end).trim_end_matches(['\r', '\n']);
        let heading = heading(line, above).map(|path| (path, end));
        let opened = heading.or_else(|| Some((is_search.then(|| match_in(line))??, start)));
        let goes_on = |path| heading.is_none() && found.last().is_some_and(|at| at.path == path);
        if let Some((path, first)) = opened.filter(|(path, _)| !goes_on(*path)) {
            found.last_mut().into_iter().for_each(|last| last.range.end = start);
            found.push(Section { path, range: first..text.len() });
        }
        (start, above) = (end, line);
    }
    found
}

/// The file that `line` announces.
fn heading<'t>(line: &'t str, above: &'t str) -> Option<&'t str> {
    let undated = |name: &'t str| name.split('\t').next().unwrap_or(name).trim_matches('"');
    let path = match line.as_bytes().first()? {
        b'+' => {
            let old = undated(above.strip_prefix("--- ")?);
            let new = undated(line.strip_prefix("+++ ")?);
            match (old.strip_prefix("a/"), new) {
                (in_git, "/dev/null") => in_git.unwrap_or(old),
                (None, _) if old != "/dev/null" => new,
                _ => new.strip_prefix("b/").unwrap_or(new),
            }
        }
        b'=' => line.strip_prefix("==> ")?.strip_suffix(" <==")?,
        _ if above == "---" => line.strip_suffix(':').filter(|path| is_path(path))?,
        _ => return None,
    };
    (!path.is_empty() && path.len() <= LONGEST_PATH).then_some(path)
}

/// The file in `path:12:text` or `path:text`.
fn match_in(line: &str) -> Option<&str> {
    let head = slice(line, 0..line.floor_char_boundary(LONGEST_PATH));
    let (path, rest) = head.split_at(head.find([':', ' ', '"', ',', '=', '\t'])?);
    let rest = rest.strip_prefix(':')?;
    let is_numbered = rest.split_once(':').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    // `server.port: 80` is a setting, and `https://host` is a URL.
    let is_unnumbered = !rest.is_empty() && (path.contains('/') || !rest.starts_with(' '));
    (is_path(path) && !rest.starts_with("//") && (is_numbered || is_unnumbered)).then_some(path)
}

/// Whether `text` has a folder or an extension.
fn is_path(text: &str) -> bool {
    let is_extension = |end: &str| {
        end.starts_with(|c: char| c.is_ascii_alphabetic())
            && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    text.contains(['/', '\\']) || text.rsplit_once('.').is_some_and(|(_, end)| is_extension(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_show_several_files_is_read() {
        #[rustfmt::skip]
        let cases: [(&str, &[(&str, &str)]); 6] = [
            ("/r/a.env:\nA=1\n\n---\n/r/b c.txt:\nb\n", &[("/r/a.env", "A=1\n\n---\n"), ("/r/b c.txt", "b\n")]),
            ("==> a <==\r\n1\r\n==> d/b <==\r\n2", &[("a", "1\r\n"), ("d/b", "2")]),
            ("--- a/x.py\n+++ b/x.py\n+1\n--- a/y\n+++ /dev/null\n-2\n", &[("x.py", "+1\n--- a/y\n"), ("y", "-2\n")]),
            ("--- /r/c.csv\toriginal\n+++ /r/c.csv\tmodified\n+1\n", &[("/r/c.csv", "+1\n")]),
            (".env:1:A=1\n.env:2:B=2\nd/c.csv:x,y\n", &[(".env", ".env:1:A=1\n.env:2:B=2\n"), ("d/c.csv", "d/c.csv:x,y\n")]),
            ("server.port: 80\nhttps://a.b/c\n---\nspec:\n  a: 1\n", &[]),
        ];
        for (text, expected) in cases {
            let found = sections(text).into_iter().map(|at| (at.path, slice(text, at.range)));
            assert_eq!(found.collect::<Vec<_>>(), expected, "{text}");
        }
    }
}
