//! Masking with the checks that every case shares, and made-up values.

use std::collections::HashMap;

use serde::de::IgnoredAny;
use weaver_mask::{
    Hidden, Known, MaskKey, Masker, Placeholder, RestoreError, Rules, placeholders, restore,
    restore_exact, restore_into,
};

pub(crate) const KEY: MaskKey = MaskKey::new([7; 32]);
pub(crate) const ALPHANUMERIC: &str =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
pub(crate) const CAPITALS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
pub(crate) const HEX: &str = "0123456789abcdef";

pub(crate) struct Masked {
    pub(crate) text: String,
    pub(crate) hidden: HashMap<Placeholder, Hidden>,
}

impl Masked {
    pub(crate) fn restore(&self, text: &str) -> Result<String, RestoreError> {
        restore(text, |wanted| self.hidden.get(&wanted)).map(Into::into)
    }

    pub(crate) fn restore_into(
        &self,
        text: &str,
        file: Option<&str>,
    ) -> Result<String, RestoreError> {
        restore_into(text, file, |wanted| self.hidden.get(&wanted)).map(Into::into)
    }

    /// The masked text with each placeholder written as `‹kind›`, which takes in an address's domain.
    pub(crate) fn outline(&self) -> String {
        let (mut outline, mut copied) = (String::new(), 0);
        for (place, found) in placeholders(&self.text) {
            let hidden = &self.hidden[&found];
            outline += &format!("{}‹{}›", &self.text[copied..place.start], found.kind());
            copied = place.end + hidden.value().len() - hidden.part_at(&self.text, &place).len();
        }
        outline + &self.text[copied..]
    }
}

pub(crate) fn mask(text: &str) -> Masked {
    mask_with(text, &Rules::default(), &Known::default(), "")
}

/// Masks `text`, and checks that it comes back byte for byte and that JSON stays JSON.
pub(crate) fn mask_with(text: &str, rules: &Rules, known: &Known, file: &str) -> Masked {
    let mut masker = Masker::new(&KEY, rules, &[known]).file_name(file);
    let masked = masker.mask_text(text).unwrap().into_owned();
    let stored = masker.finish().hidden.into_iter().map(|hidden| {
        let mut bytes = Vec::new();
        hidden.to_bytes(&mut bytes);
        (hidden.placeholder(), Hidden::from_bytes(hidden.placeholder(), &bytes).unwrap())
    });
    let hidden: HashMap<_, _> = stored.collect();
    assert_eq!(
        restore_exact(&masked, |wanted| hidden.get(&wanted)).as_deref(),
        Ok(text),
        "masked as {masked:?}"
    );
    // A text that is only a placeholder is an argument, and gets the value instead.
    if placeholders(&masked).all(|(place, _)| place.start > 0) {
        let written = restore_into(&masked, Some(file), |wanted| hidden.get(&wanted));
        assert_eq!(written.as_deref(), Ok(text), "masked as {masked:?} from {file}");
    }
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    if text.trim_start().starts_with(['{', '[', '"']) && is_json(text) {
        assert!(is_json(&masked), "{text} became {masked}");
    }
    Masked { text: masked, hidden }
}

/// Made at run time, so that no token-shaped literal is committed.
pub(crate) fn random(alphabet: &str, length: usize, seed: u64) -> String {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
        .iter()
        .map(|&byte| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()]))
        .collect()
}

pub(crate) fn private_key(label: &str) -> String {
    let lines: String = (0..4).map(|line| random(ALPHANUMERIC, 64, line) + "\n").collect();
    format!(
        "-----BEGIN {label}-----\n{lines}{}==\n-----END {label}-----",
        random(ALPHANUMERIC, 18, 9)
    )
}

pub(crate) fn json_string(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

pub(crate) fn percent_encoded(text: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(encode).collect()
}
