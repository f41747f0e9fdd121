//! Applying a plan on the record, and undoing it from that record.

use std::{
    collections::BTreeMap,
    fmt, fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use weaver_config::{Node, Written, client::is_weaver, read_text};

use crate::{
    Machine, SetupError,
    client_file::ClientFile,
    files::{self, Readers, Result},
};

const VERSION: u32 = 1;

/// A file as it was found, and as it is to be.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) before: Option<Vec<u8>>,
    pub(crate) text: Option<String>,
    /// Empty for Weaver's own files.
    pub(crate) edits: Vec<Edit>,
}

/// In the table at `keys`, `entry` took the place of `moved`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) keys: Vec<String>,
    pub(crate) entry: String,
    pub(crate) moved: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    file: PathBuf,
    /// The backup's name; none if the file was new.
    backup: Option<String>,
    /// The digest of what was written.
    written: String,
    edits: Vec<Edit>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    records: Vec<Record>,
}

/// The record of what was written, held by one process at a time.
struct Journal {
    path: PathBuf,
    contents: Contents,
    _lock: fs::File,
}

pub(crate) fn backups(folder: &Path) -> PathBuf {
    folder.join("backups")
}

fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_string()
}

impl Journal {
    fn open(backups: &Path) -> Result<Self> {
        let lock = weaver_platform::create_private_folder(backups)
            .and_then(|()| fs::File::create(backups.join("lock")));
        let lock = lock
            .and_then(|file| file.lock().map(|()| file))
            .map_err(SetupError::io("lock", backups))?;
        let path = backups.join("journal.json");
        let contents = match files::read(&path)? {
            None => Some(Contents { version: VERSION, records: Vec::new() }),
            Some(bytes) => serde_json::from_slice(&bytes).ok(),
        };
        let problem = "it is damaged or from a newer Weaver; restore from the backups beside it, then remove it";
        let contents = contents
            .filter(|it| it.version == VERSION)
            .ok_or_else(|| SetupError::new(&path, problem))?;
        Ok(Self { path, contents, _lock: lock })
    }

    fn save(&self) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(&self.contents)
            .map_err(|it| SetupError::new(&self.path, it.to_string()))?;
        files::write(&self.path, &bytes, Readers::Owner)
    }
}

pub(crate) fn apply(folder: &Path, changes: &BTreeMap<PathBuf, Change>) -> Result<()> {
    let backups = backups(folder);
    let mut journal = Journal::open(&backups)?;
    for (path, change) in changes {
        if files::read(path)? != change.before {
            return Err(SetupError::new(
                path,
                "it has just changed, so nothing was written; close its client and try again",
            ));
        }
    }
    // Configurations first, so that a crash never leaves a client pointing at nothing.
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|(_, change)| !change.edits.is_empty());
    for (path, Change { before, text, edits }) in changes {
        let bytes = files::in_style_of(before.as_deref(), text.as_deref().unwrap_or_default());
        let mut backup = None;
        if let Some(before) = before {
            let name = format!(
                "{:.12}-{}",
                digest(before),
                path.file_name().unwrap_or_default().display()
            );
            files::write(&backups.join(backup.insert(name)), before, Readers::Owner)?;
        }
        let record =
            Record { file: path.clone(), backup, written: digest(&bytes), edits: edits.clone() };
        journal.contents.records.push(record);
        journal.save()?;
        files::write(
            path,
            &bytes,
            if edits.is_empty() { Readers::Owner } else { Readers::AsBefore },
        )?;
    }
    Ok(())
}

/// Makes `edit` of `file` part of the last set-up, so that undo does not take it for a person's.
pub fn amend(machine: &Machine, file: &Path, edit: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut journal = Journal::open(&backups(machine.config_folder()))?;
    let (real, current) = (files::real_path(file), || files::read(file));
    let before = current()?.map(|bytes| digest(&bytes));
    edit()?;
    let last = journal.contents.records.iter_mut().rfind(|record| record.file == real);
    if let Some(record) = last.filter(|record| Some(&record.written) == before.as_ref()) {
        record.written = digest(&current()?.unwrap_or_default());
    }
    journal.save()
}

/// What [`undo`] did. `Display` shows it to a person.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Undone {
    /// Files that have their servers back, or are as they were.
    pub restored: Vec<PathBuf>,
    /// Configurations that set-up made and nobody has edited.
    pub removed: Vec<PathBuf>,
    /// Configurations that were edited since, and so are left as they are.
    pub kept: Vec<PathBuf>,
}

/// Reverses every run of set-up, and keeps whatever was edited since. Backups stay.
/// After an error, running it again carries on from the file that failed.
pub fn undo(machine: &Machine) -> Result<Undone> {
    let (backups, mut undone) = (backups(machine.config_folder()), Undone::default());
    if !backups.exists() {
        return Ok(undone);
    }
    let mut journal = Journal::open(&backups)?;
    while let Some(record) = journal.contents.records.pop() {
        let (file, backup) = (&record.file, record.backup.as_ref().map(|name| backups.join(name)));
        if let Some(now) = files::read(file)? {
            let list = match (backup, digest(&now) == record.written) {
                (None, true) => {
                    fs::remove_file(file).map_err(SetupError::io("remove", file))?;
                    &mut undone.removed
                }
                (Some(backup), true) => {
                    let before = fs::read(&backup).map_err(SetupError::io("read", &backup))?;
                    files::write(file, &before, Readers::AsBefore)?;
                    &mut undone.restored
                }
                (Some(backup), false) if !record.edits.is_empty() => {
                    let text = put_back(&record, &Written::parse(file, &read_text(&backup)?)?)?;
                    files::write(file, &files::in_style_of(Some(&now), &text), Readers::AsBefore)?;
                    &mut undone.restored
                }
                (_, false) => &mut undone.kept,
            };
            if !list.contains(file) {
                list.push(file.clone());
            }
        }
        journal.save()?;
    }
    Ok(undone)
}

/// The text of a client's file that was edited since, with its servers back in it.
fn put_back(record: &Record, before: &Written) -> Result<String> {
    let text = read_text(&record.file)?;
    let now = Written::parse(&record.file, &text)?;
    let mut file = ClientFile::parse(
        &record.file,
        &text,
        now.is_json(),
        record.edits.iter().map(|it| &it.keys),
    )?;
    for Edit { keys, entry, moved } in &record.edits {
        let was = |name: &str| before.root.find(keys)?.get(name);
        let is = |name: &str| now.root.find(keys)?.get(name);
        let is_ours = is(entry).is_some_and(|it| is_weaver(entry, it));
        // A server of the same name that was added since is the newer wish.
        let missing =
            moved.iter().filter(|name| is(name).is_none()).chain(is_ours.then_some(entry));
        let added: Vec<(&str, &Node)> =
            missing.filter_map(|name| Some((name.as_str(), was(name)?))).collect();
        let is_new = was(entry).is_none();
        file.edit(keys, (is_ours && is_new).then_some(entry.as_str()).as_slice(), &added);
        if is_new {
            file.allow(entry, false);
        }
    }
    Ok(file.text())
}

impl fmt::Display for Undone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("restored", &self.restored),
            ("removed", &self.removed),
            ("kept, as it was edited:", &self.kept),
        ];
        let lines = lists.iter().flat_map(|(done, files)| {
            files.iter().map(move |it| format!("{done} {}", it.display()))
        });
        let text = lines.collect::<Vec<_>>().join("\n");
        f.write_str(if text.is_empty() { "There is nothing to undo." } else { &text })
    }
}
