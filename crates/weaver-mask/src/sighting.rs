//! Remembering what was masked in a resource, for views of it that lack the header or the name.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    ops::Range,
    sync::Arc,
};

use crate::{
    Class, Hidden, Kind, Known, Placeholder, Reach,
    place::{Cue, Place},
    placeholders,
};

/// A value that only its surroundings gave away. Printing it shows its kind alone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sighting {
    kind: Kind,
    value: Box<str>,
    /// For ordinary text, where it stood. Any other value is matched wherever it stands.
    cues: Box<[Cue]>,
    file: Option<Arc<str>>,
}

impl Sighting {
    /// Notes `value`, which is written at `range` of `text`.
    pub(crate) fn at(text: &str, range: Range<usize>, kind: Kind, value: &str) -> Self {
        let cues = match Reach::of(kind, value) {
            Reach::Place => Place::of(text, range).telling_cues().into(),
            _ => Box::default(),
        };
        Self { kind, value: value.into(), cues, file: None }
    }

    /// What restoring `text` puts into its destination, where nothing may say what the values are.
    pub fn of_restored<'h>(
        text: &str,
        lookup: impl Fn(Placeholder) -> Option<&'h Hidden>,
    ) -> impl Iterator<Item = Self> {
        placeholders(text).filter_map(move |(range, placeholder)| {
            let kind = placeholder.kind();
            // An address gives itself away wherever it stands.
            let is_needed = kind != Kind::Email && kind.class() != Class::Harmless;
            let hidden = lookup(placeholder).filter(|_| is_needed)?;
            Some(Self::at(text, range, kind, hidden.value()))
        })
    }

    /// A value whose place was not recorded. If it is ordinary text, it is matched as a whole cell.
    pub fn without_place(hidden: &Hidden) -> Self {
        let kind = hidden.placeholder().kind();
        let is_ordinary = Reach::of(kind, hidden.value()) == Reach::Place;
        let cues = is_ordinary.then_some(Cue::CELL).into_iter().collect();
        Self { kind, value: hidden.value().into(), cues, file: None }
    }

    /// Whether it is matched only where it stands as it did.
    pub(crate) fn is_ordinary(&self) -> bool {
        !self.cues.is_empty()
    }

    pub(crate) fn in_file(self, file: Option<Arc<str>>) -> Self {
        Self { file, ..self }
    }

    /// What sort of value it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The real value.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The file that it stood in, where the text shows [several](crate::sections).
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// Appends the stored form, which holds the value in the clear: encrypt it.
    pub fn to_bytes(&self, out: &mut Vec<u8>) {
        out.extend([self.kind as u8, self.cues.len() as u8]);
        out.extend(self.cues.iter().flat_map(|cue| cue.0.to_le_bytes()));
        out.extend(self.value.as_bytes());
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let ([kind, count], rest) = bytes.split_first_chunk()?;
        let (cues, value) = rest.split_at_checked(usize::from(*count) * 4)?;
        Some(Self {
            kind: *Kind::ALL.get(usize::from(*kind))?,
            value: str::from_utf8(value).ok()?.into(),
            cues: cues.as_chunks().0.iter().map(|cue| Cue(u32::from_le_bytes(*cue))).collect(),
            file: None,
        })
    }
}

impl fmt::Debug for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sighting({})", self.kind)
    }
}

/// The [`Sighting`]s of one resource, ready to be matched as whole tokens.
#[derive(Clone, Default)]
pub struct Sightings {
    pub(crate) values: Known,
    places: HashMap<Box<str>, HashSet<Cue>>,
}

impl Sightings {
    /// Adds a sighting, and says whether it was new.
    pub fn insert(&mut self, Sighting { kind, value, cues, .. }: &Sighting) -> bool {
        let count = self.values.len();
        self.values.insert_token(value, *kind);
        if cues.is_empty() {
            return self.values.len() > count;
        }
        let known = self.places.entry(value.clone()).or_default();
        let count = known.len();
        known.extend(cues);
        known.len() > count
    }

    /// Adds all that `other` holds.
    pub(crate) fn extend(&mut self, other: &Self) {
        self.values.extend(&other.values);
        for (value, cues) in &other.places {
            self.places.entry(value.clone()).or_default().extend(cues);
        }
    }

    /// Whether adding `sighting` would change nothing.
    pub fn contains(&self, Sighting { value, cues, .. }: &Sighting) -> bool {
        match self.places.get(value) {
            Some(known) => cues.iter().all(|cue| known.contains(cue)),
            None => cues.is_empty() && self.values.contains(value),
        }
    }

    /// How many values the set holds.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether the set holds nothing.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether `value`, if it is ordinary text, stands at `range` as it did when it was seen.
    /// `None` means that the set does not hold it as ordinary text.
    pub(crate) fn is_in_place(&self, text: &str, range: Range<usize>, value: &str) -> Option<bool> {
        let known = self.places.get(value)?;
        let place = Place::of(text, range);
        Some(place.is_whole_line() || place.cues().any(|cue| known.contains(&cue)))
    }
}

impl fmt::Debug for Sightings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sightings({} values)", self.values.len())
    }
}
