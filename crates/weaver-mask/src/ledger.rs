//! Giving each value of one result a placeholder that no other value has.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    hash::{BuildHasherDefault, Hasher},
};

use crate::{
    Hidden, Kind, MaskKey, Placeholder, ScanError,
    hidden::Form,
    key::{FIRST_HASHED_TAG, Seen, identity},
};

/// A placeholder's kind and first ten digits. As a map's key it is its own hash, since nobody
/// without the key can choose one.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
struct Stem([u8; 8]);

impl Stem {
    fn of(placeholder: Placeholder) -> Self {
        let [a, b, c, d, e, _] = placeholder.id();
        Self([a, b, c, d, placeholder.kind() as u8, 0, 0, e])
    }
}

impl std::hash::Hash for Stem {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

impl Hasher for Stem {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().unwrap_or_default();
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

type ByStem<T> = HashMap<Stem, T, BuildHasherDefault<Stem>>;

/// The placeholders given out so far. Only spellings of one value share their first ten digits.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// Where the first spelling under each stem is in the list of hidden values.
    first: ByStem<u32>,
    /// The last bytes in use under each stem that has several spellings.
    taken: ByStem<BTreeSet<u8>>,
    /// The later spellings, each under the placeholder that it would have had by itself.
    later: HashMap<Hidden, Placeholder>,
}

impl Ledger {
    pub(crate) fn reserve(&mut self, values: usize) {
        self.first.reserve(values);
    }

    /// Looks several placeholders up at once, so that entering each does not wait for memory.
    pub(crate) fn warm<'p>(&self, placeholders: impl Iterator<Item = &'p Placeholder>) {
        std::hint::black_box(
            placeholders.filter(|it| self.first.contains_key(&Stem::of(**it))).count(),
        );
    }

    /// Gives `value` the placeholder of its usual form, unless its stem belongs to another spelling.
    #[inline]
    pub(crate) fn enter_usual(
        &mut self,
        hidden: &mut Vec<Hidden>,
        usual: Placeholder,
        value: &str,
    ) -> Option<Placeholder> {
        match self.first.entry(Stem::of(usual)) {
            Entry::Occupied(entry) => {
                let first = hidden.get(*entry.get() as usize)?;
                (first.value() == value && first.form == Form::Usual).then_some(first.placeholder)
            }
            Entry::Vacant(entry) => {
                entry.insert(hidden.len().try_into().ok()?);
                hidden.push(Hidden { placeholder: usual, value: value.into(), form: Form::Usual });
                Some(usual)
            }
        }
    }

    /// The placeholder of `value` in this form. A new one is added to `hidden`.
    pub(crate) fn enter(
        &mut self,
        key: &MaskKey,
        hidden: &mut Vec<Hidden>,
        (kind, value): (Kind, &str),
        form: Form,
        seen: Option<Seen<'_>>,
    ) -> Result<Placeholder, ScanError> {
        let identity = identity(kind, value);
        let tag = |form: &Form| key.tag(value, &identity, form, seen);
        for plain in key.candidates(kind, value, &identity) {
            let stem = Stem::of(plain);
            let first = match self.first.entry(stem) {
                Entry::Occupied(entry) => hidden.get(*entry.get() as usize),
                Entry::Vacant(entry) => {
                    let wanted = plain.respelled(tag(&form));
                    entry.insert(hidden.len().try_into().or(Err(ScanError::TooComplex))?);
                    hidden.push(Hidden { placeholder: wanted, value: value.into(), form });
                    return Ok(wanted);
                }
            };
            let first = first.ok_or(ScanError::Collision)?;
            if first.value() == value && first.form == form {
                return Ok(first.placeholder);
            }
            if self::identity(kind, first.value()) != identity {
                continue;
            }
            let tag = tag(&form);
            let spelling = Hidden {
                placeholder: plain.respelled(tag),
                value: value.into(),
                form: form.clone(),
            };
            if let Some(&placeholder) = self.later.get(&spelling) {
                return Ok(placeholder);
            }
            let last_byte = first.placeholder.last_byte();
            let taken = self.taken.entry(stem).or_insert_with(|| BTreeSet::from([last_byte]));
            if let Some(placeholder) = take_free(taken, plain, tag) {
                hidden.push(Hidden { placeholder, ..spelling.clone() });
                self.later.insert(spelling, placeholder);
                return Ok(placeholder);
            }
        }
        Err(ScanError::Collision)
    }
}

/// Takes `plain` under `tag`, or under another hashed tag if that one is in use.
fn take_free(taken: &mut BTreeSet<u8>, plain: Placeholder, tag: u8) -> Option<Placeholder> {
    let has_room = taken.len() <= usize::from(u8::MAX - FIRST_HASHED_TAG);
    let steps = 1..=if has_room { u8::MAX } else { 0 };
    let others = steps.map(|step| tag.wrapping_add(step)).filter(|&tag| tag >= FIRST_HASHED_TAG);
    let mut placeholders = [tag].into_iter().chain(others).map(|tag| plain.respelled(tag));
    placeholders.find(|placeholder| taken.insert(placeholder.last_byte()))
}
