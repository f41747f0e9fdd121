//! What the router knows of English and of computing, whatever the catalogue.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use crate::words::term;

/// Words that tools' authors use for one another, a group a line.
const SYNONYMS: &str = "
    get fetch retrieve obtain read show view
    search find lookup query discover
    create make generate new build add
    write save store
    delete remove erase drop
    update edit modify change
    run execute
    start launch
    stop kill terminate
    calculate compute
    check verify validate
    folder directory dir
    image picture photo
    info information details
    repo repository
    docs documentation
    email mail
    config configuration settings
    db database
    ticket issue bug";

/// Verbs that open a request, and so a new clause.
const ACTIONS: &str =
    "add analyse analyze apply assign book build calculate call cancel change check
    close commit compare compute convert copy count create delete deploy describe determine download
    draw edit email estimate execute explain export extract fetch find fix generate get identify
    import install list load look make merge move notify obtain open perform plan play post print
    publish push put read recommend remove rename reply retrieve run save scan schedule search send
    set share show sort start stop store submit suggest summarise summarize test translate update
    upload verify view write";

/// Other words that open a clause.
const OPENERS: &str =
    "also can could give help how i let please provide tell then what when where which who";

/// Words that point back to an earlier turn.
const REFERENCES: &str = "again her him it its one ones same that them there these they this those";

type Set = LazyLock<HashSet<&'static str>>;

/// Grammar and politeness, which say nothing of a tool.
pub(crate) fn is_stop_word(word: &str) -> bool {
    static WORDS: Set =
        LazyLock::new(|| include_str!("stop_words.txt").split_whitespace().collect());
    WORDS.contains(word)
}

pub(crate) fn opens_clause(word: &str) -> bool {
    static WORDS: Set =
        LazyLock::new(|| ACTIONS.split_whitespace().chain(OPENERS.split(' ')).collect());
    WORDS.contains(word)
}

pub(crate) fn refers_back(word: &str) -> bool {
    REFERENCES.split(' ').any(|known| known == word)
}

/// Whether a term says what to do, and not what to do it to.
pub(crate) fn is_action(stem: &str) -> bool {
    static TERMS: LazyLock<HashSet<String>> =
        LazyLock::new(|| ACTIONS.split_whitespace().filter_map(term).collect());
    TERMS.contains(stem)
}

/// The other terms of a term's group.
pub(crate) fn synonyms(stem: &str) -> &'static [String] {
    static GROUPS: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
        let mut groups = HashMap::new();
        for line in SYNONYMS.lines() {
            let group: Vec<_> = line.split_whitespace().filter_map(term).collect();
            for one in &group {
                groups.insert(
                    one.clone(),
                    group.iter().filter(|other| *other != one).cloned().collect(),
                );
            }
        }
        groups
    });
    GROUPS.get(stem).map_or(&[], Vec::as_slice)
}

/// What a file with this extension is called, and whether any tool for text files can handle it.
pub(crate) fn file_kind(extension: &str) -> Option<(&'static str, bool)> {
    Some(match extension {
        "txt" | "rst" => ("text", true),
        "log" => ("log", true),
        "md" => ("markdown", true),
        "html" | "htm" => ("html", true),
        "json" | "jsonl" => ("json", true),
        "yaml" | "yml" | "toml" | "ini" | "conf" | "env" => ("configuration", true),
        "xml" => ("xml", true),
        "py" => ("python", true),
        "js" | "jsx" | "ts" | "tsx" | "rs" | "go" | "java" | "cpp" | "rb" | "php" | "css" => {
            ("code", true)
        }
        "csv" | "tsv" => ("csv", false),
        "pdf" => ("pdf", false),
        "doc" | "docx" | "odt" => ("word document", false),
        "xls" | "xlsx" | "ods" => ("excel spreadsheet", false),
        "ppt" | "pptx" | "odp" => ("powerpoint presentation", false),
        "ipynb" => ("notebook", false),
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "svg" => ("image", false),
        "mp3" | "wav" | "flac" | "ogg" | "m4a" => ("audio", false),
        "mp4" | "mov" | "mkv" | "webm" => ("video", false),
        "zip" | "tar" | "gz" => ("archive", false),
        _ => return None,
    })
}
