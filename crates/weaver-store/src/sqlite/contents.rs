//! The content of Handles, in files beside the database.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use weaver_kernel::store::{HandleContent, Result};
use weaver_platform::private_file;

use super::Sqlite;
use crate::{handles::Piece, sql::Outcome};

fn absent_as_none<T>(outcome: io::Result<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn remove(folder: &Path, ids: &[String]) -> Outcome<()> {
    for (id, piece) in ids.iter().flat_map(|id| Piece::ALL.map(|piece| (id, piece))) {
        absent_as_none(fs::remove_file(folder.join(piece.name(id)?)))?;
    }
    Ok(())
}

fn write(folder: &Path, id: &str, content: &HandleContent) -> Outcome<()> {
    let withheld = content.withheld.as_deref().map(|sealed| (Piece::Withheld, sealed));
    for (piece, bytes) in [(Piece::Text, content.text.as_bytes())].into_iter().chain(withheld) {
        let path = folder.join(piece.name(id)?);
        if let Err(error) = private_file().open(&path).and_then(|mut file| file.write_all(bytes)) {
            absent_as_none(fs::remove_file(path))?;
            return Err(error.into());
        }
    }
    Ok(())
}

impl Sqlite {
    pub(crate) async fn put_content(
        &self,
        id: &str,
        content: HandleContent,
        gone: Vec<String>,
    ) -> Result<()> {
        let (folder, id) = (self.handles.clone(), id.to_owned());
        let work = move || remove(&folder, &gone).and_then(|()| write(&folder, &id, &content));
        self.database.blocking(work).await
    }

    pub(super) async fn remove_contents(&self, gone: Vec<String>) -> Result<()> {
        if gone.is_empty() {
            return Ok(());
        }
        let folder = self.handles.clone();
        self.database.blocking(move || remove(&folder, &gone)).await
    }

    /// The text, unless it is gone or a power cut left the files short of `stored` bytes.
    pub(crate) async fn whole_text(&self, id: &str, stored: u64) -> Result<Option<Vec<u8>>> {
        let (folder, id) = (self.handles.clone(), id.to_owned());
        let work = move || {
            let withheld = absent_as_none(fs::metadata(folder.join(Piece::Withheld.name(&id)?)))?;
            let withheld = withheld.map_or(0, |file| file.len());
            let text = absent_as_none(fs::read(folder.join(Piece::Text.name(&id)?)))?;
            Ok(text.filter(|text| text.len() as u64 + withheld == stored))
        };
        self.database.blocking(work).await
    }

    pub(crate) async fn withheld(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let (folder, id) = (self.handles.clone(), id.to_owned());
        let work = move || absent_as_none(fs::read(folder.join(Piece::Withheld.name(&id)?)));
        self.database.blocking(work).await
    }
}
