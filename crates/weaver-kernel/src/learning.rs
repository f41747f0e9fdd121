//! What one call teaches about the values that later results must hide.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use weaver_mask::{Hidden, Kind, Masker, Placeholder, Sighting, placeholders};

use crate::{
    Authority, CallError, Kernel, Masked,
    authorize::Authorized,
    offload::offload,
    resource::Resource,
    screen::Scanned,
    scrub::secrets_only,
    target::{Target, known_end},
    vault::{Giver, Holdings, Note, Recalled, Viewer},
};

/// The most files of one result whose earlier views are looked up, or for which it is remembered.
const MOST_FILES: usize = 10_000;
/// A value that no heading ties to one file is remembered for so many of those that the call names.
const MOST_GUESSED: usize = 16;

/// Where restoring puts values in a call's arguments.
#[derive(Default)]
pub(crate) struct Placed {
    pub(crate) sightings: Vec<Sighting>,
    /// Secrets that become part of a longer word, where matching whole tokens would miss them.
    joined: Vec<Hidden>,
}

impl Placed {
    pub(crate) fn note(&mut self, text: &str, restored: &Holdings) {
        let lookup = |wanted: Placeholder| Some(&restored.get(&wanted)?.hidden);
        self.sightings.extend(Sighting::of_restored(text, lookup));
        let joins = |byte: Option<&u8>| {
            byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b".[]".contains(byte))
        };
        let bytes = text.as_bytes();
        let joined = placeholders(text).filter(|(at, placeholder)| {
            placeholder.kind() == Kind::Secret
                && (joins(bytes.get(at.start.wrapping_sub(1))) || joins(bytes.get(at.end)))
        });
        self.joined.extend(joined.filter_map(|(_, placeholder)| lookup(placeholder).cloned()));
    }
}

impl Kernel {
    /// What earlier views hid of the files that a call names, and of those that its result `shows`.
    pub(crate) async fn recall(
        &self,
        principal: &str,
        target: &Target,
        shows: BTreeSet<String>,
    ) -> Result<Recalled, CallError> {
        let mut recalled = Recalled::default();
        for file in target.candidates(shows.iter().take(MOST_FILES)) {
            recalled.add(self.0.vault.views.recall(principal, &file).await?);
        }
        Ok(recalled)
    }

    /// Takes in what a call has sent, before its result is masked.
    pub(crate) async fn learn_from_arguments(
        &self,
        authority: &Authority,
        call: &Authorized,
    ) -> Result<(), CallError> {
        let (vault, principal) = (&self.0.vault, authority.principal());
        vault.note(Note::Joined, principal, call.placed.joined.clone()).await?;
        if call.entry.tool.read_only {
            return Ok(());
        }
        let (written, holder) = (call.written.clone(), authority.clone());
        let named = offload(written.len(), move || Ok(named_secrets(&holder, &written))).await?;
        vault.note(Note::Written, principal, named).await?;
        if let Some((from, to)) = call.target.moves() {
            vault.views.carry(principal, &from, &to, self.now()).await?;
        }
        if call.placed.sightings.is_empty() {
            return Ok(());
        }
        let recalled = self.recall(principal, &call.target, BTreeSet::new()).await?;
        let viewer = Viewer { principal, shares: false };
        for file in call.target.files().iter().take(MOST_GUESSED) {
            let sightings = call.placed.sightings.clone();
            vault.views.keep(viewer, file, sightings, &recalled, self.now()).await?;
        }
        Ok(())
    }

    /// Stores what masking a call's result hid, and where.
    pub(crate) async fn learn_from_result(
        &self,
        authority: &Authority,
        call: &Authorized,
        scanned: Scanned,
    ) -> Result<Masked, CallError> {
        let Scanned { masked, mut hidden, sightings, recalled } = scanned;
        let (vault, principal, target) = (&self.0.vault, authority.principal(), &call.target);
        if hidden.tool_secrets().next().is_some() {
            hidden.credit_caller(|value| vault.has_written(principal, value));
            let (written, restored) = (call.written.clone(), call.restored.clone());
            hidden = offload(written.len() + hidden.by_tool.len() * 64, move || {
                hidden.credit_arguments(&written, &restored);
                Ok(hidden)
            })
            .await?;
        }

        let supplied = hidden.by_caller.iter().map(|one| one.value().to_owned()).collect();
        let place = target.clone();
        let sorted =
            offload(sightings.len() * 64, move || Ok(by_file(&place, sightings, &supplied)));
        for ((file, shares), sightings) in sorted.await? {
            let viewer = Viewer { principal, shares };
            vault.views.keep(viewer, &file, sightings, &recalled, self.now()).await?;
        }

        for (values, giver) in [(hidden.by_tool, Giver::Tool), (hidden.by_caller, Giver::Caller)] {
            self.keep_for_each_file(authority, target, &masked, &values, giver).await?;
            self.keep_hidden(authority, &target.source, values, giver).await?;
        }
        Ok(masked)
    }

    /// Lets each secret go back to the file that held it, where the call names that file in a
    /// roundabout way or among others.
    async fn keep_for_each_file(
        &self,
        authority: &Authority,
        target: &Target,
        masked: &Masked,
        values: &[Hidden],
        giver: Giver,
    ) -> Result<(), CallError> {
        let secrets = values.iter().filter(|one| one.placeholder().kind() == Kind::Secret);
        let secrets: HashMap<_, _> = secrets.map(|one| (one.placeholder(), one)).collect();
        if secrets.is_empty() {
            return Ok(());
        }
        let all = || secrets.keys().copied().collect::<Vec<_>>();
        let files = match (&target.local_file, target.versioned_file(), &target.source.resource) {
            (Some(file), ..) => vec![(Some(target.local_source(file)), all())],
            (None, Some(path), _) => target.each_of(&[path]).into_iter().zip([all()]).collect(),
            (None, None, Resource::Vague(_)) => {
                let (paths, shown): (Vec<_>, Vec<_>) = masked.files().into_iter().unzip();
                target.each_of(&paths).into_iter().zip(shown).collect()
            }
            (None, None, _) => Vec::new(),
        };
        for (source, shown) in files {
            let Some(source) = source.filter(|source| *source != target.source) else { continue };
            let shown: BTreeSet<Placeholder> = shown.into_iter().collect();
            let held = shown.iter().filter_map(|one| secrets.get(one)).map(|one| (*one).clone());
            self.keep_hidden(authority, &source, held.collect(), giver).await?;
        }
        Ok(())
    }
}

/// The values in a call's arguments that would be taken for secrets by their names if read back.
fn named_secrets(authority: &Authority, written: &str) -> Vec<Hidden> {
    let rules = secrets_only();
    let mut masker = Masker::new(authority.mask_key(), &rules, &[]);
    // What cannot be scanned here is withheld when it is read back.
    let _ = masker.mask_text(written);
    let mut found = masker.finish();
    let named: HashSet<&str> = found.sightings.iter().map(Sighting::value).collect();
    found.hidden.retain(|hidden| named.contains(hidden.value()));
    found.hidden
}

/// Sorts sightings by the file that they were made in, and by whether other principals share them.
/// A heading or a word of a command may name any file, so neither alone shares anything.
fn by_file(
    target: &Target,
    sightings: Vec<Sighting>,
    supplied: &HashSet<String>,
) -> BTreeMap<(Arc<str>, bool), Vec<Sighting>> {
    let mut sorted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    if sightings.is_empty() {
        return sorted;
    }
    let certain = target.named_files();
    let named: Vec<Arc<str>> = target.files().into_iter().map(Arc::from).collect();
    if let [only] = &named[..]
        && supplied.is_empty()
        && sightings.iter().all(|one| one.file().is_none())
    {
        return [((only.clone(), !certain.is_empty()), sightings)].into();
    }
    for sighting in sightings {
        let is_given = !supplied.contains(sighting.value());
        let heading = sighting.file().map(|file| Arc::from(known_end(&target.locate(file))));
        let is_named = heading.as_ref().is_some_and(|file| named.contains(file));
        let guessed =
            if is_named || (heading.is_some() && named.len() > 1) { 0 } else { MOST_GUESSED };
        let headed = heading.filter(|_| sorted.len() < MOST_FILES).map(|file| (file, is_named));
        let files = named.iter().take(guessed).map(|file| (file.clone(), named.len() == 1));
        for (file, is_sure) in headed.into_iter().chain(files) {
            let is_shared = is_sure && is_given && certain.iter().any(|named| **named == *file);
            sorted.entry((file, is_shared)).or_default().push(sighting.clone());
        }
    }
    sorted
}
