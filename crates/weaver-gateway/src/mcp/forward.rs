//! Takes a request other than a tool call through the kernel, as the read-only capability
//! `<server>.<method>`. So it needs a token, meets the policy, is audited and is masked.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use weaver_config::{Globs, Server, Settings};
use weaver_contracts::{Object, Tool};
use weaver_drivers::{OnUpdate, Subscription, unavailable};
use weaver_kernel::{
    Call, CallError, Driver, DriverError, ErrorKind, Permit, RawOutput, Registration, Unlisted,
};

use super::{
    Face, approval,
    line::Line,
    wire::{Fault, INTERNAL_ERROR, Outcome},
};
use crate::{
    rules,
    servers::{Lease, Slot},
};

/// What the settings in force make of each capability.
#[derive(Default)]
pub(super) struct Cache(Mutex<(Arc<Settings>, ByServerAndName)>);

type ByServerAndName = HashMap<(String, String), Registration>;

impl Face {
    /// The capability `<server>.<name>` with the server's rules, whether or not it lists such a tool.
    pub(super) fn registration(&self, server: &str, name: &str) -> Result<Registration, CallError> {
        let (settings, key) = (self.gateway.settings(), (server.to_owned(), name.to_owned()));
        let (resolved_in, cached) = &mut *self.rules.0.lock();
        if !Arc::ptr_eq(resolved_in, &settings) {
            (*resolved_in, *cached) = (settings.clone(), HashMap::new());
        }
        if let Some(registration) = cached.get(&key) {
            return Ok(registration.clone());
        }
        let plain = rules::plain_server(server);
        let configured = settings.servers.iter().find(|it| it.name == server).unwrap_or(&plain);
        let unfiltered =
            Server { include_tools: None, exclude_tools: Globs::default(), ..configured.clone() };
        let schema = json!({"type": "object", "properties": {"uri": {}}});
        let tool = Tool::new(server, name, "").reading().with_schema(&schema);
        let registration = rules::registrations(&settings, &unfiltered, vec![tool])?.pop();
        let registration =
            registration.ok_or_else(|| ErrorKind::NotFound.because("It is not offered."))?;
        Ok(cached.entry(key).or_insert(registration).clone())
    }
}

/// A subscription, with the connection that it keeps from going idle.
pub(super) struct Held {
    pub(super) slot: Arc<Slot>,
    _subscription: Subscription,
    _lease: Lease,
}

/// Sends a permitted request to its server.
pub(super) struct Forward {
    slot: Arc<Slot>,
    on_update: Option<OnUpdate>,
    pub(super) held: Mutex<Option<Held>>,
}

#[async_trait]
impl Driver for Forward {
    async fn call(&self, permit: Permit) -> Result<RawOutput, DriverError> {
        let down = |why: &str| DriverError::Unavailable(unavailable(&self.slot.name, why));
        let lease = self.slot.lease(permit.principal()).map_err(|why| down(&why))?;
        lease.ready().await.map_err(|why| down(&why))?;
        let server = lease.upstream().as_mcp().ok_or_else(|| down("it has only tools"))?;
        let Some(on_update) = self.on_update.clone() else {
            return server.request(&permit.tool().name, &permit).await;
        };
        let (output, subscription) = server.subscribe(&permit, on_update).await?;
        *self.held.lock() =
            Some(Held { slot: self.slot.clone(), _subscription: subscription, _lease: lease });
        Ok(output)
    }
}

impl Forward {
    /// With `on_update`, the request is a subscription.
    pub(super) fn to(slot: Arc<Slot>, on_update: Option<OnUpdate>) -> Arc<Self> {
        Arc::new(Self { slot, on_update, held: Mutex::default() })
    }

    /// The masked result. The server's error keeps its code.
    pub(super) async fn send(
        self: &Arc<Self>,
        line: &Arc<Line>,
        method: &str,
        params: Object,
    ) -> Outcome {
        let (kernel, authority) = (line.face.gateway.kernel(), line.authority().await?);
        let registration = line.face.registration(&self.slot.name, method)?;
        let call = Call {
            tool: registration.tool.id.to_string(),
            arguments: params,
            unlisted: Some(Unlisted::new(registration, self.clone())),
            ..line.call()
        };
        let approved = async |id: &str| {
            let audit = kernel.approved_call(&authority, id).await?.audit;
            kernel.call(&authority, Call { audit, ..call.clone() }).await
        };
        let outcome = match line.resumed.get() {
            Some(resumed) => approved(&resumed.approval).await,
            None => match kernel.call(&authority, call.clone()).await {
                Err(refusal) => match approval::ask(line, &refusal).await {
                    Some(id) => approved(id).await,
                    None => Err(refusal),
                },
                reply => reply,
            },
        };
        let reply = outcome.map_err(approval::say_repeat)?;
        if reply.is_error() {
            let code = line.refusal_code().unwrap_or(INTERNAL_ERROR);
            return Err(line
                .missing_capability()
                .unwrap_or_else(|| Fault::new(code, reply.text())));
        }
        let mut result = reply.into_mcp();
        result.retain(|key, _| !["ttlMs", "cacheScope", "isError"].contains(&&**key));
        Ok(result)
    }
}
