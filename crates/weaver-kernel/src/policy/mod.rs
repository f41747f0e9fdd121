//! One decision from the allow, ask and deny lists and the Cedar file.

mod cedar;
mod context;
mod explain;
mod lint;

use std::{fmt, sync::Arc, time::Duration};

use serde::Serialize;
use weaver_contracts::{Object, Tool};

use self::cedar::CedarRule;
pub use self::{
    cedar::{Cedar, CedarError},
    explain::{Explanation, Finding, Replayed},
};
use crate::{Globs, Labelled, Labels, store::Rate};

/// Which capabilities run, need a person's approval, or are refused. Deny beats ask beats allow.
/// With no rule, a read runs and anything else asks.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Run without asking.
    pub allow: Globs,
    /// Always ask.
    pub ask: Globs,
    /// Never run, and never show.
    pub deny: Globs,
    /// Rules on principals, roles, annotations and arguments.
    pub cedar: Option<Arc<Cedar>>,
    /// Pairs of servers, from and to, between which personal data may be restored without asking.
    pub share: Vec<(String, String)>,
    /// How often each principal may call.
    pub rate_limits: Vec<RateLimit>,
    /// Which tools are private, untrusted or outbound.
    pub labels: Vec<Labelled>,
}

/// At most `calls` calls to `tools` by one principal in any stretch of `per`.
#[derive(Debug, Clone)]
pub struct RateLimit {
    /// Globs over capability ids.
    pub tools: Globs,
    /// How many calls.
    pub calls: u32,
    /// In how long.
    pub per: Duration,
}

/// What the policy does with a call, from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It runs.
    Allow,
    /// A person must approve.
    Ask,
    /// It is refused.
    Deny,
}

impl Effect {
    /// Its name in the configuration and the audit log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

/// Who calls what.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) principal: &'a str,
    pub(crate) roles: &'a [String],
    pub(crate) tool: &'a Tool,
}

/// A rule that applies to a call.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Ground<'a> {
    Listed(Effect, &'a str),
    Cedar(&'a CedarRule),
    /// The rule could not be evaluated, and why.
    Failed(&'a CedarRule, &'static str),
    ReadOnly,
    NotReadOnly,
}

impl Ground<'_> {
    pub(crate) fn effect(&self) -> Effect {
        match self {
            Self::Listed(effect, _) => *effect,
            Self::Cedar(rule) => rule.effect,
            Self::Failed(..) => Effect::Deny,
            Self::ReadOnly => Effect::Allow,
            Self::NotReadOnly => Effect::Ask,
        }
    }

    /// What an "always" is tied to. It survives a rule's move to another line, but not its change.
    pub(crate) fn identity(&self) -> &str {
        match self {
            Self::Cedar(rule) | Self::Failed(rule, _) => &rule.digest,
            Self::Listed(..) => "listed",
            Self::ReadOnly | Self::NotReadOnly => "default",
        }
    }
}

impl fmt::Display for Ground<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(effect, glob) => {
                write!(f, "the policy's {} list has \"{glob}\"", effect.as_str())
            }
            Self::Cedar(rule) => match &rule.reason {
                Some(reason) => write!(f, "{} says \"{reason}\"", rule.name),
                None => write!(f, "{} applies", rule.name),
            },
            Self::Failed(rule, why) => write!(f, "{} cannot be evaluated, as {why}", rule.name),
            Self::ReadOnly => f.write_str("it is read-only"),
            Self::NotReadOnly => f.write_str("it is not marked read-only"),
        }
    }
}

/// The policy's answer.
pub(crate) struct Ruling<'a> {
    pub(crate) effect: Effect,
    /// Every rule that applies, or else the default.
    pub(crate) grounds: Vec<Ground<'a>>,
    /// The rules that cannot be judged without the arguments.
    pub(crate) open: Vec<&'a CedarRule>,
}

impl<'a> Ruling<'a> {
    fn of(mut grounds: Vec<Ground<'a>>, tool: &Tool) -> Self {
        if grounds.is_empty() {
            grounds.push(if tool.read_only { Ground::ReadOnly } else { Ground::NotReadOnly });
        }
        let effect = grounds.iter().map(Ground::effect).max().unwrap_or(Effect::Deny);
        Self { effect, grounds, open: Vec::new() }
    }

    pub(crate) fn deciding(&self) -> impl Iterator<Item = &Ground<'a>> {
        self.grounds.iter().filter(|ground| ground.effect() == self.effect)
    }

    pub(crate) fn reason(&self) -> String {
        self.deciding().next().map(Ground::to_string).unwrap_or_default()
    }
}

impl Policy {
    /// What holds whatever the arguments are. A denial here is final.
    pub(crate) fn judge(&self, question: Question<'_>) -> Ruling<'_> {
        let (grounds, open) = self.fixed_grounds(question);
        Ruling { open, ..Ruling::of(grounds, question.tool) }
    }

    /// The whole answer, given the real arguments and the names that the tool declares. A call that
    /// names several paths gets the strictest answer of any.
    pub(crate) fn judge_call(
        &self,
        question: Question<'_>,
        arguments: &Object,
        declared: &[String],
    ) -> Ruling<'_> {
        let (fixed, _) = self.fixed_grounds(question);
        let labels = self.labels_of(question.tool);
        let by_path = self.cedar.iter().flat_map(|cedar| {
            cedar.evaluate(&cedar.slice(question, labels), question, arguments, declared)
        });
        let mut all = Vec::new();
        for more in by_path {
            for ground in Ruling::of([fixed.clone(), more].concat(), question.tool).grounds {
                if !all.contains(&ground) {
                    all.push(ground);
                }
            }
        }
        Ruling::of(if all.is_empty() { fixed } else { all }, question.tool)
    }

    fn fixed_grounds(&self, question: Question<'_>) -> (Vec<Ground<'_>>, Vec<&CedarRule>) {
        let lists =
            [(Effect::Deny, &self.deny), (Effect::Ask, &self.ask), (Effect::Allow, &self.allow)];
        let listed = lists.into_iter().filter_map(|(effect, globs)| {
            Some(Ground::Listed(effect, globs.first_match(&question.tool.id)?))
        });
        let mut grounds: Vec<_> = listed.collect();
        let Some(cedar) = &self.cedar else { return (grounds, Vec::new()) };
        let slice = cedar.slice(question, self.labels_of(question.tool));
        grounds.extend(cedar.rules_at(&slice.fixed).map(Ground::Cedar));
        (grounds, cedar.rules_at(&slice.open).collect())
    }

    /// Whether no arguments could get the call through.
    pub(crate) fn denies(&self, question: Question<'_>) -> bool {
        self.deny.matches(&question.tool.id)
            || self.cedar.is_some() && self.judge(question).effect == Effect::Deny
    }

    pub(crate) fn shares(&self, from: &str, to: &str) -> bool {
        self.share.iter().any(|(source, destination)| source == from && destination == to)
    }

    pub(crate) fn labels_of(&self, tool: &Tool) -> Labels {
        let applying = self.labels.iter().filter(|one| one.server == tool.server);
        applying.filter(|one| one.tools.matches(&tool.name)).fold(Labels::default(), |all, one| {
            Labels {
                private: all.private || one.labels.private,
                untrusted: all.untrusted || one.labels.untrusted,
                outbound: all.outbound || one.labels.outbound,
            }
        })
    }

    /// The counters that a call advances. They are named after the principal and not the token, so
    /// that a new token gains nothing.
    pub(crate) fn rates(&self, principal: &str, tool: &Tool) -> Vec<Rate> {
        let applying = self.rate_limits.iter().filter(|limit| limit.tools.matches(&tool.id));
        let mut rates: Vec<_> = applying
            .map(|RateLimit { tools, calls, per }| Rate {
                key: format!("{calls} {per:?} {:?} {principal}", tools.patterns()),
                calls: *calls,
                per: crate::kernel::micros(*per),
            })
            .collect();
        rates.sort();
        rates.dedup();
        rates
    }
}
