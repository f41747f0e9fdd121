//! Applies a keep or drop rule to every place where a result can hold the fields.

use weaver_data::FieldRule;

use crate::parts::{Block, Parts, Structured};

const UNREADABLE: &str =
    "[Weaver withheld text to which this tool's field rule cannot be applied.]";

/// Removes the fields, and gives the result as it was if that changed anything.
pub(crate) fn apply(rule: &FieldRule, parts: &mut Parts) -> Option<Box<Parts>> {
    let before = Box::new(parts.clone());
    let mut prose_may_repeat = false;
    if let Some(Structured::Own { json, repeats: false }) = &mut parts.structured {
        match rule.apply(json) {
            Ok(None) => {}
            Ok(Some(kept)) => (*json, prose_may_repeat) = (kept, true),
            Err(_) => (parts.structured, prose_may_repeat) = (None, true),
        }
    }
    let mut has_changed = prose_may_repeat;
    for block in parts.blocks.iter_mut().filter(|block| block.is_text() && block.has_body()) {
        block.body = match rule.apply(&block.body) {
            Ok(Some(kept)) => kept,
            Err(_) if prose_may_repeat || block.body.contains("\":") => UNREADABLE.into(),
            Ok(None) | Err(_) => continue,
        };
        has_changed = true;
    }
    // A repeat may sit under a wrapper key, where the rule's paths mean something else.
    if let Some(Structured::Own { json, repeats: true }) = &parts.structured {
        if let (false, Ok(Some(kept))) = (has_changed, rule.apply(json)) {
            (parts.blocks, has_changed) = (vec![Block::text(kept)], true);
        }
        parts.structured.take_if(|_| has_changed);
    }
    has_changed.then_some(before)
}
