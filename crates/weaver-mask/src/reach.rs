//! How far from where it was found a value may be matched.
//!
//! A missed secret costs one leak, but a false one that is matched everywhere garbles every later
//! result. So a value reaches only as far as it is unlikely to stand in a text by chance.

use crate::{Class, Kind, bytes::Bytes};

/// How much of a long value is judged.
const SAMPLE: usize = 512;
const SYMBOLS: &[u8] = b"!@#$%^&*+=?~";
/// The stems of the passwords that examples and tests use.
#[rustfmt::skip]
const STOCK: &[&str] = &[
    "abc", "abcd", "admin", "asdf", "bar", "changeit", "changeme", "default", "demo", "dummy", "example", "fake", "foo",
    "foobar", "guest", "hello", "hunter", "key", "letmein", "mypassword", "mysecret", "pass", "passwd", "password",
    "qwerty", "root", "sample", "secret", "supersecret", "test", "testing", "testpass", "testpassword", "token",
    "topsecret", "user", "welcome",
];
/// For each letter, those that often follow it in English.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklortuy", "adeilmorsuy", "abcdefgilmnpqrstvwxy", "aefilortuy",
    "aeghilnorsu", "aeiortuy", "abcdefglmnoprstvxz", "aeosu", "aeis", "adeilostuy", "abeimopsu", "acdefgiknostuvy",
    "abcdfgiklmnoprstuvwx", "aehiloprstu", "u", "acdegikmnorstuvy", "acehikloprstuwy", "acehilorstuy",
    "abcdegilmnprst", "aeio", "aehinors", "aceipt", "elmnops", "aeio",
];
#[rustfmt::skip]
const ACRONYMS: &[&str] = &[
    "aes", "aws", "csrf", "css", "csv", "ctx", "dns", "ftp", "gcp", "grpc", "hmac", "html", "http", "https", "jdbc", "jwt",
    "kms", "ldap", "mysql", "oauth", "pkcs", "rpc", "sdk", "smtp", "sql", "ssh", "ssl", "tcp", "tls", "utf", "uuid", "xml",
];

/// The widest that a value's own looks allow. Where it came from may narrow that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    /// Ordinary text, such as `root` or `us-east-1`. It is matched only in its own resource, and
    /// there only in the same column or beside the same word.
    Place,
    /// Such as `sunshine99` or a phone number. It is matched anywhere in its own resource.
    Resource,
    /// Such as `Summer2024`, a passphrase or a UUID, which may be ordinary text to somebody else.
    Principal,
    /// A random string, or a password such as `Summer2024!`.
    Everyone,
}

impl Reach {
    /// Judges `value`, which was masked as `kind`.
    pub fn of(kind: Kind, value: &str) -> Self {
        let sample = value.as_bytes().part(0..SAMPLE);
        match kind.class() {
            Class::Secret => Self::of_secret(sample),
            Class::Personal if is_particular(kind, sample) => Self::Resource,
            Class::Personal | Class::Harmless => Self::Place,
        }
    }

    fn of_secret(value: &[u8]) -> Self {
        if value.len() < 7 || is_stock(value) || is_host(value) {
            Self::Place
        } else if is_shared_id(value) {
            Self::Principal
        } else if is_random(value) || is_chosen(value) {
            Self::Everyone
        } else if is_passphrase(value) {
            Self::Principal
        } else {
            Self::of_plain(value)
        }
    }

    /// Judges a value that has neither a random part nor a password's symbols.
    fn of_plain(value: &[u8]) -> Self {
        let (stem, digits) = value.split_at(value.run(0, |byte| byte.is_ascii_alphabetic()));
        let is_numbered = digits.len() >= 2 && digits.iter().all(u8::is_ascii_digit);
        let is_one_word = humps(stem).count() == 1;
        match stem {
            [] if is_numbered && digits.len() >= 16 => Self::Principal,
            [] if is_numbered => Self::Resource,
            [b'A'..=b'Z', b'a'..=b'z', _, _, ..] if is_numbered && value.len() >= 9 => {
                Self::Principal
            }
            [_, _, _, _, ..] if is_numbered && is_one_word => Self::Resource,
            _ if digits.is_empty() && is_one_word && stem.len() >= 16 => Self::Resource,
            _ => Self::Place,
        }
    }
}

/// Whether personal data would hardly stand in its own file with another meaning.
fn is_particular(kind: Kind, value: &[u8]) -> bool {
    match kind {
        Kind::BirthDate => false,
        Kind::Name | Kind::Address => value.len() >= 7 && value.contains(&b' '),
        _ => value.len() >= 7,
    }
}

/// `password123`, `P@ssw0rd!`, `0123456789abcdef` and documentation's `…EXAMPLE` keys.
fn is_stock(value: &[u8]) -> bool {
    let end = value.run_back(value.len(), SAMPLE, |byte| !byte.is_ascii_alphabetic());
    let (stem, ending) = value.split_at(end);
    let letters = stem.iter().filter_map(|&byte| match byte {
        b'@' | b'4' => Some(b'a'),
        b'3' => Some(b'e'),
        b'0' => Some(b'o'),
        b'$' | b'5' => Some(b's'),
        b'-' | b'_' => None,
        _ => Some(byte),
    });
    let digits: Vec<u8> = ending.iter().copied().filter(u8::is_ascii_digit).collect();
    let is_counting = digits.len() < 2 || b"1234567890".starts_with(&digits);
    (is_counting && letters.collect::<Vec<_>>().is_any(STOCK))
        || (value.len() <= 64 && value.windows(7).any(|window| window.is_any(&["example"])))
        || is_patterned(value)
}

/// Whether most characters repeat or count on from one of the two before them.
fn is_patterned(value: &[u8]) -> bool {
    let symbols: Vec<u8> = value.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
    let follows = |next: u8, earlier: u8| next.wrapping_sub(earlier) <= 1;
    let steps = symbols.array_windows().filter(|[a, b, c]| follows(*c, *b) || follows(*c, *a));
    symbols.len() >= 6 && (steps.count() + 1) * 10 >= symbols.len() * 7
}

/// `db1.c9akciq32xyz.example.net:5432`, however random its labels are.
fn is_host(value: &[u8]) -> bool {
    let name = value.split(|&byte| byte == b':').next().unwrap_or(value);
    let mut labels = name.rsplit(|&byte| byte == b'.');
    let top = labels.next().unwrap_or(name);
    value.tail(name.len() + 1).iter().all(u8::is_ascii_digit)
        && labels.next().is_some()
        && (2..=11).contains(&top.len())
        && top.iter().all(u8::is_ascii_lowercase)
        && name.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

/// A UUID or a commit's hash, which name things far more often than they guard them.
fn is_shared_id(value: &[u8]) -> bool {
    let groups = || value.split(|&byte| byte == b'-');
    groups().all(|group| group.iter().all(u8::is_ascii_hexdigit))
        && (groups().map(<[u8]>::len).eq([8, 4, 4, 4, 12]) || groups().map(<[u8]>::len).eq([40]))
}

/// Whether a machine made the value or a long part of it.
fn is_random(value: &[u8]) -> bool {
    let parts = || value.split(|byte| !byte.is_ascii_alphanumeric());
    // A URL or a path is ordinary unless it carries a whole key.
    let is_location = value.starts_with(b"/") || value.windows(3).any(|mark| mark == b"://");
    let shortest = if is_location { 16 } else { 8 };
    let is_grouped = !is_location && !value.contains(&b':') && value.len() >= 12;
    parts().any(|part| part.len() >= shortest && is_scrambled(part))
        || (is_grouped && is_scrambled_in_groups(value))
}

/// `7KQ2-M9XD-4TBW-C8HN`, or a key that its own dashes and underscores happen to cut short.
fn is_scrambled_in_groups(value: &[u8]) -> bool {
    let groups = || value.split(|byte| !byte.is_ascii_alphanumeric());
    let mixed = groups().filter(|group| humps(group).count() >= 3).map(<[u8]>::len);
    mixed.sum::<usize>() * 2 >= value.len() && word_letters(value) * 3 < value.len()
}

/// Judges one run of letters and digits.
fn is_scrambled(run: &[u8]) -> bool {
    let count = humps(run).count();
    let letters = run.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
    let is_hex = run.len() >= 12 && count >= 2 && run.iter().all(u8::is_ascii_hexdigit);
    let is_mixed = letters >= 12 || (letters >= 3 && count >= 3);
    is_hex || (is_mixed && word_letters(run) * 2 <= run.len())
}

/// A password as people choose one to pass a site's rules: with a symbol, and a digit or both cases.
fn is_chosen(value: &[u8]) -> bool {
    let has = |wanted: fn(&u8) -> bool| value.iter().any(wanted);
    let is_code =
        value.iter().any(|byte| byte.is_ascii_whitespace() || b"(){}<>[]\"'".contains(byte))
            || value.windows(3).any(|mark| mark == b"://");
    // `$userName`, `*HttpClient`, `String?` and `retries=3` have their symbols where code does.
    let is_name =
        |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(byte));
    let is_marked_name = (b"$@*&".contains(&value.at(0)) && is_name(value.tail(1)))
        || (b"*?".contains(&value.before(value.len())) && is_name(value.part(0..value.len() - 1)));
    let has_symbol = has(|byte| *byte != b'=' && SYMBOLS.contains(byte));
    let is_address = value.split(|&byte| byte == b'@').nth(1).is_some_and(is_host);
    let is_varied =
        has(u8::is_ascii_digit) || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase));
    let is_ordinary = is_code || is_marked_name || is_address;
    value.len() >= 8 && has(u8::is_ascii_alphabetic) && has_symbol && is_varied && !is_ordinary
}

/// `Blue-Falcon-77`, or four words and more as generators string them together.
fn is_passphrase(value: &[u8]) -> bool {
    let parts = || value.split(|byte| b"- ".contains(byte));
    let words = || parts().map(|part| part.part(0..part.run(0, |byte| byte.is_ascii_alphabetic())));
    let is_plain = parts().zip(words()).all(|(part, word)| {
        part.tail(word.len()).iter().all(u8::is_ascii_digit)
            && (word.is_empty() || word.len() >= 3)
            && word.tail(1).iter().all(u8::is_ascii_lowercase)
    });
    let count = words().filter(|word| !word.is_empty()).count();
    let is_dressed = words().all(|word| !word.at(0).is_ascii_lowercase())
        && value.iter().any(u8::is_ascii_digit);
    is_plain && (count >= 4 || (count >= 2 && is_dressed))
}

/// The runs of `OAuth2Client`: `O`, `Auth`, `2` and `Client`.
fn humps(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    std::iter::from_fn(move || {
        start = text.run(start, |byte| !byte.is_ascii_alphanumeric());
        let capitals = text.run(start, |byte| byte.is_ascii_uppercase());
        let end = match (capitals - start, text.at(capitals).is_ascii_lowercase()) {
            (0, false) => text.run(start, |byte| byte.is_ascii_digit()),
            (0 | 1, true) => text.run(capitals, |byte| byte.is_ascii_lowercase()),
            (_, true) => capitals - 1,
            (_, false) => capitals,
        };
        Some(text.part(std::mem::replace(&mut start, end)..end)).filter(|hump| !hump.is_empty())
    })
}

/// How many letters stand in runs that could be words.
fn word_letters(text: &[u8]) -> usize {
    humps(text).filter(|hump| is_word(hump)).map(<[u8]>::len).sum()
}

fn is_word(hump: &[u8]) -> bool {
    let is_usual = |[first, second]: &&[u8; 2]| {
        let followers = FOLLOWERS.get(usize::from(first.to_ascii_lowercase().wrapping_sub(b'a')));
        followers.is_some_and(|letters| letters.as_bytes().contains(&second.to_ascii_lowercase()))
    };
    let rare_pairs = hump.array_windows().filter(|pair| !is_usual(pair)).count();
    let has_vowel = hump.iter().any(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()));
    // Words that run together, as in `hostname`, meet in a rare pair.
    (hump.len() >= 3 && has_vowel && rare_pairs <= hump.len() / 7) || hump.is_any(ACRONYMS)
}
