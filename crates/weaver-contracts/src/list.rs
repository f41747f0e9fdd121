use std::{borrow::Cow, ops::Deref};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Invalid, SelectableItem};

/// The most items that a card holds (I-03).
pub const MAX_CARD_ITEMS: usize = 20;

/// The items of a card.
pub type Items = NonEmpty<SelectableItem, MAX_CARD_ITEMS>;

/// A list of 1 to `MAX` elements.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<T>")]
pub struct NonEmpty<T, const MAX: usize = { usize::MAX }>(Vec<T>);

impl<T, const MAX: usize> NonEmpty<T, MAX> {
    /// Checks the length.
    pub fn new(elements: Vec<T>) -> Result<Self, Invalid> {
        match elements.len() {
            0 => Err(Invalid("must hold at least one element".into())),
            length if length > MAX => {
                Err(Invalid(format!("holds {length} elements; the most is {MAX}")))
            }
            _ => Ok(Self(elements)),
        }
    }

    /// A list of one.
    pub fn one(element: T) -> Self {
        Self(vec![element])
    }
}

impl<T, const MAX: usize> TryFrom<Vec<T>> for NonEmpty<T, MAX> {
    type Error = Invalid;

    fn try_from(elements: Vec<T>) -> Result<Self, Invalid> {
        Self::new(elements)
    }
}

impl<T, const MAX: usize> Deref for NonEmpty<T, MAX> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: JsonSchema, const MAX: usize> JsonSchema for NonEmpty<T, MAX> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("NonEmpty_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let items = generator.subschema_for::<T>();
        let mut schema = json_schema!({"type": "array", "items": items, "minItems": 1});
        if MAX < usize::MAX {
            schema.insert("maxItems".into(), MAX.into());
        }
        schema
    }
}
