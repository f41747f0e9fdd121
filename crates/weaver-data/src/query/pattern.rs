//! A `grep` pattern, which matches only what is visible and knows when that is not enough.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_automata::{Input, MatchKind};
use weaver_predicate::Masks;
use weaver_predicate::masked::{self, Alphabet};

use crate::cut::{self, slice};
use crate::error::{QueryError, Result};

const MAX_REGEX_BYTES: usize = 1 << 20;
/// A pattern that can be in more states after a masked value is taken to depend on it.
const MAX_STATES: usize = 512;
/// Private characters from here on stand in for the placeholders that a pattern names.
const FIRST_STAND_IN: u32 = 0xF_0000;
/// The byte that each of them starts with.
const STAND_IN_LEAD: u8 = 0xF3;

/// Whether a text matches. Of several verdicts on one record, the greatest holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    No,
    /// It depends on what a placeholder hides.
    Unknown,
    Yes,
}

pub(crate) struct Pattern<'m> {
    regex: Regex,
    masks: &'m dyn Masks,
    /// The identities of the placeholders in the pattern.
    named: Vec<String>,
    /// The identities of those whose real value is the pattern.
    aliases: BTreeSet<String>,
    /// Whether it asks about the domains of addresses, as `acme.com` does.
    names_hosts: bool,
    /// Present where `Unknown` must be told from `No`.
    prospect: Option<RefCell<Prospect>>,
}

/// The pattern's alternatives as plain text.
pub(crate) fn plain_choices(pattern: &str) -> impl Iterator<Item = String> {
    let choices = pattern.trim_start_matches("(?-i)").trim_start_matches("(?i)").split('|');
    choices.map(|choice| choice.trim_matches(['^', '$']).replace("\\b", "").replace('\\', ""))
}

/// Whether a search of `data` for `text` asks only about domains.
fn names_host(text: &str, data: &str) -> bool {
    let is_seen = || masked::visible_domains(data).any(|domain| masked::is_within(domain, text));
    text.strip_prefix('@').is_some_and(masked::is_shaped_as_host)
        || masked::is_host_name(text)
        || masked::is_shaped_as_host(text) && is_seen()
}

fn stand_in(index: usize) -> char {
    let code = u32::try_from(index).ok().and_then(|index| index.checked_add(FIRST_STAND_IN));
    code.and_then(char::from_u32).unwrap_or(char::MAX)
}

/// A search is for the pattern both as plain text and as a regular expression, so that `f(x)`
/// finds itself.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let plain = regex_syntax::escape(pattern);
    Ok(match regex_syntax::parse(pattern) {
        // `[ERROR]` means that text, not any one of its letters.
        Ok(_) if is_bracketed_word(pattern) || plain == pattern => vec![plain],
        Ok(_) => vec![plain, format!("(?:{pattern})")],
        Err(_) if ["(?=", "(?!", "(?<", "\\1"].iter().any(|form| pattern.contains(form)) => {
            return Err(QueryError::new(
                "`grep` has no look-around or backreferences; use a plainer pattern",
            ));
        }
        Err(_) => {
            let parts = pattern.split('|').filter(|part| !part.is_empty());
            [plain].into_iter().chain(parts.map(regex_syntax::escape)).collect()
        }
    })
}

fn is_bracketed_word(pattern: &str) -> bool {
    let word = pattern.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    word.is_some_and(|word| word.len() > 2 && word.chars().all(char::is_alphabetic))
}

fn any_case() -> syntax::Config {
    syntax::Config::new().case_insensitive(true)
}

impl<'m> Pattern<'m> {
    /// Without `is_strict`, a verdict that depends on a masked value is `No`.
    pub(crate) fn new(
        pattern: &str,
        aliases: &[String],
        data: &str,
        masks: &'m dyn Masks,
        is_strict: bool,
    ) -> Result<Self> {
        let unescaped = pattern.replace("\\[\\[", "[[").replace("\\]\\]", "]]");
        let has_placeholder = cut::placeholders(&unescaped).next().is_some();
        let pattern = if has_placeholder { &unescaped } else { pattern };
        let named: Vec<_> =
            masked::gaps(pattern, masks).map(|gap| gap.identity.to_owned()).collect();
        let (mut source, _) = visible(pattern, &named, masks);
        // What only looks like a placeholder is still no character class.
        for span in cut::placeholders(&source).collect::<Vec<_>>().into_iter().rev() {
            let escaped = regex_syntax::escape(slice(&source, span.clone()));
            source.to_mut().replace_range(span, &escaped);
        }
        let alternatives = alternatives(&source)?;
        // Whoever writes `^ERROR` does not ask whether a masked value holds those six characters.
        let meant = alternatives.iter().skip(usize::from(alternatives.len() > 1));
        let meant = meant.map(String::as_str).collect::<Vec<_>>().join("|");
        let regex = Regex::builder()
            .configure(Regex::config().nfa_size_limit(Some(MAX_REGEX_BYTES)))
            .syntax(any_case())
            .build(&alternatives.join("|"))
            .map_err(|_| {
                QueryError::new("the `grep` pattern is too large; shorten it or its repeats")
            })?;
        let aliases = aliases.iter().flat_map(|alias| masked::gaps(alias, masks));
        Ok(Self {
            regex,
            masks,
            named,
            aliases: aliases.map(|gap| gap.identity.to_owned()).collect(),
            names_hosts: is_strict
                && plain_choices(pattern).all(|choice| names_host(&choice, data)),
            prospect: is_strict.then(|| RefCell::new(Prospect::new(&meant))),
        })
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.judge(text) == Verdict::Yes
    }

    pub(crate) fn judge(&self, text: &str) -> Verdict {
        let is_found = self.regex.is_match(text);
        let looks_at_gaps = self.prospect.is_some() || self.named.len() + self.aliases.len() > 0;
        if !is_found && !looks_at_gaps || !text.contains("[[") {
            return if is_found { Verdict::Yes } else { Verdict::No };
        }
        if masked::gaps(text, self.masks).any(|gap| self.aliases.contains(gap.identity)) {
            return Verdict::Yes;
        }
        let (text, gaps) = visible(text, &self.named, self.masks);
        let starts = [0].into_iter().chain(gaps.iter().map(|(span, _)| span.end));
        let ends = gaps.iter().map(|(span, _)| span.start).chain([text.len()]);
        // A search within a range still knows that the text does not start or end there.
        if starts
            .zip(ends)
            .any(|(start, end)| self.regex.is_match(Input::new(&*text).range(start..end)))
        {
            return Verdict::Yes;
        }
        let may_match = match &self.prospect {
            None => false,
            Some(_) if gaps.is_empty() => false,
            Some(_) if self.names_hosts => gaps.iter().any(|(_, it)| *it == Alphabet::Anything),
            Some(prospect) => prospect.borrow_mut().rules_out(&text, &gaps).is_none(),
        };
        if may_match { Verdict::Unknown } else { Verdict::No }
    }

    /// Where the first match after `start` ends, found without reading on, or else where the next
    /// placeholder that the search is for does.
    pub(crate) fn first_end(&self, line: &str, start: usize) -> Option<usize> {
        if self.named.is_empty() && self.aliases.is_empty() {
            let input = Input::new(line).range(start..).earliest(true);
            return self.regex.search_half(&input).map(|found| found.offset());
        }
        let rest = slice(line, start..);
        let is_sought = |identity: &str| {
            self.aliases.contains(identity) || self.named.iter().any(|named| named == identity)
        };
        let gap = masked::gaps(rest, self.masks).find(|gap| is_sought(gap.identity));
        let before = slice(rest, ..gap.as_ref().map_or(rest.len(), |gap| gap.span.start));
        let found = self.regex.search_half(&Input::new(before).earliest(true));
        Some(start + found.map(|found| found.offset()).or(gap.map(|gap| gap.span.end))?)
    }
}

type Gaps = Vec<(Range<usize>, Alphabet)>;

/// The text with stand-ins for the `named` placeholders, and where the others are in it.
fn visible<'t>(text: &'t str, named: &[String], masks: &dyn Masks) -> (Cow<'t, str>, Gaps) {
    let mut out = String::new();
    let mut copied = 0;
    let mut gaps = Vec::new();
    for gap in masked::gaps(text, masks) {
        if let Some(index) = named.iter().position(|identity| identity == gap.identity) {
            out.push_str(slice(text, copied..gap.span.start));
            out.push(stand_in(index));
            copied = gap.span.end;
        } else {
            let start = out.len() + gap.span.start - copied;
            gaps.push((start..start + gap.span.len(), gap.alphabet));
        }
    }
    (if copied == 0 { text.into() } else { (out + slice(text, copied..)).into() }, gaps)
}

type States = BTreeSet<LazyStateID>;

/// Runs the pattern's automaton over everything that the gaps in a text could hide.
struct Prospect {
    source: String,
    /// Built when the first masked value is met.
    automaton: Option<(DFA, Cache)>,
    /// The states that hidden text can lead to from a state, unless it can complete a match.
    beyond: BTreeMap<(LazyStateID, Alphabet), Option<States>>,
}

impl Prospect {
    fn new(source: &str) -> Self {
        // The automaton knows only ASCII's word boundaries.
        let source = source.split("\\\\").map(|part| part.replace("\\b", "(?-u:\\b)"));
        let source = source.collect::<Vec<_>>().join("\\\\");
        Self { source, automaton: None, beyond: BTreeMap::new() }
    }

    /// `Some` only if no hidden text could make a match. Running out of room proves nothing.
    fn rules_out(&mut self, text: &str, gaps: &Gaps) -> Option<()> {
        if self.automaton.is_none() {
            // Clearing the cache would change what the remembered states mean.
            let config =
                DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0));
            let dfa =
                DFA::builder().configure(config).syntax(any_case()).build(&self.source).ok()?;
            let cache = dfa.create_cache();
            self.automaton = Some((dfa, cache));
        }
        let (dfa, cache) = self.automaton.as_mut()?;
        let mut states = States::from([dfa.start_state_forward(cache, &Input::new(text)).ok()?]);
        let mut read = 0;
        for (span, alphabet) in gaps {
            let mut next = States::new();
            for state in states {
                let state = after(dfa, cache, state, slice(text, read..span.start).as_bytes())?;
                let known = self.beyond.entry((state, *alphabet));
                next.extend(known.or_insert_with(|| guess(dfa, cache, state, *alphabet)).as_ref()?);
            }
            states = next;
            read = span.end;
        }
        states.into_iter().try_for_each(|state| {
            let state = after(dfa, cache, state, slice(text, read..).as_bytes())?;
            (!dfa.next_eoi_state(cache, state).ok()?.is_match()).then_some(())
        })
    }
}

/// The state after some bytes, unless they complete a match.
fn after(dfa: &DFA, cache: &mut Cache, state: LazyStateID, bytes: &[u8]) -> Option<LazyStateID> {
    bytes.iter().try_fold(state, |state, &byte| {
        dfa.next_state(cache, state, byte).ok().filter(|next| !next.is_match() && !next.is_quit())
    })
}

/// Every state after one or more bytes of an alphabet, unless they can complete a match.
fn guess(dfa: &DFA, cache: &mut Cache, from: LazyStateID, alphabet: Alphabet) -> Option<States> {
    let mut reached = States::new();
    let mut open = vec![from];
    while let Some(state) = open.pop() {
        for byte in (0..=u8::MAX).filter(|&byte| alphabet.allows(byte) && byte != STAND_IN_LEAD) {
            let next = after(dfa, cache, state, &[byte])?;
            open.extend(reached.insert(next).then_some(next));
        }
        if reached.len() > MAX_STATES {
            return None;
        }
    }
    Some(reached)
}
