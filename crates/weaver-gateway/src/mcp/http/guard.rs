//! Decides whether a request is looked at: where it comes from, and whose token it has.

use std::{collections::HashMap, net::IpAddr, time::Duration};

use axum::http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use weaver_kernel::{Authority, Kernel};

use super::header;
use crate::mcp::wire::{Fault, INVALID_REQUEST};

const MOST_TOKENS: usize = 4096;
/// Each bad token is an event in the audit log, which a stranger must not be able to fill.
const MOST_FAILURES_A_SECOND: u32 = 20;

pub(super) struct Guard {
    hosts: Vec<String>,
    /// Only the signature is spared by this. Expiry and revocation are checked on each use.
    verified: Mutex<HashMap<String, Authority>>,
    failures: Mutex<(Instant, u32)>,
}

/// `name[:port]` without the port, and an IPv6 address without its brackets.
fn host_name(authority: &str) -> &str {
    let (name, port) = match authority.strip_prefix('[') {
        Some(rest) => rest
            .split_once(']')
            .map_or(("", ""), |(name, port)| (name, port.trim_start_matches(':'))),
        None => authority.split_once(':').unwrap_or((authority, "")),
    };
    if port.bytes().all(|byte| byte.is_ascii_digit()) { name } else { "" }
}

impl Guard {
    pub(super) fn new(hosts: Vec<String>) -> Self {
        let named = hosts.iter().map(|host| {
            host_name(host.rsplit("://").next().unwrap_or_default().trim_end_matches('/'))
        });
        let hosts =
            named.filter(|name| !name.is_empty()).chain(["localhost"]).map(Into::into).collect();
        Self { hosts, verified: Mutex::default(), failures: Mutex::new((Instant::now(), 0)) }
    }

    fn is_known(&self, name: &str) -> bool {
        self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    /// A web page can reach the gateway under its own name, by pointing that name at this machine,
    /// or from its own origin. An address cannot be pointed anywhere.
    pub(super) fn check_place(&self, headers: &HeaderMap) -> Result<(), Fault> {
        let forbidden = |name: &str, given: &str| {
            let message = format!(
                "The {name} {given:.100} is not allowed. If it is yours, give --allow-host."
            );
            Err(Fault::new(INVALID_REQUEST, message).status(403))
        };
        let host = header(headers, "host").unwrap_or_default();
        if host_name(host).parse::<IpAddr>().is_err() && !self.is_known(host_name(host)) {
            return forbidden("Host", host);
        }
        let Some(origin) = header(headers, "origin") else { return Ok(()) };
        let place =
            origin.strip_prefix("http://").or(origin.strip_prefix("https://")).unwrap_or_default();
        let is_loopback =
            host_name(place).parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if place == host || is_loopback || self.is_known(host_name(place)) {
            Ok(())
        } else {
            forbidden("Origin", origin)
        }
    }

    pub(super) async fn authenticate(
        &self,
        kernel: &Kernel,
        headers: &HeaderMap,
    ) -> Result<Authority, Fault> {
        let given = header(headers, "authorization").and_then(|value| value.split_once(' '));
        let Some((_, bearer)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            let message = "Send the header `Authorization: Bearer TOKEN`. `weaver token issue` makes a token.";
            return Err(Fault::new(INVALID_REQUEST, message).status(401));
        };
        let bearer = bearer.trim();
        if let Some(authority) = self.verified.lock().get(bearer) {
            return Ok(authority.clone());
        }
        if self.count_failures(0) >= MOST_FAILURES_A_SECOND {
            let message = "Too many bad tokens have been sent. Try again in a second.";
            return Err(Fault::new(INVALID_REQUEST, message).status(429));
        }
        let authority = kernel.authenticate(bearer).await.inspect_err(|_| {
            self.count_failures(1);
        })?;
        let mut verified = self.verified.lock();
        if verified.len() >= MOST_TOKENS {
            verified.clear();
        }
        verified.insert(bearer.into(), authority.clone());
        Ok(authority)
    }

    /// Adds to the failures of this second, and gives their number.
    fn count_failures(&self, more: u32) -> u32 {
        let (since, count) = &mut *self.failures.lock();
        if since.elapsed() > Duration::from_secs(1) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count += more;
        *count
    }
}
