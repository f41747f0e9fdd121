//! Stores the results that Frames name, and answers queries on them.

use std::sync::Arc;

use serde_json::Value;
use weaver_contracts::{EventType, Frame, Handle, Nullable, Text, Timestamp};
use weaver_data::{ExpandOptions, Masks, StoredText};
use weaver_firewall::{Artifact, MIN_BUDGET};
use weaver_mask::placeholders;

use crate::{
    Authority, CallError, ErrorKind, Kernel, Query, Reply,
    audit::object,
    authorize::Authorized,
    kernel::micros,
    offload::offload,
    store::{Beside, HandleContent, Record, StoreError, StoredHandle},
};

/// A larger text is read again for each query, so that an idle gateway stays small.
const LARGEST_CACHED: usize = 8 << 20;

/// What made a result.
#[derive(Clone, Copy)]
pub(crate) enum Maker<'a> {
    Call(&'a Authorized),
    /// A flow that could use these capabilities.
    Flow(&'a [String]),
    Other,
}

impl<'a> Maker<'a> {
    pub(crate) fn call(self) -> Option<&'a Authorized> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}

impl Masks for Authority {
    fn is_masked(&self, text: &str) -> bool {
        placeholders(text).next().is_some()
    }

    fn equals(&self, masked: &str, other: &str) -> Option<bool> {
        self.mask_key().equals(masked, other)
    }
}

impl Kernel {
    /// The part of a stored result that `query` asks for, within the budget.
    pub async fn expand(
        &self,
        authority: &Authority,
        id: &str,
        query: Query,
        budget: Option<usize>,
    ) -> Result<Reply, CallError> {
        let opened = self.open_stored(authority, id);
        let (handle, text) = self.or_deny(authority, opened.await).await?;
        let rule = self.0.catalog.read().get(&handle.capability).map(|entry| entry.rule.clone());
        let budget = self.budget(budget, &rule.unwrap_or_default()).max(MIN_BUDGET);
        let (masks, stored) = (authority.clone(), handle.clone());
        let page = offload(text.text().len(), move || {
            let options = ExpandOptions {
                handle: &stored.id,
                budget,
                file_name: stored.file_name.as_deref(),
                masks: &masks,
            };
            text.expand(&query, &options).map_err(|error| ErrorKind::Invalid.because(error))
        })
        .await;

        let mut record = self.resolution(authority, &handle, ("use", "expand".into()));
        let mut frame = self.page_frame(&handle);
        match &page {
            Ok(page) => {
                record.event.frame_id = Nullable::Is(frame.frame_id.to_string());
                let details = record.event.metadata.get_or_insert_default();
                details.insert("frame_bytes".into(), page.text.len().into());
            }
            Err(_) => record.event.outcome = Some(weaver_contracts::Outcome::Failure),
        }
        self.0.store.append(&[record]).await?;
        let page = page?;
        frame.metadata = page.cursor.map(|cursor| object([("cursor", cursor.into())]));
        Ok(Reply::of_page(frame, page.text, page.note))
    }

    /// A stored result as the tool wrote it, withheld fields included. The token must declare raw
    /// passthrough.
    pub async fn expand_raw(&self, authority: &Authority, id: &str) -> Result<Reply, CallError> {
        let opened = async {
            self.check_unexpired(authority)?;
            authority.check_raw_passthrough()?;
            self.open_handle(authority, id).await
        };
        let (handle, text) = self.or_deny(authority, opened.await).await?;
        let masked = match self.0.store.handle_withheld(&handle.id).await? {
            Some(sealed) => String::from_utf8(self.0.keys.open(&handle.id, &sealed)?)
                .map_err(StoreError::new)?,
            None => Arc::unwrap_or_clone(text),
        };
        self.0
            .store
            .append(&[self.resolution(authority, &handle, ("raw_passthrough", true.into()))])
            .await?;
        Ok(Reply::of_page(
            self.page_frame(&handle),
            self.restore_text(authority, masked, None).await?,
            None,
        ))
    }

    async fn or_deny<T>(
        &self,
        authority: &Authority,
        outcome: Result<T, CallError>,
    ) -> Result<T, CallError> {
        match outcome {
            Err(error) => Err(self.refuse(authority, "weaver.expand", error).await),
            opened => opened,
        }
    }

    fn page_frame(&self, handle: &StoredHandle) -> Frame {
        let (capability, summary) =
            (Text::or(&handle.capability, "unknown"), Text::or("Part of a stored result.", ""));
        Frame {
            handle_refs: Some(vec![Text::or(&handle.id, "unknown")]),
            ..Frame::new(self.new_id("frm"), capability, summary, self.timestamp())
        }
    }

    pub(crate) async fn open_handle(
        &self,
        authority: &Authority,
        id: &str,
    ) -> Result<(StoredHandle, Arc<String>), CallError> {
        let (handle, text) = self.open_stored(authority, id).await?;
        Ok((handle, text.text().clone()))
    }

    /// Another principal's Handle gets the same answer as one that does not exist.
    async fn open_stored(
        &self,
        authority: &Authority,
        id: &str,
    ) -> Result<(StoredHandle, Arc<StoredText>), CallError> {
        let missing = || {
            let id = format!("{id:.40}");
            ErrorKind::NotFound.because(format!(
                "You have no Handle {id:?}, or it has expired. Call the tool again for a new one."
            ))
        };
        self.check_alive(authority).await?;
        let handle = self.0.store.handle(id.trim(), self.now()).await?;
        let handle = handle
            .filter(|handle| *handle.principal == **authority.principal())
            .ok_or_else(missing)?;
        self.admit_handle(authority, &handle).await?;
        let recent = self.0.recent_handle.lock().clone().filter(|(recent, _)| *recent == handle.id);
        let text = match recent {
            Some((_, text)) => text,
            None => {
                let text = self.timed("read_handle", self.0.store.handle_text(&handle.id)).await?;
                self.remember(&handle.id, Arc::new(text.ok_or_else(missing)?))
            }
        };
        Ok((handle, text))
    }

    fn remember(&self, id: &str, text: Arc<String>) -> Arc<StoredText> {
        let text = Arc::new(StoredText::new(text));
        *self.0.recent_handle.lock() =
            (text.text().len() <= LARGEST_CACHED).then(|| (id.to_owned(), text.clone()));
        text
    }

    pub(crate) fn resolution(
        &self,
        authority: &Authority,
        handle: &StoredHandle,
        how: (&str, Value),
    ) -> Record {
        let mut record = self.record(
            EventType::HandleResolved,
            authority.principal(),
            Some(&handle.capability),
            object([how]),
        );
        record.event.handle_id = Nullable::Is(handle.id.clone());
        record
    }

    pub(crate) async fn store_handle(
        &self,
        authority: &Authority,
        capability: &Text,
        artifact: Artifact,
        maker: Maker<'_>,
    ) -> Result<Record, CallError> {
        let Artifact { handle_id, media_type, text, withheld } = artifact;
        let (settings, now, size) = (self.settings(), self.now(), text.len() as u64);
        let stored = StoredHandle {
            id: handle_id.to_string(),
            principal: authority.principal().to_string(),
            capability: capability.to_string(),
            // The name comes from restored arguments, so it may hold a real value.
            file_name: maker.call().and_then(|call| {
                Some(self.scrub_for(authority.principal(), call.target.file_name()?))
            }),
            origin: self.seal_origin(authority, &handle_id, maker).await?,
            created_at: now,
            expires_at: now.saturating_add(micros(settings.handle_ttl)),
        };
        let withheld =
            withheld.map(|whole| self.0.keys.seal(&stored.id, whole.as_bytes())).transpose()?;
        let text = Arc::new(text);
        let content = HandleContent { text: text.clone(), withheld };
        let put = self.0.store.put_handle(&stored, content, settings.handle_quota);
        self.timed("put_handle", put).await?;
        self.remember(&stored.id, text);

        let handle = Handle {
            access_policy: Some(format!("principal:{}", stored.principal)),
            expires_at: Nullable::Is(Timestamp::from_unix_micros(stored.expires_at)),
            byte_size: Nullable::Is(size.into()),
            ..Handle::new(
                handle_id,
                capability.clone(),
                Text::or(media_type, "text/plain"),
                Timestamp::from_unix_micros(now),
            )
        };
        let mut record = self.record(
            EventType::HandleCreated,
            &stored.principal,
            Some(capability),
            object([("bytes", size.into())]),
        );
        record.event.handle_id = Nullable::Is(stored.id);
        record.beside = Some(Beside::Handle(handle));
        Ok(record)
    }
}
