//! Keeps a router's vectors up to date.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    path::Path,
    sync::Arc,
    thread,
};

use parking_lot::RwLock;
use rten::ThreadPool;
use weaver_router::{Embedder, Router, Vector};

use crate::{
    EmbedError, ModelChoice, Progress,
    cache::{Cache, Key, key},
    choice::endpoint,
    model::Model,
};

/// How many texts a thread embeds between saves: the most that an interruption loses.
const BATCH: usize = 32;
/// Enough to be quick, and few enough to leave a large machine usable.
const MAX_THREADS: usize = 8;

/// A loaded model and its cache of vectors.
pub struct Semantic {
    choice: ModelChoice,
    model: Arc<Model>,
    cache: Cache,
}

impl Semantic {
    /// Loads the model. One that `cache_dir` lacks is first fetched from huggingface.co, or from
    /// `HF_ENDPOINT`; after that the network is never used.
    pub fn open(
        cache_dir: &Path,
        choice: &ModelChoice,
        progress: &dyn Fn(Progress),
    ) -> Result<Self, EmbedError> {
        let files = choice.files(&endpoint(), cache_dir, progress)?;
        let identity = format!("{} {}", files.weights.digest, files.tokenizer.digest);
        let model = Model::load(files.weights.bytes, &files.tokenizer.bytes)
            .map_err(|cause| choice.unusable(cause))?;
        let dimensions = model.embed("").map_err(|cause| choice.unusable(cause))?.to_bytes().len();
        let cache = Cache::new(cache_dir, &identity, dimensions);
        Ok(Self { choice: choice.clone(), model: Arc::new(model), cache })
    }

    /// Gives `router` the model and every vector that it lacks, and returns once it is hybrid.
    /// Call it again after each update. The lock is not held while embedding, so queries and
    /// updates go on. Work is saved as it is done, and shared with other processes.
    pub fn fill(
        &self,
        router: &RwLock<Router>,
        progress: &dyn Fn(Progress),
    ) -> Result<(), EmbedError> {
        router.write().set_embedder(self.model.clone());
        loop {
            let texts = router.read().unembedded();
            if texts.is_empty() {
                return Ok(());
            }
            let vectors = self.vectors(texts, progress)?;
            router.write().add_vectors(&vectors);
        }
    }

    fn vectors(
        &self,
        texts: Vec<String>,
        progress: &dyn Fn(Progress),
    ) -> Result<HashMap<String, Vector>, EmbedError> {
        let unusable = EmbedError::file(&self.cache.path);
        let mut wanted: HashMap<_, _> = texts.into_iter().map(|text| (key(&text), text)).collect();
        let (mut found, mut offset) = (HashMap::with_capacity(wanted.len()), 0);
        self.cache.read(&mut offset, &mut wanted, &mut found).map_err(&unusable)?;
        if wanted.is_empty() {
            return Ok(found);
        }
        // Each process takes its own order, so that several divide the work and seldom repeat it.
        let (mut queue, order) = (Vec::from_iter(wanted.keys().copied()), RandomState::new());
        queue.sort_by_cached_key(|key| order.hash_one(key));
        let total = queue.len() as u64;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min(MAX_THREADS).min(queue.len().div_ceil(BATCH));
        let pools: Vec<_> =
            (0..threads).map(|_| Arc::new(ThreadPool::with_num_threads(1))).collect();
        let mut queue = queue.into_iter();
        loop {
            progress(Progress::Embed { done: total - wanted.len() as u64, total });
            let waiting = queue.by_ref().filter_map(|key| Some((key, wanted.remove(&key)?)));
            let batch: Vec<_> = waiting.take(BATCH * threads).collect();
            if batch.is_empty() {
                return Ok(found);
            }
            let made = self.embed_all(&batch, &pools)?;
            self.cache.append(&made).map_err(&unusable)?;
            found
                .extend(batch.into_iter().zip(made).map(|((_, text), (_, vector))| (text, vector)));
            self.cache.read(&mut offset, &mut wanted, &mut found).map_err(&unusable)?;
        }
    }

    fn embed_all(
        &self,
        batch: &[(Key, String)],
        pools: &[Arc<ThreadPool>],
    ) -> Result<Vec<(Key, Vector)>, EmbedError> {
        let embed = |share: &[(Key, String)], pool| -> Result<Vec<_>, EmbedError> {
            let one =
                |text| self.model.embed_on(pool, text).map_err(|cause| self.choice.unusable(cause));
            share.iter().map(|(key, text)| Ok((*key, one(text)?))).collect()
        };
        thread::scope(|scope| {
            let shares = batch.chunks(BATCH).zip(pools);
            let workers: Vec<_> =
                shares.map(|(share, pool)| scope.spawn(move || embed(share, pool))).collect();
            // All are joined first: the scope would pass on the panic of one that was not.
            let ended: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
            let mut made = Vec::new();
            for share in ended {
                made.extend(share.map_err(|_| self.choice.unusable("it crashed"))??);
            }
            Ok(made)
        })
    }
}
