//! Values in older stores still restore. `stored.jsonl` is what commit d102a3b wrote.

use std::collections::HashMap;

use weaver_mask::{Hidden, Known, Placeholder, Rules, restore_exact};

use crate::support::*;

/// Each original text, and how it was masked and stored.
fn records() -> impl Iterator<Item = (String, Masked)> {
    include_str!("stored.jsonl").lines().map(|line| {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| record[key].as_str().unwrap().to_owned();
        let mut hidden = HashMap::new();
        for (placeholder, digits) in record["stored"].as_object().unwrap() {
            let placeholder: Placeholder = placeholder.parse().unwrap();
            let digits = digits.as_str().unwrap();
            let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
            let bytes: Vec<_> = (0..digits.len()).step_by(2).map(byte).collect();
            hidden.insert(placeholder, Hidden::from_bytes(placeholder, &bytes).unwrap());
        }
        (text("text"), Masked { text: text("masked"), hidden })
    })
}

#[test]
fn an_older_copy_gives_its_original_text() {
    for (text, old) in records() {
        assert_eq!(restore_exact(&old.text, |wanted| old.hidden.get(&wanted)).unwrap(), text);
        // When a model writes it, an `@` and a host after an address move the address.
        if !text.ends_with("@bastion") {
            for file in [None, Some(".env"), Some("a.yaml"), Some("a.sh")] {
                assert_eq!(old.restore_into(&old.text, file).unwrap(), text);
            }
        }
    }
}

#[test]
fn reading_a_text_again_makes_no_placeholder_ambiguous() {
    let stored: HashMap<_, _> = records().flat_map(|(_, old)| old.hidden).collect();
    let mut shared = 0;
    for (text, _) in records() {
        for file in ["", ".env", "a.yaml", "a.sh"] {
            for (placeholder, new) in
                mask_with(&text, &Rules::default(), &Known::default(), file).hidden
            {
                assert!(
                    stored.get(&placeholder).is_none_or(|old| *old == new),
                    "{text} in {file} gave {placeholder}"
                );
                shared += usize::from(stored.contains_key(&placeholder));
            }
        }
    }
    assert!(shared > 0);
}
