//! Text with placeholders: which parts are visible, what the rest could be, and when two are one.

use std::{borrow::Cow, ops::Range};

use crate::Masks;

/// No placeholder is longer, in bytes.
pub const LONGEST_PLACEHOLDER: usize = 96;
/// The digits of a placeholder that name its value. The rest name the spelling.
const VALUE_DIGITS: usize = 10;

/// Endings that tell `acme.com` from `ann.smith`. Most countries' could be a name, as in `jo.li`.
const TOP_LEVEL_DOMAINS: [&str; 16] = [
    "com", "org", "net", "edu", "gov", "mil", "biz", "info", "io", "uk", "xyz", "cloud", "example",
    "invalid", "local", "internal",
];
/// What stands before a country's ending, as in `acme.co.jp`.
const SECOND_LEVEL_DOMAINS: [&str; 7] = ["co", "com", "org", "net", "edu", "gov", "ac"];

/// The length of the placeholder, such as `[[email:3f9a1c2b7d10]]`, that `bytes` start with.
pub fn placeholder_len(bytes: &[u8]) -> Option<usize> {
    let body = bytes.strip_prefix(b"[[")?;
    let len = body
        .iter()
        .take(LONGEST_PLACEHOLDER - 4)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.:+".contains(byte))
        .count();
    let (name, rest) = body.split_at_checked(len)?;
    (rest.starts_with(b"]]") && name.contains(&b':')).then_some(len + 4)
}

/// What the hidden text could consist of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alphabet {
    /// The part of a mail address before a domain that is in the clear.
    Mailbox,
    /// A phone or card number.
    Digits,
    /// Other personal data, such as a name.
    Personal,
    /// A secret, or a whole mail address.
    Anything,
}

impl Alphabet {
    /// Whether the hidden text could hold this byte.
    pub fn allows(self, byte: u8) -> bool {
        match self {
            Self::Mailbox => byte > b' ' && !b"@,;:<>()[]\"".contains(&byte),
            Self::Digits => {
                !byte.is_ascii_alphabetic() && byte != b'@' || b"extEXT".contains(&byte)
            }
            Self::Personal => byte != b'@',
            Self::Anything => true,
        }
    }
}

/// A placeholder in a text.
#[derive(Debug, Clone)]
pub struct Gap<'a> {
    /// Where it is.
    pub span: Range<usize>,
    /// The kind and the digits that every spelling of its value shares.
    pub identity: &'a str,
    /// The `@` and domain that follow a masked mail address, if they do.
    pub domain: &'a str,
    /// What it could hide.
    pub alphabet: Alphabet,
}

/// Each placeholder in `text`, in order.
pub fn gaps<'a>(text: &'a str, masks: &'a dyn Masks) -> impl Iterator<Item = Gap<'a>> {
    text.match_indices('[').filter_map(move |(start, _)| {
        let rest = text.get(start..)?;
        let (placeholder, after) = rest.split_at_checked(placeholder_len(rest.as_bytes())?)?;
        if !masks.is_masked(placeholder) {
            return None;
        }
        let name = placeholder.trim_matches(['[', ']']);
        let (kind, _) = name.split_once(':')?;
        let domain = if kind == "email" { leading_domain(after) } else { "" };
        let alphabet = match kind {
            "email" if !domain.is_empty() => Alphabet::Mailbox,
            "phone" | "card" => Alphabet::Digits,
            "name" | "address" | "birth_date" | "ip" | "iban" | "national_id" => Alphabet::Personal,
            _ => Alphabet::Anything,
        };
        let identity = name.get(..kind.len() + 1 + VALUE_DIGITS).unwrap_or(name);
        Some(Gap { span: start..start + placeholder.len(), identity, domain, alphabet })
    })
}

fn leading_domain(text: &str) -> &str {
    let Some(host) = text.strip_prefix('@') else { return "" };
    let after = host.trim_start_matches(|c: char| c.is_alphanumeric() || ".-".contains(c));
    let domain = text.strip_suffix(after).unwrap_or("").trim_end_matches(['.', '-']);
    if domain.len() > 1 { domain } else { "" }
}

/// One spelling for all texts whose placeholders stand for the same values.
pub fn identity<'a>(text: &'a str, masks: &dyn Masks) -> Cow<'a, str> {
    let mut out = String::new();
    let mut copied = 0;
    for gap in gaps(text, masks) {
        out.extend([text.get(copied..gap.span.start).unwrap_or(""), "[[", gap.identity, "]]"]);
        // The placeholder stands for the whole address, so its domain adds nothing.
        copied = gap.span.end + gap.domain.len();
    }
    if copied == 0 { text.into() } else { (out + text.get(copied..).unwrap_or("")).into() }
}

/// Whether `text` has labels and dots, as both `acme.de` and `ann.smith` do.
pub fn is_shaped_as_host(text: &str) -> bool {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    text.contains('.') && text.strip_prefix('.').unwrap_or(text).split('.').all(is_label)
}

/// Whether a search for `text` can only ask about domains, and not about the names before them.
pub fn is_host_name(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let labels: Vec<_> = lower.rsplit('.').take(3).collect();
    is_shaped_as_host(text)
        && match labels.as_slice() {
            [last, second, _] if last.len() == 2 && SECOND_LEVEL_DOMAINS.contains(second) => true,
            [last, second, ..] => !second.is_empty() && TOP_LEVEL_DOMAINS.contains(last),
            _ => false,
        }
}

/// The domains that follow placeholders in `text`, each with its `@`.
pub fn visible_domains(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("]]@").filter_map(|(at, _)| text.get(at + 2..)).map(leading_domain)
}

/// Whether `domain`, which has its `@`, is `host` or lies below it.
pub fn is_within(domain: &str, host: &str) -> bool {
    let host = host.strip_prefix('.').unwrap_or(host);
    let parts = domain.len().checked_sub(host.len()).and_then(|at| domain.split_at_checked(at));
    parts.is_some_and(|(start, end)| start.ends_with(['@', '.']) && end.eq_ignore_ascii_case(host))
}

/// Whether the real text holds `part`, which has no placeholder. `None` if that cannot be known.
pub(crate) fn contains(
    text: &str,
    part: &str,
    asks_for_host: bool,
    masks: &dyn Masks,
) -> Option<bool> {
    let lower_part = part.to_lowercase();
    let mut search = PartialMatches::new(part);
    let mut copied = 0;
    for gap in gaps(text, masks) {
        let visible = text.get(copied..gap.span.start)?;
        let is_domain_search = asks_for_host || part.starts_with('@');
        let is_in_domain = is_domain_search && gap.domain.to_lowercase().contains(&lower_part);
        if visible.contains(part) || is_in_domain {
            return Some(true);
        }
        search.read(visible);
        if asks_for_host && gap.alphabet != Alphabet::Anything {
            search.interrupt();
        } else {
            search.guess(gap.alphabet);
        }
        copied = gap.span.end;
    }
    let visible = text.get(copied..)?;
    search.read(visible);
    if visible.contains(part) { Some(true) } else { (!search.may_have_matched).then_some(false) }
}

/// Follows every way in which a match could be under way, ignoring letter case as domains do.
struct PartialMatches<'a> {
    part: &'a [u8],
    /// How many bytes of `part` each way has matched.
    lengths: Vec<usize>,
    may_have_matched: bool,
}

impl<'a> PartialMatches<'a> {
    /// Following a longer part would take too long for each record.
    const LONGEST: usize = 256;

    fn new(part: &'a str) -> Self {
        let may_have_matched = part.len() > Self::LONGEST;
        Self { part: part.as_bytes(), lengths: Vec::new(), may_have_matched }
    }

    fn read(&mut self, visible: &str) {
        if self.may_have_matched {
            return;
        }
        // The ways that came through a placeholder either end in this text or run through it.
        let visible = visible.as_bytes();
        let mut lengths = Vec::new();
        for &length in &self.lengths {
            let wanted = self.part.get(length..).unwrap_or(&[]);
            if wanted.iter().zip(visible).all(|(a, b)| a.eq_ignore_ascii_case(b)) {
                self.may_have_matched |= wanted.len() <= visible.len();
                lengths.push(length + visible.len());
            }
        }
        let ends_text =
            |length: &usize| self.part.get(..*length).is_some_and(|start| visible.ends_with(start));
        lengths.extend((0..self.part.len()).filter(ends_text));
        self.lengths = lengths;
    }

    fn interrupt(&mut self) {
        self.lengths.clear();
    }

    fn guess(&mut self, alphabet: Alphabet) {
        if self.may_have_matched {
            return;
        }
        let mut is_reachable = false;
        let mut lengths = Vec::new();
        for (at, &byte) in self.part.iter().enumerate() {
            is_reachable = (is_reachable || self.lengths.contains(&at)) && alphabet.allows(byte);
            lengths.extend(is_reachable.then_some(at + 1));
        }
        self.may_have_matched = is_reachable;
        self.lengths = lengths;
    }
}
