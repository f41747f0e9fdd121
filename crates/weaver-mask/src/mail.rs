//! Mail addresses: the domain that follows a placeholder, and letter case.

use std::{borrow::Cow, ops::Range};

use crate::bytes::{Bytes, slice};

const LONGEST_DOMAIN: usize = 255;
const LONGEST_URL_USER: usize = 256;
/// A colon, five digits and the byte after them.
const LONGEST_PORT: usize = 7;
/// How many styles [`case_style`] tells apart.
pub(crate) const CASE_STYLES: u8 = 16;

/// The local part and the domain of `address`.
pub(crate) fn split(address: &str) -> Option<(&str, &str)> {
    let at = address.bytes().rposition(|byte| byte == b'@').filter(|&at| at > 0)?;
    Some((slice(address, 0..at), slice(address, at + 1..address.len())))
}

/// The domain that begins at `start`, which may be empty.
fn domain_at(text: &str, start: usize) -> &str {
    let bytes = text.as_bytes();
    let mut end = bytes.run_within(start, LONGEST_DOMAIN, |byte| {
        byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'-'
    });
    if !bytes.at(end).is_ascii() {
        // Scripts without spaces run straight on from an address, so only alphabets count.
        let in_domain = |c: char| (c.is_alphanumeric() && c < '\u{590}') || c == '.' || c == '-';
        let rest = slice(text, end..text.floor_char_boundary(start + LONGEST_DOMAIN).max(end));
        end += rest.len() - rest.trim_start_matches(in_domain).len();
    }
    slice(text, start..bytes.run_back(end, end - start, |byte| byte == b'.' || byte == b'-'))
}

/// Whether an `@` and a domain, or a variable that holds one, begin at `at`.
fn has_domain_at(text: &str, at: usize) -> bool {
    let rest = text.get(at..).and_then(|rest| rest.strip_prefix('@'));
    rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || c == '$' || c == '{'))
}

/// Whether what follows `lead` is in the user or password of a URL.
fn is_in_url_user(lead: &[u8]) -> bool {
    let in_user = |byte: u8| {
        byte > b' '
            && !matches!(byte, b'"' | b'\'' | b'`' | b'/' | b'?' | b'#' | b'<' | b'>' | b',')
    };
    lead.part(0..lead.run_back(lead.len(), LONGEST_URL_USER, in_user)).ends_with(b"://")
}

/// Whether a URL's host ends at `end`, rather than a user that a password or a host follows.
fn ends_host(text: &[u8], end: usize) -> bool {
    let port = text.run_within(end + 1, LONGEST_PORT - 2, |byte| byte.is_ascii_digit());
    match text.at(end) {
        b':' => port > end + 1 && (text.at(port) <= b' ' || b"/?\"'`\\,)".contains(&text.at(port))),
        byte => byte != b'@',
    }
}

/// The domain written after the address's placeholder at `place`, without its `@`.
pub(crate) fn domain_after<'t>(text: &'t str, place: &Range<usize>) -> Option<&'t str> {
    if !has_domain_at(text, place.end) {
        return None;
    }
    let (bytes, domain) = (text.as_bytes(), domain_at(text, place.end + 1));
    let is_host = is_in_url_user(bytes.part(0..place.start))
        && ends_host(bytes, place.end + 1 + domain.len());
    (!is_host).then_some(domain)
}

/// The `@` and domain of `address`, if they can follow its placeholder just as `text` has them at
/// `range`. The placeholder will follow `lead`.
pub(crate) fn shown_domain<'t>(
    address: &str,
    text: &'t str,
    range: &Range<usize>,
    lead: &str,
) -> Option<&'t str> {
    let (_, domain) = split(address)?;
    let at = range.end.checked_sub(domain.len() + 1).filter(|&at| at > range.start)?;
    let is_exact = has_domain_at(text, at) && domain_at(text, at + 1) == domain;
    (is_exact && domain.contains('.') && !is_in_url_user(lead.as_bytes()))
        .then(|| slice(text, at..range.end))
}

/// Whether the text at `end` could be taken for the domain of a placeholder that follows `lead`.
/// The text stays as it is up to `next_mask`.
pub(crate) fn passes_for_domain(text: &str, end: usize, next_mask: usize, lead: &str) -> bool {
    has_domain_at(text, end) && {
        let host = end + 1 + domain_at(text, end + 1).len();
        let has_port = text.as_bytes().at(host) == b':';
        let is_host = is_in_url_user(lead.as_bytes())
            && ends_host(text.as_bytes(), host)
            && next_mask > host + if has_port { LONGEST_PORT } else { 0 };
        !is_host
    }
}

/// Whether `text` starts with `+tag@` or an escaped `@`, and then with the first label of the
/// domain of `address`.
pub(crate) fn is_parted(text: &str, address: &str) -> bool {
    let text = text.as_bytes();
    let tag = text.run_within(1, 64, |byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let tagged = text.tail(tag).strip_prefix(b"@").filter(|_| text.at(0) == b'+');
    let escaped =
        ["%40", "\\@", "&#64;"].iter().find_map(|mark| text.strip_prefix(mark.as_bytes()));
    tagged.or(escaped).is_some_and(|rest| {
        let label = split(address).and_then(|(_, domain)| domain.split('.').next());
        label.is_some_and(|label| rest.part(0..label.len()).is_any(&[label]))
    })
}

/// `address` in lower case.
pub(crate) fn fold(address: &str) -> Cow<'_, str> {
    let may_change =
        address.bytes().fold(false, |seen, byte| seen | byte.is_ascii_uppercase() | (byte > 0x7f));
    if may_change { address.to_lowercase().into() } else { address.into() }
}

/// Numbers the usual ways to capitalise an address. No two spellings of one address share a number.
pub(crate) fn case_style(address: &str) -> Option<u8> {
    let (local, domain) = split(address).filter(|_| address.is_ascii())?;
    Some(4 * part_style(local.as_bytes())? + part_style(domain.as_bytes())?)
}

/// Whether the capitals are none, all, the first letter or the first of each word.
fn part_style(part: &[u8]) -> Option<u8> {
    let is_capital = |style: u8, at: usize| match style {
        0 => false,
        1 => true,
        2 => at == 0,
        _ => !part.before(at).is_ascii_alphabetic(),
    };
    (0..4).find(|&style| {
        let mut letters = part.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphabetic());
        letters.all(|(at, letter)| letter.is_ascii_uppercase() == is_capital(style, at))
    })
}
