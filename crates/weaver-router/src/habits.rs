//! What one principal called after its searches.

use serde::{Deserialize, Serialize};

use crate::words::{head, terms};

const MAX_HABITS: usize = 256;
const MAX_QUERY_BYTES: usize = 512;
/// How much of two searches must be shared for one to say anything of the other.
const MIN_OVERLAP: f32 = 0.3;

/// Which tools one principal called after which searches. The caller stores it, and passes it in
/// a [`Request`](crate::Request) to favour those tools in like searches. It keeps the latest 256
/// pairs, and only hashes of a search's words.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Habits {
    version: Version,
    /// Oldest first.
    habits: Vec<Habit>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Version {
    #[default]
    #[serde(rename = "1")]
    One,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Habit {
    terms: Vec<u32>,
    tool: String,
    calls: u8,
}

impl Habits {
    /// Notes that the tool with this capability id was called after a search for `query`.
    pub fn record(&mut self, query: &str, capability_id: &str) {
        let terms = hashes(query);
        if terms.is_empty() {
            return;
        }
        self.add(Habit { terms, tool: capability_id.into(), calls: 1 });
    }

    /// Adds what `later` recorded, as if it had been recorded here.
    pub fn absorb(&mut self, later: Self) {
        later.habits.into_iter().for_each(|habit| self.add(habit));
    }

    fn add(&mut self, habit: Habit) {
        let known = self.habits.iter().position(|h| h.terms == habit.terms && h.tool == habit.tool);
        let calls = known.map_or(0, |at| self.habits.remove(at).calls).saturating_add(habit.calls);
        self.habits.push(Habit { calls, ..habit });
        self.habits.drain(..self.habits.len().saturating_sub(MAX_HABITS));
    }

    /// The tools called after searches like `query`, each with a strength from 0 to 1.
    pub(crate) fn recall(&self, query: &str) -> impl Iterator<Item = (&str, f32)> {
        let asked = hashes(query);
        self.habits.iter().filter_map(move |habit| {
            let shared = habit.terms.iter().filter(|term| asked.contains(term)).count();
            let overlap =
                shared as f32 / (asked.len() + habit.terms.len()).saturating_sub(shared) as f32;
            let calls = f32::from(habit.calls);
            (overlap >= MIN_OVERLAP).then(|| (habit.tool.as_str(), overlap * calls / (calls + 1.0)))
        })
    }
}

/// FNV-1a, because stored hashes must mean the same in every release.
fn hashes(query: &str) -> Vec<u32> {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let terms = terms(head(query, MAX_QUERY_BYTES));
    terms.iter().map(|term| term.bytes().fold(0x811c_9dc5, step)).collect()
}
