//! Which values can stand without quotes.

use crate::bytes::Bytes;

/// Whether `value` needs no care in any file: only a URL or an SQL statement may mind it.
pub(crate) fn is_mild(value: &str) -> bool {
    let is_plain = |c: char| match c {
        '_' | '.' | '-' | '+' | '/' | '=' | '@' => true,
        _ => c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace() || c.is_control()),
    };
    value.chars().all(is_plain) && !value.starts_with('@') && !is_typed(value)
}

/// Whether a shell and a dotenv library both read `text` literally after `NAME=`.
pub(super) fn is_shell_word(text: &str) -> bool {
    text.chars().all(|c| {
        c.is_ascii_alphanumeric()
            || "_-.,:/@%+=!^*?[]".contains(c)
            || !(c.is_ascii() || c.is_whitespace())
    })
}

/// Whether YAML reads `text` literally in a plain scalar, which it may begin or be all of.
pub(super) fn fits_plain_yaml(text: &str, is_first: bool, is_whole: bool) -> bool {
    let has_indicator = match text.as_bytes() {
        [b'-' | b'?' | b':'] | [b'-' | b'?' | b':', b' ', ..] => true,
        bytes => b" ,[]{}&*!|>'\"%@`".contains(&bytes.at(0)),
    };
    let breaks_anywhere = text.contains(char::is_control)
        || text.contains(": ")
        || text.contains(" #")
        || text.starts_with('#')
        || text.ends_with([':', ' ']);
    !(breaks_anywhere || (is_first && has_indicator) || (is_whole && is_typed(text)))
}

/// Whether YAML would take `text` for something else than a string, and print it differently.
fn is_typed(text: &str) -> bool {
    let bytes = text.as_bytes();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match unsigned.as_bytes() {
        [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => bytes.at(0) == b'+',
        [b'0', b'x' | b'o' | b'b', digits @ ..] => digits.iter().all(u8::is_ascii_hexdigit),
        rest @ [b'0'..=b'9' | b'.', ..] => {
            let in_number = |byte: &u8| byte.is_ascii_digit() || b"_:.eE+-".contains(byte);
            rest.is_any(&[".inf", ".nan"])
                || (rest.iter().all(in_number)
                    && unsigned.replace(['_', ':'], "").parse::<f64>().is_ok())
        }
        _ => bytes.is_any(&[
            "true", "false", "null", "yes", "no", "on", "off", "y", "n", "~", "-", "=", "<<",
        ]),
    }
}
