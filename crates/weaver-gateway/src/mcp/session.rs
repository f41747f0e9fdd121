//! What the store keeps of a session over HTTP, so that any replica can serve any of its requests.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use weaver_contracts::Object;
use weaver_drivers::protocol::Refusal;
use weaver_kernel::{CallError, Kernel};

use super::client::{Answer, Client};
use crate::notes::Notes;

/// How far behind the store a replica's copy may be.
pub(super) const FRESH: Duration = Duration::from_secs(1);
const LIFE: Duration = Duration::from_secs(25 * 3600);
const RENEWAL_MICROS: i64 = 3600 * 1_000_000;
const MOST_CANCELLED: usize = 64;
const ANSWER_LIFE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) capabilities: Object,
    pub(super) log_level: Option<usize>,
    pub(super) subscriptions: BTreeSet<String>,
    /// The latest requests that were cancelled on a replica which was not running them, numbered.
    cancelled: VecDeque<(u64, String)>,
    renewed_at: i64,
}

impl Record {
    fn cancellations(&self) -> u64 {
        self.cancelled.back().map_or(0, |(number, _)| *number)
    }

    pub(super) fn cancel(&mut self, request: String) {
        self.cancelled.push_back((self.cancellations() + 1, request));
        if self.cancelled.len() > MOST_CANCELLED {
            self.cancelled.pop_front();
        }
    }
}

pub(super) struct Session {
    kernel: Kernel,
    /// It includes the principal, so nobody else's request finds the record.
    name: String,
    /// When the record was last read, and what it was; nothing once the session has ended.
    copy: Mutex<(Option<Instant>, Option<Record>)>,
}

impl Session {
    pub(super) fn new(kernel: &Kernel, principal: &str, id: &str) -> Self {
        let name = format!("session 1 {principal:?} {id}");
        Self { kernel: kernel.clone(), name, copy: Mutex::default() }
    }

    pub(super) async fn create(&self, capabilities: Object) -> Result<(), CallError> {
        let record = Record { capabilities, renewed_at: self.kernel.now(), ..Record::default() };
        self.kernel.put_note(&self.name, &record, LIFE).await?;
        *self.copy.lock().await = (Some(Instant::now()), Some(record));
        Ok(())
    }

    pub(super) async fn edit(&self, change: impl Fn(&mut Record)) -> Result<(), CallError> {
        let changed = |record: Option<Record>| {
            let mut record = Record { renewed_at: self.kernel.now(), ..record? };
            change(&mut record);
            Some(record)
        };
        self.kernel.edit_note(&self.name, LIFE, changed).await
    }

    pub(super) async fn end(&self) -> Result<(), CallError> {
        self.kernel.take_note::<Record>(&self.name).await.map(drop)
    }

    /// Has `client` take in what other replicas were told. Says whether the session is still open.
    pub(super) async fn catch_up(&self, client: &Client) -> Result<bool, CallError> {
        let (read_at, copy) = &mut *self.copy.lock().await;
        if read_at.is_some_and(|at| at.elapsed() < FRESH) {
            return Ok(copy.is_some());
        }
        let found = Box::pin(self.read()).await;
        // A session grants nothing, so its copy will do while the store is away.
        let found = found.or_else(|error| copy.clone().ok_or(error).map(Some))?;
        match &found {
            Some(record) => {
                let known = copy.as_ref().map_or(0, Record::cancellations);
                for (_, request) in record.cancelled.iter().filter(|(number, _)| *number > known) {
                    client.cancel(request);
                }
                client.capabilities.get_or_init(|| record.capabilities.clone());
                *client.log_level.lock() = record.log_level;
                client.interest.want(&record.subscriptions);
            }
            None => client.end(),
        }
        (*read_at, *copy) = (Some(Instant::now()), found);
        Ok(copy.is_some())
    }

    async fn read(&self) -> Result<Option<Record>, CallError> {
        let found: Option<Record> = self.kernel.note(&self.name).await?;
        if found.as_ref().is_some_and(|it| self.kernel.now() - it.renewed_at > RENEWAL_MICROS) {
            self.edit(|_| {}).await?;
        }
        Ok(found)
    }

    fn answer_name(&self, question: &str) -> String {
        format!("answer {question:?} {}", self.name)
    }

    /// Leaves an answer for the replica that asked.
    pub(super) async fn relay(&self, question: &str, answer: Answer) -> Result<(), CallError> {
        let answer = answer.map_err(|refusal| (refusal.code, refusal.message));
        self.kernel.put_note(&self.answer_name(question), &answer, ANSWER_LIFE).await
    }

    /// Waits for an answer that the client gives to another replica.
    pub(super) async fn relayed(&self, question: &str) -> Answer {
        let (name, asked) = (self.answer_name(question), Instant::now());
        loop {
            sleep((asked.elapsed() / 10).clamp(FIRST_PAUSE, FRESH)).await;
            let found = self.kernel.note::<Result<Value, (i64, String)>>(&name).await;
            if let Ok(Some(answer)) = found {
                return answer.map_err(|(code, message)| Refusal::new(code, message));
            }
        }
    }
}
