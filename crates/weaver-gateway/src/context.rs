//! Reads a conversation for the context compiler, with its raw results passed through the firewall.

use weaver_context::{Conversation, RawResult};
use weaver_contracts::{Frame, Text};
use weaver_kernel::{Authority, CallError, ErrorKind, RawOutput};

use crate::Gateway;

impl Gateway {
    /// Reads events or a provider's transcript. Each raw result becomes a Frame (I-05), with a
    /// Handle if it is large, and its placeholders work in later calls.
    pub async fn read_conversation(
        &self,
        authority: &Authority,
        text: String,
    ) -> Result<Conversation, CallError> {
        let (kernel, authority, runtime) =
            (self.kernel().clone(), authority.clone(), tokio::runtime::Handle::current());
        let read = tokio::task::spawn_blocking(move || {
            let mut failure = None;
            let conversation = Conversation::read(&text, |RawResult { tool, text, is_error }| {
                let (origin, raw) = (
                    Text::or(tool, "unknown"),
                    if is_error { RawOutput::error(text) } else { RawOutput::text(text) },
                );
                runtime
                    .block_on(kernel.filter(&authority, &origin, raw, None))
                    .map(|reply| reply.into_frame())
                    .unwrap_or_else(|error| {
                        failure = Some(error);
                        Frame::new(
                            kernel.new_id("frm"),
                            origin,
                            Text::or("(withheld)", ""),
                            kernel.timestamp(),
                        )
                    })
            });
            failure.map_or_else(
                || conversation.map_err(|error| ErrorKind::Invalid.because(error)),
                Err,
            )
        });
        read.await.map_err(|error| ErrorKind::Withheld.because(error))?
    }
}
