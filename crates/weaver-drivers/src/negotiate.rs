//! Finds the revision of MCP that a server speaks.

use std::{pin::pin, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;
use weaver_contracts::Object;

use crate::{
    Peer, RpcError,
    protocol::{CAPABILITIES_KEY, HANDSHAKES, STATELESS, VERSION_KEY, about},
};

const HANDSHAKE: &str = HANDSHAKES[0];
/// How long the probe has before the handshake is sent after it.
const HEAD_START: Duration = Duration::from_millis(250);
const LONGEST_PROBE: Duration = Duration::from_secs(5);

/// A generation of MCP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Revision {
    /// 2025-11-25 and earlier, which begin with `initialize`.
    Handshake,
    /// 2026-07-28, in which each request stands alone.
    Stateless,
}

pub(crate) struct Agreement {
    pub(crate) revision: Revision,
    /// The server's capabilities.
    pub(crate) offers: Value,
}

/// What a stateless request says in its `_meta` in place of a handshake.
pub(crate) fn envelope(capabilities: Object) -> Object {
    Object::from_iter([
        (VERSION_KEY.into(), STATELESS.into()),
        ("io.modelcontextprotocol/clientInfo".into(), about()),
        (CAPABILITIES_KEY.into(), capabilities.into()),
    ])
}

pub(crate) struct Negotiation<'a> {
    pub(crate) peer: &'a Peer,
    pub(crate) capabilities: Object,
}

impl Negotiation<'_> {
    /// Speaks `revision` whatever the server makes of it.
    pub(crate) async fn insist(&self, revision: Revision) -> Result<Agreement, RpcError> {
        if revision == Revision::Handshake {
            return self.initialize().await;
        }
        let offers = match self.discover().await {
            Ok(answer) => answer.get("capabilities").cloned().unwrap_or_default(),
            Err(RpcError::Declined(_)) => {
                json!({"resources": {}, "prompts": {}, "completions": {}})
            }
            Err(error) => return Err(error),
        };
        Ok(Agreement { revision, offers })
    }

    /// Tries `first`, and then the other.
    pub(crate) async fn prefer(&self, first: Revision) -> Result<Agreement, RpcError> {
        let mut probe = pin!(self.probe());
        let handshake = match first {
            Revision::Handshake => self.initialize().await,
            Revision::Stateless => match timeout(HEAD_START, &mut probe).await {
                Ok(Some(agreement)) => return Ok(agreement),
                Ok(None) => self.initialize().await,
                // It is slow to start, or it ignores what it does not know.
                Err(_) => tokio::select! {
                    biased;
                    Some(agreement) = probe => Ok(agreement),
                    handshake = self.initialize() => handshake,
                },
            },
        };
        match handshake {
            Err(
                refusal @ (RpcError::Declined(_) | RpcError::Refused(_) | RpcError::Undelivered(_)),
            ) => timeout(LONGEST_PROBE, self.probe()).await.ok().flatten().ok_or(refusal),
            handshake => handshake,
        }
    }

    async fn discover(&self) -> Result<Value, RpcError> {
        self.peer.set_version(Some(STATELESS));
        let params = json!({"_meta": envelope(self.capabilities.clone())});
        let response = self.peer.request("server/discover", &params).await?;
        Ok(serde_json::from_str(response.json()).unwrap_or_default())
    }

    /// Anything short of a clear yes is a no.
    async fn probe(&self) -> Option<Agreement> {
        let answer = self.discover().await.ok()?;
        let is_clear = answer.get("resultType")? == "complete"
            && answer.get("supportedVersions")?.as_array()?.contains(&STATELESS.into());
        let offers = answer.get("capabilities").filter(|offers| is_clear && offers.is_object())?;
        self.peer.set_version(Some(STATELESS));
        Some(Agreement { revision: Revision::Stateless, offers: offers.clone() })
    }

    async fn initialize(&self) -> Result<Agreement, RpcError> {
        self.peer.set_version(None);
        let params = json!({"protocolVersion": HANDSHAKE, "capabilities": self.capabilities, "clientInfo": about()});
        let response = self.peer.request("initialize", &params).await?;
        let answer: Value = serde_json::from_str(response.json()).unwrap_or_default();
        // One that names a stateless revision here has made a handshake all the same.
        let version = answer.get("protocolVersion").and_then(Value::as_str);
        self.peer.set_version(version.filter(|version| *version < STATELESS).or(Some(HANDSHAKE)));
        self.peer.notify("notifications/initialized", json!({}));
        let offers = answer.get("capabilities").cloned().unwrap_or_default();
        Ok(Agreement { revision: Revision::Handshake, offers })
    }
}
