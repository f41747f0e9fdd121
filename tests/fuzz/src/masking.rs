//! Masking, alone and within the firewall.

use std::{collections::HashMap, sync::LazyLock};

use serde::de::IgnoredAny;
use serde_json::Value;
use weaver_contracts::Timestamp;
use weaver_firewall::{Naming, RawOutput, Rule, Screen};
use weaver_mask::{Kind, Known, MaskKey, Masker, Rules, restore, restore_exact, restore_into};

use crate::{BUDGET, first_line, secret};

const KEY: MaskKey = MaskKey::new([7; 32]);

static KNOWN: LazyLock<Known> = LazyLock::new(|| {
    let mut known = Known::default();
    known.insert(&secret(), Kind::Secret);
    known
});

/// The input with the known secret at each `§`, and a vendor's token, as a word, at each `¤`.
fn planted(input: &str) -> String {
    let token = format!(" ghp_{0}{0:.12} ", secret().to_lowercase());
    input.replace('§', &secret()).replace('¤', &token)
}

fn assert_clean(text: &str) {
    assert!(!text.contains(&secret()), "the known secret is in {text}");
    assert!(!text.contains(&secret().to_lowercase()), "the token is in {text}");
}

/// The first line is a file's name. Masking leaves no secret, can be undone, and keeps JSON valid.
pub(crate) fn mask(input: &str) {
    let (file, text) = first_line(input);
    let (key, rules, text) = (KEY, Rules::default(), &*planted(text));
    let mut masker = Masker::new(&key, &rules, &[&KNOWN]).file_name(file);
    // Text that is encoded too many times over is refused.
    let Ok(masked) = masker.mask_text(text) else { return };
    let found = masker.finish().hidden;
    let hidden: HashMap<_, _> = found.iter().map(|hidden| (hidden.placeholder(), hidden)).collect();
    assert_eq!(restore_exact(&masked, |it| hidden.get(&it).copied()).as_deref(), Ok(text));
    drop(restore(&format!("'{masked}\""), |it| hidden.get(&it).copied()));

    // A text that is only a placeholder is an argument, and gets the value instead.
    if !masked.starts_with("[[") {
        let written = restore_into(&masked, Some(file), |it| hidden.get(&it).copied());
        assert_eq!(written.as_deref(), Ok(text));
    }

    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    if text.trim_start().starts_with(['{', '[', '"']) && is_json(text) {
        assert!(is_json(&masked), "{masked}");
    }
    assert_clean(&masked);
}

/// Whatever a server sends as its result, no secret is in the reply or in a Handle.
pub(crate) fn result(input: &str) {
    let screen = Screen { key: &KEY, rule: &Rule::default(), known: &[&KNOWN], file_name: None };
    let Ok((masked, _)) = screen.mask(RawOutput::mcp(planted(input))) else { return };
    assert_clean(&masked.to_value().to_string());
    let naming = Naming {
        capability: "s.get".parse().unwrap(),
        frame_id: "f".parse().unwrap(),
        handle_id: "h".parse().unwrap(),
        now: Timestamp::from_unix_micros(0),
    };
    let (reply, artifacts) = masked.frame(BUDGET, naming);
    assert_clean(&Value::from(reply.into_mcp()).to_string());
    artifacts.iter().for_each(|artifact| assert_clean(&artifact.text));
}
