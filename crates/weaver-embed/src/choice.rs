//! Which model to use, and where its files are.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{EmbedError, Progress, download::Hub};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DEFAULT_WEIGHTS: &str = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1";
const DEFAULT_TOKENIZER: &str = "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0";

/// Where a model keeps its weights, smallest first.
const WEIGHTS: [&str; 4] =
    ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
const TOKENIZER: [&str; 1] = ["tokenizer.json"];

/// The embedding model to use.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ModelChoice {
    /// Xenova/all-MiniLM-L6-v2 at 8 bits (23 MB), fetched once and checked against pinned hashes.
    #[default]
    Default,
    /// A folder with `tokenizer.json` and `model_quantized.onnx` or `model.onnx`, the latter two
    /// perhaps under `onnx/`. Nothing is fetched.
    Folder(PathBuf),
    /// A hub repository with those files, as `owner/name` or `owner/name@revision`. Fetched once.
    Hub(String),
}

/// A file's content and its SHA-256.
pub(crate) struct Content {
    pub(crate) bytes: Vec<u8>,
    pub(crate) digest: String,
}

impl Content {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { digest: hex::encode(Sha256::digest(&bytes)), bytes }
    }
}

pub(crate) struct Files {
    pub(crate) weights: Content,
    pub(crate) tokenizer: Content,
}

impl ModelChoice {
    /// Reads a `model` setting. `owner/name` is a repository unless there is such a folder under
    /// `base`; anything else is a folder, relative to `base`.
    pub fn from_setting(setting: &str, base: &Path) -> Self {
        let folder = base.join(setting);
        match setting {
            _ if folder.is_dir() || repository_and_revision(setting).is_none() => {
                Self::Folder(folder)
            }
            DEFAULT_REPOSITORY => Self::Default,
            _ => Self::Hub(setting.into()),
        }
    }

    pub(crate) fn unusable(&self, cause: impl fmt::Display) -> EmbedError {
        EmbedError::Model { model: self.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn files(
        &self,
        endpoint: &str,
        cache: &Path,
        progress: &dyn Fn(Progress),
    ) -> Result<Files, EmbedError> {
        let get = |names: &[&str], pin| {
            let (repository, revision, pin) = match self {
                Self::Folder(folder) => return read_first(folder, names),
                Self::Default => (DEFAULT_REPOSITORY, DEFAULT_REVISION, Some(pin)),
                Self::Hub(name) => match repository_and_revision(name) {
                    Some((repository, revision)) => (repository, revision, None),
                    None => return Err(self.unusable("a repository is named `owner/name`")),
                },
            };
            let hub = Hub {
                url: format!("{}/{repository}/resolve/{revision}", endpoint.trim_end_matches('/')),
                folder: cache.join("models").join(repository).join(revision),
                progress,
            };
            hub.get(names, pin)
        };
        let require = |names: &[&str], pin| {
            get(names, pin)?
                .ok_or_else(|| self.unusable(format!("found no {}", names.join(" or "))))
        };
        Ok(Files {
            tokenizer: require(&TOKENIZER, DEFAULT_TOKENIZER)?,
            weights: require(&WEIGHTS, DEFAULT_WEIGHTS)?,
        })
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => out.write_str(DEFAULT_REPOSITORY),
            Self::Folder(folder) => folder.display().fmt(out),
            Self::Hub(name) => out.write_str(name),
        }
    }
}

pub(crate) fn endpoint() -> String {
    env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty()).unwrap_or(DEFAULT_ENDPOINT.into())
}

/// The parts become folders of the cache, so none may climb out of it.
fn repository_and_revision(name: &str) -> Option<(&str, &str)> {
    let (repository, revision) = name.split_once('@').unwrap_or((name, "main"));
    let (owner, model) = repository.split_once('/')?;
    let plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    [owner, model, revision].into_iter().all(plain).then_some((repository, revision))
}

/// The first of `names` that `folder` has.
pub(crate) fn read_first(folder: &Path, names: &[&str]) -> Result<Option<Content>, EmbedError> {
    let found = names.iter().map(|name| folder.join(name)).find(|path| path.is_file());
    found.map(|path| fs::read(&path).map(Content::new).map_err(EmbedError::file(&path))).transpose()
}
