//! Vectors, and the model that makes them.

use std::{error::Error, sync::Arc};

/// Turns text into a point whose neighbours mean much the same.
pub trait Embedder: Send + Sync {
    /// Embeds one text. A query that cannot be embedded is ranked lexically.
    fn embed(&self, text: &str) -> Result<Vector, Box<dyn Error + Send + Sync>>;
}

/// A direction in a model's space, at one byte a dimension. Cheap to clone.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector {
    values: Arc<[i8]>,
    inverse_length: f32,
}

impl Vector {
    /// Rounds a model's output, which need not be normalised.
    pub fn new(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        Self::of(values.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    /// Reads what [`Vector::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::of(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    /// One byte for each dimension.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.values.iter().map(|value| value.cast_unsigned()).collect()
    }

    fn of(values: Arc<[i8]>) -> Self {
        let squares: i64 = values.iter().map(|&value| i64::from(value).pow(2)).sum();
        Self { values, inverse_length: (squares.max(1) as f32).sqrt().recip() }
    }

    /// This direction plus `share` of another.
    pub(crate) fn leaning_to(&self, other: &Self, share: f32) -> Self {
        let (own, theirs) = (self.inverse_length, other.inverse_length * share);
        let pairs = self.values.iter().zip(&*other.values);
        Self::new(
            &pairs.map(|(&a, &b)| f32::from(a) * own + f32::from(b) * theirs).collect::<Vec<_>>(),
        )
    }

    pub(crate) fn widened(&self) -> Query {
        Query {
            values: self.values.iter().map(|&value| value.into()).collect(),
            inverse_length: self.inverse_length,
        }
    }
}

/// A vector that is compared with many. At 16 bits and in fixed blocks, that takes half the time.
pub(crate) struct Query {
    values: Vec<i16>,
    inverse_length: f32,
}

impl Query {
    /// The cosine of the angle between the two.
    pub(crate) fn similarity(&self, other: &Vector) -> f32 {
        let (own, own_rest) = self.values.as_chunks::<32>();
        let (theirs, their_rest) = other.values.as_chunks::<32>();
        let blocks = own.iter().zip(theirs).map(|(own, theirs)| dot(own, theirs));
        blocks.fold(dot(own_rest, their_rest), i32::wrapping_add) as f32
            * self.inverse_length
            * other.inverse_length
    }
}

fn dot(a: &[i16], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).fold(0, i32::wrapping_add)
}
