//! What a journal's text means.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use weaver_contracts::{Object, port::Failure};
use weaver_flow::{Answer, Limits, Request, Snapshot};

use crate::RunError;

/// The header and each entry are stored as `[VERSION, value]`.
const VERSION: u32 = 1;

pub(crate) fn encode(value: &impl Serialize) -> Result<String, RunError> {
    serde_json::to_string(&(VERSION, value))
        .map_err(|error| RunError::Unreadable(error.to_string()))
}

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, RunError> {
    let unreadable = |error: serde_json::Error| RunError::Unreadable(error.to_string());
    match serde_json::from_str::<(u32, &serde_json::value::RawValue)>(text).map_err(unreadable)? {
        (VERSION, value) => serde_json::from_str(value.get()).map_err(unreadable),
        (version, _) => {
            Err(RunError::Unreadable(format!("it has format {version}; upgrade Weaver")))
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) snapshot: Snapshot,
    pub(crate) input: Object,
    pub(crate) limits: Limits,
    pub(crate) dry_run: bool,
    pub(crate) memo: Value,
}

/// A step's path and attempt.
pub(crate) type Key = (Arc<str>, u32);

pub(crate) fn key(request: &Request) -> Key {
    (request.step.clone(), request.attempt)
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// Replaces what was known of this call.
    Call(Key, State),
    Ended(End),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// A write is about to be sent. Until something replaces this, its outcome is unknown.
    Dispatched,
    AwaitingApproval(String),
    /// It was not sent after all.
    Postponed,
    Answered {
        capability: Arc<str>,
        arguments: Arc<Value>,
        answer: Answer,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct End {
    pub(crate) final_output: Value,
    pub(crate) error: Option<Failure>,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) calls: BTreeMap<Key, State>,
    pub(crate) end: Option<End>,
}

impl History {
    pub(crate) fn read(entries: &[String]) -> Result<Self, RunError> {
        let mut history = Self::default();
        for entry in entries {
            match decode(entry)? {
                Entry::Call(key, state) => drop(history.calls.insert(key, state)),
                Entry::Ended(end) => history.end = Some(end),
            }
        }
        Ok(history)
    }
}
