//! Flow versions, ordered as PEP 440 orders them.

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    epoch: u64,
    release: Vec<u64>,
    /// A bare development release, alpha, beta, candidate or final; and its number.
    stage: (u8, u64),
    post: Option<u64>,
    development: u64,
}

impl Version {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let text = text.strip_prefix('v').unwrap_or(&text).split('+').next()?;
        let (epoch, mut rest) = text.split_once('!').unwrap_or(("0", text));
        let mut release = vec![number(&mut rest)?];
        while let Some(part) = suffix(&mut rest, &["."], true) {
            release.push(part);
        }
        while release.pop_if(|part| *part == 0).is_some() {}
        let stages: [&[&str]; 3] =
            [&["alpha", "a"], &["beta", "b"], &["rc", "c", "preview", "pre"]];
        let stage = (1..)
            .zip(stages)
            .find_map(|(rank, words)| Some((rank, suffix(&mut rest, words, false)?)));
        let post = suffix(&mut rest, &["-"], true)
            .or_else(|| suffix(&mut rest, &["post", "rev", "r"], false));
        let development = suffix(&mut rest, &["dev"], false);
        let stage =
            stage.unwrap_or((if development.is_some() && post.is_none() { 0 } else { 4 }, 0));
        let development = development.unwrap_or(u64::MAX);
        rest.is_empty().then_some(Self {
            epoch: epoch.parse().ok()?,
            release,
            stage,
            post,
            development,
        })
    }
}

fn number(rest: &mut &str) -> Option<u64> {
    let (digits, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let number = digits.parse().ok()?;
    *rest = after;
    Some(number)
}

/// Takes one of `words` and its number. Unless `exact`, separators may surround the word and the
/// number may be left out.
fn suffix(rest: &mut &str, words: &[&str], exact: bool) -> Option<u64> {
    let separator = |c: char| !exact && ".-_".contains(c);
    let start = rest.strip_prefix(separator).unwrap_or(rest);
    let word_end = words.iter().find_map(|word| start.strip_prefix(word))?;
    let mut after = word_end.strip_prefix(separator).unwrap_or(word_end);
    let number = number(&mut after).or((!exact).then_some(0))?;
    *rest = after;
    Some(number)
}
