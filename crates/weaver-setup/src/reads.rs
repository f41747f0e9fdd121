//! Tools that only read, though their server does not say so.

use std::path::Path;

use weaver_config::{Globs, read_text};

use crate::{
    SetupError,
    config_file::ConfigFile,
    files::{self, Readers},
};

const READING: &str = "get list read search find describe show view lookup count inspect status \
    diff log logs stat info grep";
/// One of these anywhere is enough to doubt a name, even where it is a noun.
const DOUBTFUL: &str = "and or then create add insert update upsert set put post patch edit write \
    save delete remove drop clear purge reset destroy kill stop start restart run exec execute eval \
    send reply publish push merge commit apply move rename replace copy upload download import \
    install deploy approve reject cancel close mark toggle enable disable grant revoke rotate \
    refresh sync lock unlock claim acquire pop consume pay transfer buy sell submit invoke call \
    trigger generate change modify archive restore assign subscribe ack append truncate fix \
    sql query shell command token password secret secrets credentials login";
/// Words that are as often nouns, or verbs that write, as in `log_event` and `clean_list`.
const ONLY_FIRST: &str = "count view";
const ONLY_LAST: &str = "status diff log logs stat info";

/// Whether a tool's name says that it only reads. A name is no proof, so a person confirms.
pub fn looks_like_read(tool: &str) -> bool {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in tool.chars() {
        if previous.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character.to_ascii_lowercase() } else { ' ' });
        previous = character;
    }
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    // The verb comes first, or after the product's name.
    let is_verb = |(at, word): (usize, &&str)| {
        is_in(READING, word)
            && (at == 0 || !is_in(ONLY_FIRST, word))
            && (at + 1 == words.len() || !is_in(ONLY_LAST, word))
    };
    words.iter().take(2).enumerate().any(is_verb) && !words.iter().any(|word| is_in(DOUBTFUL, word))
}

/// Adds `tools`, by their exact names, to a server's `read_only` in a `weaver.toml`.
pub fn mark_read_only(
    config: &Path,
    server: &str,
    tools: &[impl AsRef<str>],
) -> Result<(), SetupError> {
    let mut file = ConfigFile::parse(config, Some(&read_text(config)?))?;
    let key = file.servers().find(|(name, ..)| name == server).map(|(_, key, _)| key.to_owned());
    let key = key.ok_or_else(|| SetupError::new(config, format!("it has no server `{server}`")))?;
    let globs: Vec<String> = tools.iter().map(|tool| Globs::escape(tool.as_ref())).collect();
    file.extend(&["servers", &key], "read_only", &globs)?;
    let bytes = files::in_style_of(files::read(config)?.as_deref(), &file.text());
    files::write(config, &bytes, Readers::AsBefore)
}
