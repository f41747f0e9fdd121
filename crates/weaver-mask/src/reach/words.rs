//! Telling the words in a value from random letters.

use crate::{bytes::Bytes, scan};

#[rustfmt::skip]
const ACRONYMS: &[&str] = &[
    "aes", "aws", "csrf", "css", "csv", "ctx", "dns", "ftp", "gcp", "grpc", "hmac", "html", "http", "https", "jdbc", "jwt",
    "kms", "ldap", "mysql", "oauth", "pkcs", "rpc", "sdk", "smtp", "sql", "ssh", "ssl", "tcp", "tls", "utf", "uuid", "xml",
];

/// Words that name parts of systems, and that people hardly build a password from.
#[rustfmt::skip]
const TECHNICAL: &[&str] = &[
    "access", "account", "api", "app", "auth", "backend", "backup", "base", "bucket", "cache", "cert", "client", "cluster",
    "config", "content", "control", "credentials", "data", "database", "dev", "frontend", "gateway", "here", "ingress",
    "internal", "java", "key", "linux", "master", "node", "office", "policy", "postgre", "prod", "production", "proxy",
    "python", "queue", "release", "rsa", "secret", "server", "service", "sha", "staging", "system", "test", "token", "ubuntu",
    "version", "windows", "worker", "your",
];

/// Whether any word of `text` is a technical term.
pub(super) fn has_technical_word(text: &[u8]) -> bool {
    humps(text).any(|hump| hump.is_any(TECHNICAL) || hump.is_any(ACRONYMS))
}

/// The runs of `OAuth2Client`: `O`, `Auth`, `2` and `Client`.
pub(super) fn humps(text: &[u8]) -> impl Iterator<Item = &[u8]> {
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
pub(super) fn word_letters(text: &[u8]) -> usize {
    humps(text).filter(|hump| is_word(hump)).map(<[u8]>::len).sum()
}

fn is_word(hump: &[u8]) -> bool {
    let has_vowel = hump.iter().any(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()));
    (has_vowel && scan::is_word(hump)) || hump.is_any(ACRONYMS)
}
