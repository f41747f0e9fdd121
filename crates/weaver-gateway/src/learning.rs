//! What each principal called after its searches, kept only when `[router] learn` is on.
//!
//! Each call adds a small encrypted page to the principal's shelf in the store, so processes never
//! overwrite each other, and each reads only the pages that it has not seen.

use std::{collections::HashMap, sync::Arc};

use weaver_kernel::{CallError, ErrorKind, Kernel, store::Page};
use weaver_router::Habits;

const LIFE_MICROS: i64 = 90 * 24 * 3600 * 1_000_000;
const MOST_REMEMBERED: usize = 1000;

#[derive(Default)]
pub(crate) struct Learning {
    /// For each principal, the position of the last page that was read, and the sum of the pages.
    known: tokio::sync::Mutex<HashMap<String, (u64, Arc<Habits>)>>,
}

fn shelf(principal: &str) -> String {
    format!("habits/{principal}")
}

impl Learning {
    pub(crate) async fn habits(
        &self,
        kernel: &Kernel,
        principal: &str,
    ) -> Result<Arc<Habits>, CallError> {
        let (shelf, mut known) = (shelf(principal), self.known.lock().await);
        if known.len() > MOST_REMEMBERED {
            known.clear();
        }
        let (position, habits) = known.entry(principal.into()).or_default();
        for (next, sealed) in kernel.store().pages(&shelf, *position).await? {
            // A page in a later format is passed over.
            if let Ok(lesson) = serde_json::from_slice(&kernel.decrypt(&shelf, &sealed)?) {
                Arc::make_mut(habits).absorb(lesson);
            }
            *position = next;
        }
        Ok(habits.clone())
    }
}

/// Stores hashes of the query's words, and never the query.
pub(crate) async fn record(
    kernel: &Kernel,
    principal: &str,
    query: &str,
    tool: &str,
) -> Result<(), CallError> {
    let (mut lesson, shelf, now) = (Habits::default(), shelf(principal), kernel.now());
    lesson.record(query, tool);
    if lesson == Habits::default() {
        return Ok(());
    }
    let lesson = serde_json::to_vec(&lesson).map_err(|error| ErrorKind::Store.because(error))?;
    let (sealed, digest) = (kernel.encrypt(&shelf, &lesson)?, kernel.new_id("habit").to_string());
    let page = Page { shelf, digest, expires_at: now + LIFE_MICROS, sealed };
    Ok(kernel.store().put_pages(vec![page]).await?)
}
