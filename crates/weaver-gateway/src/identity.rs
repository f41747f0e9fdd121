//! Who the caller is on stdio and on the command line.

use std::time::Duration;

use weaver_kernel::{Authority, CallError, TokenRequest};

use crate::Gateway;

/// The person at this machine. The state folder is theirs alone, so no user name is needed, and
/// clients that clear the environment still reach the same placeholders and Handles.
const LOCAL_PRINCIPAL: &str = "local";
const LOCAL_TOKEN_LIFE: Duration = Duration::from_secs(3600);
const RENEWAL_MARGIN_MICROS: i64 = 1800 * 1_000_000;

impl Gateway {
    /// Whether `authority` is the local user's own, which is renewed here.
    pub(crate) async fn is_local(&self, authority: &Authority) -> bool {
        let is_same = |held: &Authority| held.token().token_id == authority.token().token_id;
        self.0.token.is_none() && self.0.local.lock().await.as_ref().is_some_and(is_same)
    }

    /// The authority of the token that was given, or else of one for the local user, which is
    /// issued here and renewed before it lapses.
    pub async fn local_authority(&self) -> Result<Authority, CallError> {
        let (kernel, given) = (self.kernel(), &self.0.token);
        let mut held = self.0.local.lock().await;
        let soon = kernel.now() + RENEWAL_MARGIN_MICROS;
        if let Some(authority) =
            held.as_ref().filter(|held| given.is_some() || !held.is_expired(soon))
        {
            return Ok(authority.clone());
        }
        let authority = match given {
            Some(bearer) => kernel.authenticate(bearer).await?,
            None => {
                let request = TokenRequest::new(LOCAL_PRINCIPAL, ["*"], LOCAL_TOKEN_LIFE);
                kernel.issue_in_process(&request, held.as_ref()).await?
            }
        };
        Ok(held.insert(authority).clone())
    }
}
