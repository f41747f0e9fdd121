//! Tokens, and the requests that get, renew and revoke them.

use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::web::{self, Fault};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const LARGEST_ANSWER: usize = 1 << 20;
/// The most microseconds by which a renewal comes before the expiry.
const HEAD_START: i64 = 60_000_000;

/// An OAuth client, and where it gets tokens.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    pub(super) secret: Option<String>,
    /// Whether the secret goes in the form, and not in `Authorization`.
    pub(super) posts_secret: bool,
    pub(super) token_endpoint: String,
    pub(super) revocation_endpoint: Option<String>,
    /// What its tokens are for.
    pub(super) resource: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    client: Client,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// In microseconds since the Unix epoch.
    pub(super) renew_at: Option<i64>,
}

pub(super) enum Refusal {
    /// Only a new login will help.
    ForGood(String),
    ForNow(String),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::ForNow(fault.into_text())
    }
}

impl Client {
    async fn post(&self, endpoint: &str, fields: &[(&str, &str)]) -> Result<RequestBuilder, Fault> {
        let url = Url::parse(endpoint).map_err(|error| Fault::NotSent(error.to_string()))?;
        let mut request = web::client(&url).await?.post(url).header("accept", "application/json");
        let mut fields = [fields, &[("client_id", &self.id)]].concat();
        let escape =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match &self.secret {
            Some(secret) if self.posts_secret => fields.push(("client_secret", secret)),
            Some(secret) => request = request.basic_auth(escape(&self.id), Some(escape(secret))),
            None => {}
        }
        Ok(request.form(&fields).timeout(REQUEST_TIMEOUT))
    }

    /// Trades a code or a refresh token for tokens.
    pub(super) async fn redeem(&self, fields: &[(&str, &str)], now: i64) -> Result<Grant, Refusal> {
        let fields = [fields, &[("resource", &self.resource)]].concat();
        let response =
            self.post(&self.token_endpoint, &fields).await?.send().await.map_err(Fault::from)?;
        let (status, url) = (response.status(), response.url().clone());
        let body = web::body(response, LARGEST_ANSWER).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text =
            |name| answer.get(name)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(access_token) = text("access_token").filter(|_| status.is_success()) else {
            // Only a named error is quoted: any other body could hold tokens in a shape of its own.
            let said = text("error").map(|_| web::quote(&body, &url)).unwrap_or_default();
            let why = format!("{} answered {status} with no token{said}", web::origin(&url));
            let is_final = matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED)
                || status.is_success() && !said.is_empty();
            return Err(if is_final { Refusal::ForGood(why) } else { Refusal::ForNow(why) });
        };
        let life = answer
            .get("expires_in")
            .and_then(|life| life.as_f64().or_else(|| life.as_str()?.parse().ok()));
        let life = life.map(|seconds| (seconds * 1e6) as i64).filter(|micros| *micros > 0);
        let renew_at = life.map(|life| now.saturating_add(life - HEAD_START.min(life / 2)));
        Ok(Grant {
            client: self.clone(),
            access_token,
            refresh_token: text("refresh_token"),
            renew_at,
        })
    }
}

impl Grant {
    pub(super) fn secrets(&self) -> Vec<String> {
        [&self.access_token]
            .into_iter()
            .chain(&self.refresh_token)
            .chain(&self.client.secret)
            .cloned()
            .collect()
    }

    pub(super) async fn refresh(&self, token: &str, now: i64) -> Result<Self, Refusal> {
        let mut renewed = self
            .client
            .redeem(&[("grant_type", "refresh_token"), ("refresh_token", token)], now)
            .await?;
        renewed.refresh_token.get_or_insert_with(|| token.into());
        Ok(renewed)
    }

    /// A failure changes nothing: the tokens are forgotten either way.
    pub(super) async fn revoke(&self) {
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);
        if let Some(endpoint) = &self.client.revocation_endpoint
            && let Ok(request) = self.client.post(endpoint, &[("token", token)]).await
        {
            let _ = request.send().await;
        }
    }
}
