//! What sort of value a placeholder stands for.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// What a placeholder stands for. Where two kinds claim the same text, the earlier one wins.
/// A kind's position is part of the stored format, so new kinds go last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A password, token or key.
    Secret,
    /// A mail address.
    Email,
    /// A payment card number.
    Card,
    /// A bank account number.
    Iban,
    /// A number that a state gives to a person.
    NationalId,
    /// A phone number.
    Phone,
    /// Invisible or direction-changing characters.
    Hidden,
    /// Upstream text that merely looks like a placeholder.
    Literal,
    /// A person's name. Masked only on request.
    Name,
    /// A street address. Masked only on request.
    Address,
    /// A date of birth. Masked only on request.
    BirthDate,
    /// An IP address. Masked only on request.
    Ip,
}

/// How much care restoring a kind needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// Grants access to something.
    Secret,
    /// Identifies a person.
    Personal,
    /// May be restored anywhere without asking.
    Harmless,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 12] = [
        Self::Secret,
        Self::Email,
        Self::Card,
        Self::Iban,
        Self::NationalId,
        Self::Phone,
        Self::Hidden,
        Self::Literal,
        Self::Name,
        Self::Address,
        Self::BirthDate,
        Self::Ip,
    ];

    /// The kinds that are masked only on [request](crate::Rules::mask), in fields that name them.
    pub const OPTIONAL: [Self; 4] = [Self::Name, Self::Address, Self::BirthDate, Self::Ip];

    /// The word used in placeholders and configuration.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Email => "email",
            Self::Card => "card",
            Self::Iban => "iban",
            Self::NationalId => "national_id",
            Self::Phone => "phone",
            Self::Hidden => "hidden",
            Self::Literal => "literal",
            Self::Name => "name",
            Self::Address => "address",
            Self::BirthDate => "birth_date",
            Self::Ip => "ip",
        }
    }

    /// How much care restoring this kind needs.
    pub const fn class(self) -> Class {
        match self {
            Self::Secret => Class::Secret,
            Self::Email
            | Self::Card
            | Self::Iban
            | Self::NationalId
            | Self::Phone
            | Self::Name
            | Self::Address
            | Self::BirthDate
            | Self::Ip => Class::Personal,
            Self::Hidden | Self::Literal => Class::Harmless,
        }
    }

    pub(crate) fn named(word: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| word.eq_ignore_ascii_case(kind.as_str().as_bytes()))
    }
}

/// A word that names no [`Kind`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a kind of masked value; use one of {kinds}", kinds = Kind::ALL.map(Kind::as_str).join(", "))]
pub struct UnknownKind(String);

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(word: &str) -> Result<Self, UnknownKind> {
        Self::named(word.as_bytes()).ok_or_else(|| UnknownKind(word.to_owned()))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
