use weaver_contracts::Sensitivity;

/// Why a conversation could not be read or compiled.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A file of events or a transcript is malformed.
    #[error("line {line}: {cause}")]
    Read {
        /// Where the fault, or the record that holds it, starts. The first line is 1.
        line: usize,
        /// What is wrong.
        cause: String,
    },
    /// Two events have this id.
    #[error("the id {0:?} is already used; give each event its own")]
    DuplicateId(String),
    /// What must stay does not fit, even when cut.
    #[error(
        "the system text, pinned items and latest user turn need at least {needed} tokens, and the \
         budget is {budget}; raise the budget, shorten the system text or pin less"
    )]
    BudgetTooSmall {
        /// The size of the smallest prompt.
        needed: usize,
        /// The request's budget.
        budget: usize,
    },
    /// What must stay is too sensitive to show.
    #[error(
        "event {id:?} must stay in the prompt but is {}, which this request does not allow; allow \
         that sensitivity or remove the event", .sensitivity.as_str()
    )]
    TooSensitive {
        /// The event.
        id: String,
        /// Its sensitivity, or that of its call or result if higher.
        sensitivity: Sensitivity,
    },
    /// This pinned call has no result, or this pinned result has no call.
    #[error(
        "event {0:?} is pinned, but a call and its result appear only together; add the missing one or unpin it"
    )]
    Unpaired(String),
    /// There is no user turn to route.
    #[error("the conversation has no user turn to find tools for; add one")]
    NothingToRoute,
    /// A word is not one of its set.
    #[error("{word:?} is not a {set}; use one of: {choices}")]
    UnknownWord {
        /// What was written.
        word: String,
        /// What it should have been.
        set: &'static str,
        /// The words of the set.
        choices: String,
    },
}

/// The value that `word` stands for, in any letter case.
pub(crate) fn choose<T: Copy>(
    set: &'static str,
    word: &str,
    choices: &[(&str, T)],
) -> Result<T, Error> {
    let normal = word.trim().replace(['-', ' '], "_");
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&normal));
    found.map(|(_, value)| *value).ok_or_else(|| Error::UnknownWord {
        word: word.into(),
        set,
        choices: choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "),
    })
}
