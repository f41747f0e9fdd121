//! Tokens that their own shape gives away.

use std::{ops::Range, sync::LazyLock};

use super::{
    Page, Span,
    looks::{is_gibberish, is_wordy},
    number::has_shape,
    trigger::{LONG_RUN, Lexicon, is_base64},
    vendors::{Alphabet, FORMATS, Format},
};
use crate::{
    Kind,
    bytes::{Bytes, is_alphanumeric},
};

static PREFIXES: LazyLock<Lexicon<&'static Format>> =
    LazyLock::new(|| Lexicon::new(FORMATS.iter().map(|format| (format.prefixes, format))));

fn is_url_safe(byte: u8) -> bool {
    Alphabet::UrlSafe.holds(byte)
}

/// Tells a token from `sk-learn-compatible-estimator` and from `ghp_xxxxxxxx`.
fn is_generated(prefix: &str, body: &[u8]) -> bool {
    let sample = body.part(0..128);
    let is_filler = sample.iter().filter(|&&byte| byte == sample.before(sample.len())).count() * 4
        > sample.len() * 3;
    let is_word = |part: &[u8]| {
        let letters = part.part(0..part.run_back(part.len(), 4, |byte| byte.is_ascii_digit()));
        part.len() < 16
            && !(part.len() == sample.len() && is_gibberish(part))
            && (letters.tail(1).iter().all(u8::is_ascii_lowercase)
                || letters.iter().all(u8::is_ascii_uppercase))
    };
    // Random letters can read like words, but a name seldom has so many capitals or such a prefix.
    let count = |wanted: fn(&u8) -> bool| sample.iter().filter(|byte| wanted(byte)).count();
    let may_be_name = (prefix.len() < 5 || prefix == "secret_" || prefix.ends_with('/'))
        && count(u8::is_ascii_uppercase) * 2 < count(u8::is_ascii_lowercase);
    let is_name = sample.split(|byte| b"-_./".contains(byte)).all(is_word)
        || (may_be_name && is_wordy(sample) && !is_gibberish(sample));
    !is_filler && !is_name
}

impl Page<'_, '_> {
    pub(super) fn vendor_token(&mut self, start: usize) {
        let bytes = self.bytes;
        // No token is this short, and most words are.
        if !self.starts_word(start) || bytes.at(start + 13) <= b' ' {
            return;
        }
        for (prefix, format) in PREFIXES.starting(bytes.tail(start)) {
            if !bytes.tail(start).starts_with(prefix.as_bytes()) {
                continue;
            }
            let body = start + prefix.len();
            match prefix {
                "eyJ" | "eyA" | "ewo" => return self.web_token(start),
                "pat" if bytes.at(body + 14) != b'.' => continue,
                "Private-Lines:" => return self.putty_key(body),
                _ => {}
            }
            let run =
                bytes.run_within(body, format.longest + 1, |byte| format.alphabet.holds(byte));
            let end = bytes.run_back(run, run - body, |byte| byte == b'.');
            // A short prefix turns up by chance inside long encoded data.
            let is_embedded = format.shortest == format.longest
                && (b"+/".contains(&bytes.at(end)) && b"+/".contains(&bytes.before(start)))
                || (prefix.bytes().all(is_alphanumeric)
                    && b"+/-_".contains(&bytes.before(start))
                    && start >= 24
                    && bytes.run_back(start, 24, is_base64) == start - 24
                    && is_gibberish(bytes.part(start - 24..start)));
            let fits = (format.shortest..=format.longest).contains(&(end - body))
                && !is_alphanumeric(bytes.at(end));
            if fits && !is_embedded && is_generated(prefix, bytes.part(body..end)) {
                // The address of a webhook stays readable.
                self.mask(
                    if prefix.ends_with('/') && prefix.len() > 8 { body } else { start }..end,
                    Kind::Secret,
                );
                (self.done.token, self.done.run) = (end, end);
                if format.alphabet == Alphabet::Capitals {
                    self.aws_secret_near(start..end);
                }
                return;
            }
            if run - body > 256 {
                self.done.token = run;
            }
        }
    }

    /// A JWT or JWE: three or five parts, of which the first is JSON.
    fn web_token(&mut self, start: usize) {
        let bytes = self.bytes;
        let (mut end, mut parts) = (bytes.run(start, is_url_safe), 1);
        let header = end - start;
        loop {
            end = bytes.run_within(end, 2, |byte| byte == b'=');
            let next = bytes.run_within(end, 2, |byte| byte == b'.');
            let part = bytes.run(next, is_url_safe);
            if next == end || part == next || parts >= 5 {
                break;
            }
            (parts, end) = (parts + next - end, part);
        }
        self.done.token = end;
        if header >= 14
            && end - start >= 36
            && (parts >= 3 || (parts == 2 && bytes.at(start + header + 1) == b'e'))
        {
            self.done.run = end;
            self.mask(start..end, Kind::Secret);
        }
    }

    /// An AWS secret key has no prefix, but stands near its key id.
    fn aws_secret_near(&mut self, id: Range<usize>) {
        let in_key = |byte: u8| is_alphanumeric(byte) || byte == b'+' || byte == b'/';
        let mut at = id.start.saturating_sub(120);
        while at < id.end + 120 {
            let end = self.bytes.run_within(at, 64, in_key);
            let word = self.bytes.part(at..end);
            if word.len() == 40
                && !in_key(self.bytes.before(at))
                && is_gibberish(word)
                && word.iter().any(u8::is_ascii_uppercase)
                && word.iter().any(u8::is_ascii_lowercase)
            {
                self.scanner.push(Span::contextual(at..end, Kind::Secret));
            }
            at = end + 1;
        }
    }

    /// Looks at a long run of base64 characters, for tokens without a prefix and for encoded text.
    pub(super) fn long_run(&mut self, start: usize) {
        let bytes = self.bytes;
        let end = bytes.run(start, is_base64);
        self.done.run = end;
        // The sign of a diff or a path may stand before the token.
        let unsigned = bytes.run_within(start, 2, |byte| b"+-".contains(&byte));
        let last_word = bytes.run_back(end, 64.min(end - start), is_url_safe);
        let later =
            [unsigned, last_word].into_iter().filter(|&at| at > start && end - at >= LONG_RUN);
        if let Some(token) =
            [start].into_iter().chain(later).find_map(|at| self.unprefixed(at..end))
        {
            self.done.run = token.end;
            return self.mask(token, Kind::Secret);
        }
        self.hexadecimal_text(start..end);
        self.encoded_text(start..end);
        self.bare_key(start..end);
    }

    fn unprefixed(&self, run: Range<usize>) -> Option<Range<usize>> {
        let bytes = self.bytes;
        let (word, lead) = (bytes.part(run.clone()), bytes.part(0..run.start));
        let is_hex = |part: &[u8]| part.iter().all(u8::is_ascii_hexdigit);
        let back = |skipped: usize, accept: fn(u8) -> bool| {
            bytes.run_back(run.start - skipped, 16, accept)
        };
        match word {
            // Telegram: the bot's id, a colon and the key.
            _ if lead.ends_with(b":")
                && (34..=36).contains(&word.len())
                && (9..=12).contains(&(run.start - back(1, |byte| byte.is_ascii_digit())))
                && !word.iter().all(|&byte| Alphabet::HexDashed.holds(byte)) =>
            {
                Some(back(1, |byte| byte.is_ascii_digit())..run.end)
            }
            // 1Password's Secret Key.
            [b'A', b'3', b'-', key @ ..]
                if has_shape(key, "XXXXXX-XXXXXXXXXXX-XXXXX-XXXXX-XXXXX")
                    || has_shape(key, "XXXXXX-XXXXXX-XXXXX-XXXXX-XXXXX-XXXXX") =>
            {
                Some(run)
            }
            // X: zeros in base64, and a percent-encoded `=` between two parts.
            _ if word.starts_with(&[b'A'; 21]) && bytes.at(run.end) == b'%' => {
                let end =
                    bytes.run_within(run.start, 160, |byte| is_alphanumeric(byte) || byte == b'%');
                let token = bytes.part(run.start..end);
                ((100..160).contains(&token.len()) && token.windows(3).any(|code| code == b"%3D"))
                    .then_some(run.start..end)
            }
            // Twilio.
            [b'S', b'K', key @ ..] if key.len() == 32 && is_hex(key) => Some(run),
            // Mailchimp: the key and its data centre.
            _ if matches!(
                word.tail(32),
                [b'-', b'u', b's', b'0'..=b'9'] | [b'-', b'u', b's', _, b'0'..=b'9']
            ) && is_hex(word.part(0..32)) =>
            {
                Some(run)
            }
            // Discord: the bot's id, a time and a signature.
            [b'M' | b'N' | b'O', ..]
                if (23..=28).contains(&word.len())
                    && bytes.at(run.end) == b'.'
                    && bytes.at(run.end + 7) == b'.' =>
            {
                let end = bytes.run_within(run.end + 8, 64, is_url_safe);
                (end >= run.end + 35 && is_generated("", bytes.part(run.start..end)))
                    .then_some(run.start..end)
            }
            // Terraform Cloud.
            _ if lead.ends_with(b".atlasv1.") => Some(back(9, is_alphanumeric)..run.end),
            // Azure's keys carry a fixed signature.
            _ if word.tail(52).starts_with(b"JQQJ9") && word.len() <= 88 => Some(run),
            _ if word.len() == 86 && word.part(76..80).is_any(&["+ASt", "ACDb", "+ABa"]) => {
                Some(run.start..bytes.run_within(run.end, 2, |byte| byte == b'='))
            }
            _ => None,
        }
    }

    /// A Microsoft Entra client secret has `7Q~` or `8Q~` after its third character.
    pub(super) fn entra_secret(&mut self, tilde: usize) {
        let in_secret = |byte| is_url_safe(byte) || byte == b'~' || byte == b'.';
        let (start, end) =
            (self.bytes.run_back(tilde, 6, in_secret), self.bytes.run_within(tilde, 36, in_secret));
        let start = start + usize::from(tilde - start == 6 && self.bytes.at(start) == b'-');
        if matches!(self.bytes.part(start..tilde), [_, _, _, b'7' | b'8', b'Q'])
            && end - start >= 37
        {
            self.mask(start..end.min(start + 40), Kind::Secret);
        }
    }
}
