//! Decides how much of each unit a prompt shows. It works on costs alone, and reads no text.
#![expect(clippy::indexing_slicing, reason = "there is one choice for each unit")]

mod ledger;
mod select;

pub(crate) use self::select::select;
use crate::{Conversation, Error, Kind, Reason, Request, entry::Size, render::CardLine};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Choice {
    /// `None` drops the unit.
    pub(crate) size: Option<Size>,
    pub(crate) reason: Reason,
}

impl Choice {
    /// Whether the budget alone decides its fate.
    fn is_open(self) -> bool {
        self.size.is_some() || self.reason == Reason::OverBudget
    }

    pub(crate) fn is_mandatory(self) -> bool {
        matches!(self.reason, Reason::System | Reason::Pinned | Reason::LatestUserTurn)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// One for each unit.
    pub(crate) choices: Vec<Choice>,
    /// How many of the cards' lines are shown.
    pub(crate) cards: usize,
}

impl Plan {
    /// What must stay, whole, and nothing else. Every other plan starts from this one.
    pub(crate) fn mandatory(conversation: &Conversation, request: &Request) -> Result<Self, Error> {
        let choices = conversation.units.iter().enumerate().map(|(position, unit)| {
            let duty = match unit.kind {
                Kind::System => Some(Reason::System),
                _ if conversation.latest_user == Some(position) => Some(Reason::LatestUserTurn),
                _ => unit.pinned.then_some(Reason::Pinned),
            };
            let id = || conversation.first_entry(position).id.to_string();
            let dropped = |reason| Ok(Choice { size: None, reason });
            match (duty, unit.flaw, request.allows(unit.sensitivity)) {
                (Some(_), Some(Reason::NoCall | Reason::NoResult), _) => Err(Error::Unpaired(id())),
                (_, Some(flaw), _) => dropped(flaw),
                (Some(_), _, false) => {
                    Err(Error::TooSensitive { id: id(), sensitivity: unit.sensitivity })
                }
                (Some(reason), _, true) => Ok(Choice { size: Some(Size::Whole), reason }),
                (None, _, false) => dropped(Reason::Sensitive),
                (None, _, true) => dropped(Reason::OverBudget),
            }
        });
        Ok(Self { choices: choices.collect::<Result<_, _>>()?, cards: 0 })
    }

    /// All that may be shown, whole.
    pub(crate) fn with_everything(mut self, cards: &[CardLine]) -> Self {
        for choice in self.choices.iter_mut().filter(|choice| choice.reason == Reason::OverBudget) {
            *choice = Choice { size: Some(Size::Whole), reason: Reason::Fits };
        }
        Self { cards: cards.len(), ..self }
    }

    /// The estimated cost of its units.
    pub(crate) fn cost(&self, conversation: &Conversation, request: &Request) -> usize {
        let sizes =
            self.choices.iter().enumerate().filter_map(|(unit, choice)| Some((unit, choice.size?)));
        sizes.map(|(unit, size)| cost(conversation, request, unit, size)).sum()
    }
}

fn cost(conversation: &Conversation, request: &Request, unit: usize, size: Size) -> usize {
    let unit = &conversation.units[unit];
    match size {
        Size::Whole => unit.whole.get(request.format),
        Size::Short if unit.kind == Kind::ToolCall => unit.short.get(request.format),
        Size::Short | Size::Cut(_) => unit
            .entries
            .iter()
            .map(|&entry| conversation.entries[entry].cost(request.format, size))
            .sum(),
    }
}
