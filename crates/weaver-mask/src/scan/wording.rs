//! Telling what a form, a message or a manual says about a password from the password itself.

use super::{
    looks::{looks_random, looks_secret},
    name::words,
    value::Written,
};
use crate::bytes::Bytes;

#[rustfmt::skip]
const SENTENCE_WORDS: &[&str] = &[
    "the", "a", "an", "to", "of", "for", "is", "are", "was", "be", "must", "not", "if", "or", "and", "in", "with", "your", "you", "that",
    "this", "should", "can", "cannot", "will", "has", "when", "used", "please", "enter", "required", "optional", "invalid", "password",
    "from", "by", "as", "it", "no", "see", "use", "key", "token", "error", "failed", "denied", "string", "str",
];

/// How an entry of a changelog begins, after the name of the part that it is about.
#[rustfmt::skip]
const CHANGES: &[&str] = &[
    "add", "adds", "added", "fix", "fixes", "fixed", "remove", "removes", "removed", "support", "improve", "improved", "update",
    "updated", "allow", "deprecate", "deprecated", "rename", "renamed", "refactor", "bump",
];

/// How "password", "secret", "key" and "token" begin in languages that have an alphabet.
const TERMS: &str = "passw passphrase passcode passord passe kennwort wachtwoord wagwoord lösenord adgangskode kodeord \
    lykilorð salasan parool parol slaptažod hasł hesl gesl lozink zapork jelsz contraseñ contrasen contrasin senha pasahitz \
    cyfrinair pasfhoca fjalëkalim şifre sandi laluan khẩu nenosiri pasvort парол лозинк гасло κωδικ secret secrèt segre geheim \
    hemmelig hemlig salais sekret tajn titk titok rahasi секрет таємн тайн μυστικ key clave chave chiave clau clé schlüssel \
    sleutel nyckel nøkkel nøgle avai klucz klíč kľúč ključ kulcs cheie anahtar kunci ключ κλειδ token jeton токен credential";

/// Whether `value` is a label or a sentence, rather than a password or a passphrase.
pub(super) fn is_wording(value: &str, written: Written) -> bool {
    is_sentence(value, written) || is_label(value)
}

fn is_sentence(value: &str, written: Written) -> bool {
    let words = value
        .split_whitespace()
        .take(40)
        .map(|word| word.trim_matches(['.', ',', ':', '(', ')']).as_bytes());
    let count = words.clone().count();
    let is_seed_phrase = count >= 12
        && count.is_multiple_of(3)
        && words.clone().all(|word| word.len() >= 3 && word.iter().all(u8::is_ascii_lowercase));
    let is_made_up = count <= 6
        && words.clone().any(|word| looks_secret(word) && word.iter().any(u8::is_ascii_digit));
    if written == Written::Bare
        && count > 2
        && !is_seed_phrase
        && words.clone().take(1).any(|word| word.is_any(CHANGES))
    {
        return true;
    }
    if count < 2 || is_seed_phrase || is_made_up || words.clone().take(1).any(looks_random) {
        return false;
    }
    // Generated salts hold spaces among their symbols.
    if value.bytes().filter(|byte| b"!#$%&*+;=?@^|~".contains(byte)).count() > count.max(4) {
        return false;
    }
    let speaks_of_it =
        words.clone().any(|word| word.is_any(&["password", "required", "must", "invalid"]));
    let is_capitalised = value.starts_with(char::is_uppercase);
    let may_describe = written == Written::Bare || speaks_of_it || is_capitalised;
    value.ends_with(['.', ':', '?'])
        || (is_capitalised && count > 2 && value.contains(" `"))
        // Greek asks a question with a semicolon.
        || (value.ends_with(';') && !value.is_ascii())
        || (is_capitalised && (count > 6 || (count > 2 && value.ends_with('!'))))
        || (may_describe
            && words.filter(|word| word.is_any(SENTENCE_WORDS)).count() * 5 > count.max(4))
}

/// "Password", "Repeat password" and the like, in any language.
fn is_label(value: &str) -> bool {
    let text = value.trim_end_matches([':', '*', ' ']);
    // A form numbers its fields when it has several of a kind.
    let unnumbered =
        text.strip_suffix(|c: char| c.is_ascii_digit()).and_then(|text| text.strip_suffix(' '));
    let text = unnumbered.filter(|text| text.contains(' ')).unwrap_or(text);
    let is_prose = |c: char| !c.is_ascii() || c.is_ascii_alphabetic() || " -'.,()/".contains(c);
    // Other scripts end a clause with marks of their own, whatever slots the sentence has.
    let has_clauses =
        text.contains(['，', '。', '、']) && text.chars().filter(|c| !c.is_ascii()).count() > 8;
    if text.len() > 400 || !text.chars().all(is_prose) {
        return has_clauses;
    }
    // These scripts have no capitals to tell by, and few password boxes accept them.
    let is_georgian = |c| ('\u{10d0}'..='\u{10ff}').contains(&c);
    if text
        .chars()
        .any(|c| c.is_alphabetic() && c >= '\u{530}' && (!c.is_lowercase() || is_georgian(c)))
    {
        return true;
    }
    // `MySecretPassword` is a poor password, but it is no label.
    let is_run_together =
        text.is_ascii() && !text.contains([' ', '-']) && words(text.as_bytes()).count() > 1;
    if !text.starts_with(char::is_uppercase) || is_run_together {
        // A validator's message puts the name of its field in small letters.
        const NAMES: &[&str] = &[
            "mot de passe",
            "contraseña",
            "senha ",
            " senha",
            "wachtwoord",
            "lösenord",
            "hasło",
            "пароль",
        ];
        return (text.contains(' ') || !text.is_ascii())
            && NAMES.iter().any(|name| text.contains(name));
    }
    let lower = text.to_lowercase();
    let is_one_word = !text.contains([' ', '-']);
    let holds = |term: &str| match lower.find(term) {
        // Such a word is the term with an ending, or a compound in a language that makes them.
        Some(at) if is_one_word => (at == 0 && lower.len() <= term.len() + 4) || !text.is_ascii(),
        found => found.is_some(),
    };
    (!is_one_word && !text.is_ascii()) || TERMS.split_ascii_whitespace().any(holds)
}
