//! The accounts of a plan in the making.
//!
//! A window that slid with each turn would change the prompt's start every time, and no provider's
//! cache would hit. So a checkpoint advances in steps of a quarter of the budget. Units before it,
//! the past, share a fixed allowance, and are chosen alike until the checkpoint moves. Units after
//! it are appended whole, into the quarter that the allowance leaves free.

use super::{Plan, cost};
use crate::{
    Conversation, Kind, Phase, Reason, Request,
    entry::Size,
    render::{self, CardLine},
};

pub(super) fn leads_with_cards(phase: Phase) -> bool {
    matches!(phase, Phase::Route | Phase::Call)
}

pub(super) struct Ledger<'a> {
    pub(super) conversation: &'a Conversation,
    pub(super) request: &'a Request,
    pub(super) cards: &'a [CardLine],
    pub(super) plan: Plan,
    /// Tokens that nothing has claimed.
    pub(super) room: usize,
    /// The first unit that is not in the past.
    pub(super) checkpoint: usize,
    pub(super) step: usize,
    /// What the past may cost, and costs so far, without system text and pinned items.
    pub(super) allowance: usize,
    pub(super) spent_on_past: usize,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(
        conversation: &'a Conversation,
        request: &'a Request,
        cards: &'a [CardLine],
        mandatory: &Plan,
        margin: usize,
    ) -> Self {
        let budget = request.budget.saturating_sub(render::envelope(request.format));
        let mut ledger = Self {
            conversation,
            request,
            cards,
            plan: mandatory.clone(),
            room: budget.saturating_sub(margin),
            checkpoint: 0,
            step: 0,
            allowance: 0,
            spent_on_past: 0,
        };
        let fixed = ledger.units_with(&[Reason::System, Reason::Pinned]);
        let free = budget.saturating_sub(ledger.cost_of(&fixed, Size::Whole));
        ledger.step = (free / 4).max(1);
        // Rounded, so that a slightly longer card does not move the past.
        let for_cards = ledger.cost_of_leading_cards().next_multiple_of(ledger.step.div_ceil(2));
        ledger.allowance = free.saturating_sub(ledger.step + for_cards);
        ledger.checkpoint = ledger.find_checkpoint();
        ledger
    }

    /// The first unit that starts at or after the last multiple of `step` tokens.
    fn find_checkpoint(&self) -> usize {
        let costs = (0..self.plan.choices.len()).map(|unit| {
            if self.plan.choices[unit].is_open() { self.cost(unit, Size::Whole) } else { 0 }
        });
        let total: usize = costs.clone().sum();
        let boundary = total - total % self.step;
        let starts = costs.scan(0, |end, cost| Some(std::mem::replace(end, *end + cost)));
        starts.take_while(|&start| start < boundary).count()
    }

    pub(super) fn cost(&self, unit: usize, size: Size) -> usize {
        cost(self.conversation, self.request, unit, size)
    }

    pub(super) fn cost_of(&self, units: &[usize], size: Size) -> usize {
        units.iter().map(|&unit| self.cost(unit, size)).sum()
    }

    pub(super) fn cost_of_leading_cards(&self) -> usize {
        let leads = leads_with_cards(self.request.phase);
        self.cards.iter().filter(|_| leads).map(|line| line.cost).sum()
    }

    /// What a unit costs as things stand.
    pub(super) fn spent(&self, unit: usize) -> usize {
        self.plan.choices[unit].size.map_or(0, |size| self.cost(unit, size))
    }

    pub(super) fn kind(&self, unit: usize) -> Kind {
        self.conversation.units[unit].kind
    }

    pub(super) fn units_with(&self, reasons: &[Reason]) -> Vec<usize> {
        let units = 0..self.plan.choices.len();
        units.filter(|&unit| reasons.contains(&self.plan.choices[unit].reason)).collect()
    }

    pub(super) fn is_optional(&self, unit: usize) -> bool {
        self.plan.choices[unit].is_open() && !self.plan.choices[unit].is_mandatory()
    }

    /// What the past may still take.
    pub(super) fn past_room(&self) -> usize {
        self.allowance.saturating_sub(self.spent_on_past).min(self.room)
    }

    /// The size at which a unit first enters: results shrink before anything is dropped.
    pub(super) fn first_size(&self, unit: usize) -> Size {
        if self.kind(unit) == Kind::ToolCall { Size::Short } else { Size::Whole }
    }

    /// The largest size at which `units` together cost at most `limit`, or else the smallest.
    pub(super) fn largest_size(&self, units: &[usize], limit: usize) -> Size {
        if self.cost_of(units, Size::Whole) <= limit {
            return Size::Whole;
        }
        let (mut low, mut high) = (0, limit);
        while low < high {
            let middle = high - (high - low) / 2;
            if self.cost_of(units, Size::Cut(middle)) <= limit {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        Size::Cut(low)
    }

    pub(super) fn charge(&mut self, unit: usize, tokens: usize) {
        self.room = self.room.saturating_sub(tokens);
        let is_fixed = matches!(self.plan.choices[unit].reason, Reason::System | Reason::Pinned);
        if unit < self.checkpoint && !is_fixed {
            self.spent_on_past += tokens;
        }
    }

    /// Shows at least `size` of a unit, if that takes at most `limit` more tokens.
    pub(super) fn grant(&mut self, unit: usize, size: Size, limit: usize, reason: Reason) -> bool {
        let extra = self.cost(unit, size).saturating_sub(self.spent(unit));
        if extra > limit.min(self.room) {
            return false;
        }
        let choice = &mut self.plan.choices[unit];
        if choice.size.is_none() || choice.reason == Reason::Fits {
            choice.reason = reason;
        }
        if extra > 0 {
            choice.size = Some(size);
            self.charge(unit, extra);
        }
        true
    }

    /// Grants `size`, or failing that the short form.
    pub(super) fn grant_or_shorten(
        &mut self,
        unit: usize,
        size: Size,
        limit: usize,
        reason: Reason,
    ) -> bool {
        self.grant(unit, size, limit, reason) || self.grant(unit, Size::Short, limit, reason)
    }
}
