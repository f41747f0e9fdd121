//! Issuing, checking and revoking capability tokens.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::Value;
use weaver_contracts::{
    CapabilityToken, EventType, Invalid, NonEmpty, Nullable, Object, Text, Timestamp, TokenClaims,
    signing::TOKEN_SIGNATURE,
};
use weaver_mask::MaskKey;

use crate::{Call, CallError, ErrorKind, Globs, Kernel, audit::object, kernel::micros};

/// Names the format of a bearer string, and lets scanners recognise one.
const BEARER_PREFIX: &str = "wvr1_";
const LONGEST_BEARER: usize = 64 << 10;
const LONGEST_LIFE: Duration = Duration::from_secs(10 * 366 * 24 * 3600);
const RAW_PASSTHROUGH: &str = "raw_passthrough";

/// What a new token may do.
#[derive(Debug, Clone)]
pub struct TokenRequest {
    /// Who holds it.
    pub principal: String,
    /// Globs over the capability ids that it covers.
    pub scope: Vec<String>,
    /// How long it lasts.
    pub ttl: Duration,
    /// Whether one call spends it.
    pub single_use: bool,
    /// Whether its holder may ask for unmasked output.
    pub raw_passthrough: bool,
}

impl TokenRequest {
    /// A token for any number of calls, with masked output.
    pub fn new(
        principal: &str,
        scope: impl IntoIterator<Item = impl ToString>,
        ttl: Duration,
    ) -> Self {
        let scope = scope.into_iter().map(|glob| glob.to_string()).collect();
        Self { principal: principal.into(), scope, ttl, single_use: false, raw_passthrough: false }
    }
}

/// A token whose signature has been verified. Each use still checks expiry and revocation.
#[derive(Debug, Clone)]
pub struct Authority(Arc<Verified>);

#[derive(Debug)]
struct Verified {
    token: CapabilityToken,
    scope: Globs,
    mask_key: MaskKey,
}

impl Authority {
    /// The token.
    pub fn token(&self) -> &CapabilityToken {
        &self.0.token
    }

    /// Who holds it.
    pub fn principal(&self) -> &Text {
        &self.0.token.principal
    }

    /// Whether its scope covers this capability.
    pub fn covers(&self, capability_id: &str) -> bool {
        self.0.scope.matches(capability_id)
    }

    /// The key behind this principal's placeholders.
    pub fn mask_key(&self) -> &MaskKey {
        &self.0.mask_key
    }

    /// Whether it has lapsed at `now`, in microseconds since the Unix epoch.
    pub fn is_expired(&self, now: i64) -> bool {
        self.0.token.expires_at.get().is_some_and(|end| end.unix_micros() <= now)
    }

    pub(crate) fn check_raw_passthrough(&self) -> Result<(), CallError> {
        let metadata = self.0.token.metadata.as_ref();
        match metadata.and_then(|metadata| metadata.get(RAW_PASSTHROUGH)) {
            Some(Value::Bool(true)) => Ok(()),
            _ => Err(ErrorKind::Denied.because(
                "Raw output needs a token that declares it. A person can make one with `weaver token issue --raw`.",
            )),
        }
    }
}

pub(crate) fn refused(why: &str) -> CallError {
    ErrorKind::Token
        .because(format!("The token {why}. Ask your user for a new one (`weaver token issue`)."))
}

impl Kernel {
    /// Signs a token, records that, and gives its bearer string.
    pub async fn issue(&self, request: &TokenRequest) -> Result<String, CallError> {
        Globs::new(&request.scope)?;
        if request.ttl.is_zero() || request.ttl > LONGEST_LIFE {
            return Err(ErrorKind::Invalid
                .because("a token must last more than no time and at most ten years"));
        }
        let token = self.claims(request).map_err(|error| {
            ErrorKind::Invalid.because(format!("a token needs a principal and a scope: {error}"))
        })?;
        let mut document: Object =
            serde_json::to_value(&token).and_then(serde_json::from_value).unwrap_or_default();
        self.0
            .keys
            .signer
            .sign(&mut document, TOKEN_SIGNATURE)
            .map_err(|error| ErrorKind::Invalid.because(error))?;

        let details = object([
            ("token_id", token.token_id.as_str().into()),
            ("scope", request.scope.clone().into()),
            ("expires_at", token.expires_at.get().map(Timestamp::as_str).into()),
            ("single_use", request.single_use.into()),
            (RAW_PASSTHROUGH, request.raw_passthrough.into()),
        ]);
        self.0
            .store
            .append(&[self.record(EventType::TokenIssued, &token.principal, None, details)])
            .await?;
        Ok(format!(
            "{BEARER_PREFIX}{}",
            URL_SAFE_NO_PAD.encode(Value::Object(document).to_string())
        ))
    }

    fn claims(&self, request: &TokenRequest) -> Result<CapabilityToken, Invalid> {
        let now = self.now();
        let scope = request.scope.iter().map(|glob| glob.parse()).collect::<Result<_, _>>()?;
        let issued_at = Timestamp::from_unix_micros(now);
        TokenClaims {
            expires_at: Nullable::Is(Timestamp::from_unix_micros(now + micros(request.ttl))),
            single_use: Some(request.single_use),
            issuer: Some("weaver".into()),
            metadata: request.raw_passthrough.then(|| object([(RAW_PASSTHROUGH, true.into())])),
            ..TokenClaims::new(
                self.new_id("tok"),
                request.principal.parse()?,
                NonEmpty::new(scope)?,
                issued_at,
            )
        }
        .try_into()
    }

    /// Verifies a bearer string, or the JSON of a signed token. A failure is recorded.
    pub async fn authenticate(&self, bearer: &str) -> Result<Authority, CallError> {
        match self.verify(bearer.trim()) {
            Some(authority) => Ok(authority),
            None => {
                let error = refused("is damaged, or was not signed with this Weaver's key");
                Err(self
                    .deny(None, &Call::new("weaver.authenticate", Value::Null), None, error)
                    .await)
            }
        }
    }

    fn verify(&self, bearer: &str) -> Option<Authority> {
        let json = match bearer.strip_prefix(BEARER_PREFIX) {
            _ if bearer.len() > LONGEST_BEARER => return None,
            Some(encoded) => URL_SAFE_NO_PAD.decode(encoded).ok()?,
            None => bearer.into(),
        };
        let document: Object = serde_json::from_slice(&json).ok()?;
        self.0.keys.signer.keyring().verify(&document, TOKEN_SIGNATURE).ok()?;
        let token: CapabilityToken = serde_json::from_value(document.into()).ok()?;
        let scope = Globs::new(token.scope.iter()).ok()?;
        let mask_key = self.0.keys.mask_key(&token.principal);
        Some(Authority(Arc::new(Verified { token, scope, mask_key })))
    }

    /// Ends a token at once, in every process.
    pub async fn revoke(&self, authority: &Authority) -> Result<(), CallError> {
        let id = &authority.token().token_id;
        let details = object([("token_id", id.as_str().into()), ("reason", "revoked".into())]);
        let record = self.record(EventType::TokenInvalidated, authority.principal(), None, details);
        Ok(self.0.store.revoke(id, &record).await?)
    }

    pub(crate) fn check_unexpired(&self, authority: &Authority) -> Result<(), CallError> {
        if authority.is_expired(self.now()) { Err(refused("has expired")) } else { Ok(()) }
    }

    pub(crate) async fn check_alive(&self, authority: &Authority) -> Result<(), CallError> {
        self.check_unexpired(authority)?;
        if self.0.store.is_revoked(&authority.token().token_id).await? {
            Err(refused("was revoked"))
        } else {
            Ok(())
        }
    }
}
