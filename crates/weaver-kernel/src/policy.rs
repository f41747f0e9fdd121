use weaver_contracts::Tool;

use crate::Globs;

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
    /// Pairs of servers, from and to, between which personal data may be restored without asking.
    pub share: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Allow,
    Ask,
    Deny,
}

impl Policy {
    /// The effect, and the rule that gave it in words.
    pub(crate) fn judge(&self, tool: &Tool) -> (Effect, String) {
        let lists = [
            (Effect::Deny, "deny", &self.deny),
            (Effect::Ask, "ask", &self.ask),
            (Effect::Allow, "allow", &self.allow),
        ];
        let listed = lists.into_iter().find_map(|(effect, name, globs)| {
            Some((
                effect,
                format!("the policy's {name} list has \"{}\"", globs.first_match(&tool.id)?),
            ))
        });
        listed.unwrap_or_else(|| match tool.read_only {
            true => (Effect::Allow, "it is read-only".into()),
            false => (Effect::Ask, "it is not marked read-only".into()),
        })
    }

    pub(crate) fn shares(&self, from: &str, to: &str) -> bool {
        self.share.iter().any(|(source, destination)| source == from && destination == to)
    }
}
