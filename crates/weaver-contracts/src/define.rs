//! The macros that give every contract the same wire behaviour.

/// Declares a contract from its three kinds of field: `required`, `optional` (may be absent,
/// never null) and `nullable` (may be either).
macro_rules! contract {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $(required { $($(#[$rdoc:meta])* $required:ident: $rtype:ty,)* })?
            $(optional { $($(#[$odoc:meta])* $optional:ident: $otype:ty,)* })?
            $(nullable { $($(#[$ndoc:meta])* $nullable:ident: $ntype:ty,)* })?
        }
    ) => {
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        $visibility struct $name {
            $($($(#[$rdoc])* pub $required: $rtype,)*)?
            $($(
                $(#[$odoc])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                #[serde(deserialize_with = "crate::define::present")]
                #[schemars(transform = crate::define::never_null)]
                pub $optional: Option<$otype>,
            )*)?
            $($(
                $(#[$ndoc])*
                #[serde(default, skip_serializing_if = "crate::Nullable::is_absent")]
                pub $nullable: crate::Nullable<$ntype>,
            )*)?
            /// Fields that this crate does not know, kept as they came.
            #[serde(flatten)]
            pub unknown: crate::Object,
        }

        impl $name {
            /// Makes a value with only the required fields.
            #[allow(clippy::new_without_default, reason = "only some contracts lack required fields")]
            pub fn new($($($required: $rtype),*)?) -> Self {
                Self {
                    $($($required,)*)?
                    $($($optional: None,)*)?
                    $($($nullable: crate::Nullable::Absent,)*)?
                    unknown: crate::Object::new(),
                }
            }
        }
    };
}

/// Declares a closed set of words.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
        #[schemars(inline)]
        #[allow(missing_docs, reason = "each variant is the spec's own word")]
        pub enum $name {
            $(#[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// The word as the spec writes it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        // By hand, because the derived form would also take `{"word": null}`.
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match String::deserialize(deserializer)?.as_str() {
                    $($word => Ok(Self::$variant),)*
                    other => Err(serde::de::Error::unknown_variant(other, &[$($word),*])),
                }
            }
        }
    };
}

/// Gives a type a JSON Schema that is written out in place.
macro_rules! inline_schema {
    ($name:ident, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(crate) fn present<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}

/// Takes back the `null` that schemars grants every `Option`.
pub(crate) fn never_null(schema: &mut schemars::Schema) {
    use serde_json::Value;

    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::Array(words)) = keywords.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.retain(|choice| choice.get("type").is_none_or(|name| name != "null"));
    }
    if let Some(Value::Array(types)) = keywords.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        keywords.insert("type".into(), only);
    }
}

/// Wraps a contract's fields in a type that also holds a rule across them. The wrapper reads as
/// its fields, and cannot be changed in place.
macro_rules! ruled {
    ($(#[$meta:meta])* $name:ident($fields:ident), $keywords:tt, $broken:literal, $holds:expr) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize)]
        pub struct $name($fields);

        impl TryFrom<$fields> for $name {
            type Error = crate::Invalid;

            fn try_from(fields: $fields) -> Result<Self, crate::Invalid> {
                let holds: fn(&$fields) -> bool = $holds;
                if holds(&fields) { Ok(Self(fields)) } else { Err(crate::Invalid($broken.into())) }
            }
        }

        impl std::ops::Deref for $name {
            type Target = $fields;

            fn deref(&self) -> &$fields {
                &self.0
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $fields::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let mut schema = $fields::json_schema(generator);
                schema.ensure_object().append(schemars::json_schema!($keywords).ensure_object());
                schema
            }
        }
    };
}
