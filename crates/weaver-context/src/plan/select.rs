//! Spends the budget when not everything fits, on the most useful things first.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    Choice, Plan,
    ledger::{Ledger, leads_with_cards},
};
use crate::{Conversation, Kind, Phase, Reason, Request, entry::Size, render::CardLine};

/// How many of the past's last units come before all that is merely recent.
const LAST_UNITS: usize = 3;
/// Before the latest user turn is cut below this, pinned items are cut too.
const USEFUL_TURN: usize = 128;

/// `margin` is held back from the budget, for when an earlier plan's estimate proved too low.
pub(crate) fn select(
    conversation: &Conversation,
    request: &Request,
    cards: &[CardLine],
    mandatory: &Plan,
    margin: usize,
) -> Plan {
    let mut ledger = Ledger::new(conversation, request, cards, mandatory, margin);
    let unread = ledger.unread_results();
    ledger.fit_mandatory(&unread);
    if leads_with_cards(request.phase) {
        ledger.show_cards(ledger.room * 3 / 4);
    }
    ledger.drop_duplicates();
    ledger.show_unread(&unread);
    if ledger.cost_of_the_rest() <= ledger.room {
        ledger.admit_the_rest();
    }
    ledger.recall();
    ledger.show_the_present();
    ledger.show_recent_results();
    ledger.fill_with_the_past();
    ledger.restore();
    ledger.show_cards(ledger.room);
    ledger.plan
}

/// How many times longer than the least lasting kind this one lasts.
fn lifetime(phase: Phase, kind: Kind) -> usize {
    match (kind, phase) {
        (Kind::Fact, _) => 64,
        (Kind::ToolCall, Phase::Route) => 1,
        (Kind::ToolCall, Phase::Interpret) => 8,
        (Kind::ToolCall, _) => 2,
        _ => 4,
    }
}

impl Ledger<'_> {
    /// The calls whose results came after the last thing that the user or the model said.
    fn unread_results(&self) -> Vec<usize> {
        let last = self.conversation.entries.iter().rev();
        let last =
            last.take_while(|entry| matches!(entry.kind, Kind::Frame | Kind::Fact | Kind::System));
        let results = last.filter(|entry| entry.kind == Kind::Frame).map(|entry| entry.unit);
        let mut units: Vec<usize> = results.filter(|&unit| self.is_optional(unit)).collect();
        units.sort_unstable_by_key(|&unit| Reverse(unit));
        units.dedup();
        units
    }

    /// System text is never cut. The latest user turn is cut first, and pinned items if need be.
    fn fit_mandatory(&mut self, unread: &[usize]) {
        let whole = |reason| self.cost_of(&self.units_with(&[reason]), Size::Whole);
        let beside_system = self.room.saturating_sub(whole(Reason::System));
        let (pinned, turn) = (whole(Reason::Pinned), whole(Reason::LatestUserTurn));
        if pinned + turn > beside_system {
            let (reasons, room): (&[Reason], _) = if pinned + turn.min(USEFUL_TURN) <= beside_system
            {
                (&[Reason::LatestUserTurn], beside_system - pinned)
            } else {
                (&[Reason::LatestUserTurn, Reason::Pinned], beside_system)
            };
            // What is cut anyway should not also crowd out the tools and their results.
            let reserved =
                (self.cost_of_leading_cards() + self.cost_of(unread, Size::Whole)).min(room / 3);
            let units = self.units_with(reasons);
            let size = self.largest_size(&units, room - reserved);
            for unit in units {
                self.plan.choices[unit].size = Some(size);
            }
        }
        for unit in self.units_with(&[Reason::System, Reason::Pinned, Reason::LatestUserTurn]) {
            self.charge(unit, self.spent(unit));
        }
    }

    fn show_cards(&mut self, mut limit: usize) {
        while let Some(line) = self.cards.get(self.plan.cards).filter(|line| line.cost <= limit) {
            limit -= line.cost;
            self.room -= line.cost;
            self.plan.cards += 1;
        }
    }

    /// The later copy stays, or "up", "down", "up" would end on "down".
    fn drop_duplicates(&mut self) {
        for unit in 0..self.checkpoint {
            let copy = self.conversation.units[unit].next_copy;
            if copy.is_some_and(|copy| copy < self.checkpoint && self.plan.choices[copy].is_open())
                && self.is_optional(unit)
            {
                self.plan.choices[unit] = Choice { size: None, reason: Reason::Duplicate };
            }
        }
    }

    /// A model that is not shown its result calls again, so this is cut rather than shrunk.
    fn show_unread(&mut self, unread: &[usize]) {
        let unread: Vec<usize> =
            unread.iter().copied().filter(|&unit| self.is_optional(unit)).collect();
        let before = self.spent_on_past;
        let others = self.cost_of_the_rest() - self.cost_of(&unread, Size::Short);
        let size = self.largest_size(&unread, self.room - others.min(self.room / 4));
        for unit in unread {
            self.grant_or_shorten(unit, size, self.room, Reason::LatestResult);
        }
        // A result too large to stay whole once read is not allowed to crowd out the past.
        self.spent_on_past =
            self.spent_on_past.min(before + self.share_for_results().max(self.step));
    }

    fn cost_of_the_rest(&self) -> usize {
        let rest = self.units_with(&[Reason::OverBudget]);
        rest.into_iter().map(|unit| self.cost(unit, self.first_size(unit))).sum()
    }

    fn admit_the_rest(&mut self) {
        for unit in self.units_with(&[Reason::OverBudget]) {
            self.grant(unit, self.first_size(unit), self.room, Reason::Fits);
        }
    }

    /// Gives up to half of the room to the past units that match the latest user turn.
    fn recall(&mut self) {
        let Some(turn) = self.conversation.latest_user else { return };
        let query = &self.conversation.first_entry(turn).text;
        let size = |unit| self.is_optional(unit).then(|| self.cost(unit, Size::Whole));
        let matches = self.conversation.index.matches(query, self.checkpoint, size);
        let floor = self.room / 2;
        for unit in matches {
            if !self.grant_or_shorten(unit, Size::Whole, self.room - floor, Reason::Relevant) {
                continue;
            }
            if let Some(related) =
                self.conversation.units[unit].related.filter(|&unit| self.is_optional(unit))
            {
                self.grant_or_shorten(
                    related,
                    self.first_size(related),
                    self.room - floor,
                    Reason::Related,
                );
            }
        }
    }

    /// The units after the checkpoint, and the few before it that a follow-up refers to.
    fn show_the_present(&mut self) {
        let present: Vec<usize> = (self.checkpoint..self.plan.choices.len())
            .rev()
            .filter(|&unit| self.is_optional(unit))
            .collect();
        for &unit in &present {
            self.grant_or_shorten(unit, Size::Whole, self.room, Reason::Recent);
        }
        let last = (0..self.checkpoint).rev().filter(|&unit| self.plan.choices[unit].is_open());
        for unit in last.take(LAST_UNITS).collect::<Vec<_>>() {
            if self.is_optional(unit) {
                self.grant_or_shorten(unit, self.first_size(unit), self.room, Reason::Recent);
            }
        }
    }

    fn share_for_results(&self) -> usize {
        match self.request.phase {
            Phase::Route => 0,
            Phase::Call | Phase::Answer => self.allowance / 2,
            Phase::Interpret => self.allowance * 3 / 4,
        }
    }

    /// The past's newest results stay whole, within the phase's share.
    fn show_recent_results(&mut self) {
        let mut share = self.share_for_results();
        for unit in (0..self.checkpoint).rev() {
            if self.kind(unit) != Kind::ToolCall || !self.is_optional(unit) {
                continue;
            }
            let (whole, short) = (self.cost(unit, Size::Whole), self.cost(unit, Size::Short));
            let Some(left) = share.checked_sub(whole) else { return };
            share = left;
            // A result that shrinking would not change takes its turn by age.
            if whole > short && !self.grant(unit, Size::Whole, self.past_room(), Reason::Recent) {
                return;
            }
        }
    }

    /// Admits the past by age, which each kind feels at its own rate.
    fn fill_with_the_past(&mut self) {
        let longest = lifetime(self.request.phase, Kind::Fact);
        let mut youngest_first: BinaryHeap<_> = (0..self.checkpoint)
            .filter(|&unit| self.plan.choices[unit].reason == Reason::OverBudget)
            .map(|unit| {
                let pace = longest / lifetime(self.request.phase, self.kind(unit));
                (Reverse((self.checkpoint - unit) * pace), unit)
            })
            .collect();
        while let Some((_, unit)) = youngest_first.pop() {
            let is_shown = self.grant_or_shorten(
                unit,
                self.first_size(unit),
                self.past_room(),
                Reason::Recent,
            );
            // Stopping here keeps stray old one-liners out; only an unusually large unit is skipped.
            if !is_shown && self.cost(unit, Size::Short) <= self.step {
                return;
            }
        }
    }

    /// Gives what the past has left to its shortened units: the relevant first, then the newest.
    fn restore(&mut self) {
        let mut shortened: Vec<usize> = (0..self.checkpoint)
            .filter(|&unit| {
                self.is_optional(unit) && self.plan.choices[unit].size == Some(Size::Short)
            })
            .collect();
        shortened.sort_by_key(|&unit| {
            Reverse((self.plan.choices[unit].reason == Reason::Relevant, unit))
        });
        for unit in shortened {
            let reason = self.plan.choices[unit].reason;
            if self.grant(unit, Size::Whole, self.past_room(), reason) {
                continue;
            }
            // Part of an old result that nobody asked about says little more than its head.
            let is_wanted = reason == Reason::Relevant || self.kind(unit) != Kind::ToolCall;
            if is_wanted && self.past_room() > self.spent(unit) {
                let size = self.largest_size(&[unit], self.spent(unit) + self.past_room());
                self.grant(unit, size, self.past_room(), reason);
            }
        }
    }
}
