//! Tells a client of changes: to the lists that it has seen, and to resources that it subscribed to.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{DefaultHasher, Hasher},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};
use weaver_contracts::Object;
use weaver_drivers::Change;
use weaver_kernel::{Authority, CallError};

use super::{
    Face,
    client::Who,
    directory::Kind,
    exchange::Event,
    forward::{Forward, Held},
    line::Line,
    resources,
    wire::{self, Fault, Outcome},
};

const LISTS: [&str; 3] = ["tools", "resources", "prompts"];
const MOST_SUBSCRIPTIONS: usize = 10_000;
/// A session keeps each, in memory and in the store.
const LONGEST_URI: usize = 4096;
/// How often an open stream's token is checked.
const RECHECK: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Interest {
    outlet: Mutex<Option<mpsc::Sender<Event>>>,
    /// The id of the stateless request that listens.
    tag: Option<Value>,
    /// A digest of what stands behind each list that the client knows.
    seen: Mutex<HashMap<&'static str, u64>>,
    subscriptions: Mutex<HashMap<String, Held>>,
    /// What the session subscribed to on any replica, and whether that was tried here.
    wanted: Mutex<BTreeMap<String, bool>>,
}

fn digest(value: &impl Serialize) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&serde_json::to_vec(value).unwrap_or_default());
    hasher.finish()
}

fn check_room(subscriptions: &HashMap<String, Held>, uri: &str) -> Result<(), Fault> {
    if subscriptions.len() < MOST_SUBSCRIPTIONS || subscriptions.contains_key(uri) {
        return Ok(());
    }
    Err(Fault::invalid(format!(
        "A client may have {MOST_SUBSCRIPTIONS} subscriptions. End some first."
    )))
}

impl Interest {
    pub(super) fn attach(&self, outlet: mpsc::Sender<Event>) {
        *self.outlet.lock() = Some(outlet);
    }

    pub(super) fn notify(&self, method: &str, params: Value) {
        let mut params = wire::object(params);
        params.extend(
            self.tag
                .as_ref()
                .map(|id| ("_meta".into(), json!({"io.modelcontextprotocol/subscriptionId": id}))),
        );
        if let Some(outlet) = &*self.outlet.lock() {
            let _ = outlet.try_send(Event::Message(wire::notification(method, params)));
        }
    }

    fn list_changed(&self, list: &str) {
        self.notify(&format!("notifications/{list}/list_changed"), json!({}));
    }

    pub(super) async fn subscribe(
        self: &Arc<Self>,
        line: &Arc<Line>,
        uri: &str,
    ) -> Result<(), Fault> {
        check_room(&self.subscriptions.lock(), uri)?;
        if uri.len() > LONGEST_URI {
            return Err(Fault::invalid(
                "A URI that is subscribed to may have at most 4,096 bytes.",
            ));
        }
        let (slot, own) = resources::locate(line, uri).await?;
        // A token that may not read a resource may not watch it either.
        let capability = line.face.registration(&slot.name, "resources/read")?.tool;
        if !line.face.gateway.kernel().view(&line.authority().await?).await?.shows(&capability) {
            return Err(Fault::invalid(format!("You may not use {}.", capability.id)));
        }
        let (interest, shown) = (Arc::downgrade(self), json!({"uri": uri}));
        let on_update = move || {
            interest
                .upgrade()
                .inspect(|it| it.notify("notifications/resources/updated", shown.clone()));
        };
        let forward = Forward::to(slot, Some(Arc::new(on_update)));
        forward.send(line, "resources/subscribe", wire::object(json!({"uri": own}))).await?;
        let held = forward.held.lock().take();
        // Other requests may have taken the room meanwhile.
        let mut subscriptions = self.subscriptions.lock();
        check_room(&subscriptions, uri)?;
        subscriptions.extend(held.map(|held| (uri.to_owned(), held)));
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        self.wanted.lock().remove(uri);
        self.subscriptions.lock().remove(uri);
    }

    /// Notes all that the session is subscribed to.
    pub(super) fn want(&self, uris: &BTreeSet<String>) {
        let mut wanted = self.wanted.lock();
        for (uri, _) in wanted.extract_if(.., |uri, _| !uris.contains(uri)) {
            self.subscriptions.lock().remove(&uri);
        }
        for uri in uris {
            wanted.entry(uri.clone()).or_default();
        }
    }

    /// Follows here what the client asked of other replicas, since its stream is here.
    async fn adopt(self: &Arc<Self>, line: &Arc<Line>) -> Result<(), CallError> {
        for list in LISTS {
            if !self.seen.lock().contains_key(list) {
                let state = line.state_of(list).await?;
                self.seen.lock().entry(list).or_insert(state);
            }
        }
        let untried: Vec<_> = (self.wanted.lock().iter_mut())
            .filter_map(|(uri, is_tried)| (!std::mem::replace(is_tried, true)).then(|| uri.clone()))
            .collect();
        for uri in untried {
            if !self.subscriptions.lock().contains_key(&uri) {
                let _ = self.subscribe(line, &uri).await;
            }
        }
        Ok(())
    }

    /// Announces each list that is no longer what the client saw.
    async fn compare(&self, line: &Line) -> Result<(), CallError> {
        let known: Vec<_> = self.seen.lock().keys().copied().collect();
        for list in known {
            let now = line.state_of(list).await?;
            if self.seen.lock().insert(list, now) != Some(now) {
                self.list_changed(list);
            }
        }
        Ok(())
    }

    /// Moves subscriptions over to the servers that a reload has put in place of theirs.
    async fn resubscribe(self: &Arc<Self>, line: &Arc<Line>) {
        let is_replaced = |held: &Held| {
            let current = line.face.gateway.0.servers.get(&held.slot.name);
            current.is_none_or(|current| !Arc::ptr_eq(&current, &held.slot))
        };
        let stale: Vec<_> = self
            .subscriptions
            .lock()
            .extract_if(|_, held| is_replaced(held))
            .map(|(uri, _)| uri)
            .collect();
        for uri in stale {
            let _ = self.subscribe(line, &uri).await;
        }
    }
}

impl Face {
    /// The servers behind the `resources` or `prompts` of `authority`, as far as the catalogue tells.
    pub(super) async fn sources(
        &self,
        authority: &Authority,
        list: &str,
    ) -> Result<BTreeMap<String, Vec<bool>>, CallError> {
        let mut sources = BTreeMap::<_, Vec<_>>::new();
        for kind in Kind::ALL.into_iter().filter(|kind| kind.capability() == list) {
            for (slot, has_entries) in self.offering(authority, kind).await? {
                sources.entry(slot.name.clone()).or_default().push(has_entries);
            }
        }
        Ok(sources)
    }
}

impl Line {
    /// Notes what stood behind a list as the client was given it.
    pub(super) fn saw(&self, list: &'static str, state: &impl Serialize) {
        if self.envelope.is_none() {
            self.client.interest.seen.lock().insert(list, digest(state));
        }
    }

    async fn state_of(&self, list: &str) -> Result<u64, CallError> {
        Ok(match list {
            "tools" => digest(&self.face.named_tools(&self.who).await?),
            list => digest(&self.face.sources(&self.authority().await?, list).await?),
        })
    }

    async fn may_hear(&self, change: &Change) -> Result<bool, CallError> {
        Ok(self
            .face
            .sources(&self.authority().await?, change.list)
            .await?
            .contains_key(&change.server))
    }
}

/// Announces changes for as long as the client's token holds.
pub(super) fn follow<'a>(
    line: &'a Arc<Line>,
    interest: &'a Arc<Interest>,
) -> impl Future<Output = Outcome> + 'a {
    let (mut catalog, mut changes) =
        (line.face.gateway.catalog_changes(), line.face.clients().changes());
    catalog.mark_changed();
    async move {
        let mut recheck = tokio::time::interval(RECHECK);
        loop {
            tokio::select! {
                Ok(()) = catalog.changed() => {
                    // Servers that start together are announced together.
                    sleep(Duration::from_millis(10)).await;
                    catalog.mark_unchanged();
                    let _ = interest.compare(line).await;
                }
                change = changes.recv() => match change {
                    Ok(change) if interest.tag.is_some() && !interest.seen.lock().contains_key(change.list) => {}
                    Ok(change) => if line.may_hear(&change).await.unwrap_or_default() {
                        interest.list_changed(change.list);
                    },
                    Err(_lagged) => interest.seen.lock().keys().for_each(|list| interest.list_changed(list)),
                },
                _ = recheck.tick() => {
                    if let Who::Bearer(authority) = &line.who {
                        line.face.gateway.kernel().view(authority).await?;
                    }
                    if line.client.session.is_some() && line.client.catch_up().await? {
                        interest.adopt(line).await?;
                    }
                    interest.resubscribe(line).await;
                }
            }
        }
    }
}

/// The stateless `subscriptions/listen`.
pub(super) async fn listen(line: &Arc<Line>, id: Value, params: &Object) -> Outcome {
    let wanted = params.get("notifications").and_then(Value::as_object);
    let wanted =
        wanted.ok_or_else(|| Fault::invalid("`notifications` must say what to listen for."))?;
    let (interest, mut granted) =
        (Arc::new(Interest { tag: Some(id), ..Interest::default() }), Object::new());
    let following = follow(line, &interest);
    for list in LISTS {
        let key = format!("{list}ListChanged");
        if wanted.get(&key) == Some(&Value::Bool(true)) {
            let state = line.state_of(list).await?;
            interest.seen.lock().insert(list, state);
            granted.insert(key, true.into());
        }
    }
    if let Some(Value::Array(uris)) = wanted.get("resourceSubscriptions") {
        let mut subscribed = Vec::new();
        for uri in uris.iter().filter_map(Value::as_str) {
            subscribed.extend(interest.subscribe(line, uri).await.ok().map(|()| uri));
        }
        granted.insert("resourceSubscriptions".into(), subscribed.into());
    }
    interest.attach(line.events.clone());
    interest.notify("notifications/subscriptions/acknowledged", json!({"notifications": granted}));
    following.await
}
