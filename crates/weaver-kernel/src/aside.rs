//! What a server gives beside the results of its listed tools.

use std::sync::Arc;

use serde_json::Value;
use weaver_mask::{Hidden, Rules};

use crate::{
    Authority, CallError, Driver, Kernel, RawOutput, Registration, Rule, catalog::Entry,
    screen::Scanned, target::Target, vault::Giver,
};

/// A capability that is in no catalogue, such as reading a server's resources. A [`Call`](crate::Call)
/// that has one runs it, under all the checks that a tool gets.
#[derive(Clone)]
pub struct Unlisted(pub(crate) Arc<Entry>);

impl Unlisted {
    /// The capability that `registration` describes and `driver` runs.
    pub fn new(registration: Registration, driver: Arc<dyn Driver>) -> Self {
        Self(Arc::new(Entry::new(registration.tool, registration.rule, driver)))
    }
}

impl Kernel {
    /// Masks a list or a question from `server`, which keeps its shape and has no budget. Its
    /// placeholders work in later calls. The values that were hidden are real: never show them.
    pub async fn mask_aside(
        &self,
        authority: &Authority,
        server: &str,
        masks: Rules,
        value: Value,
    ) -> Result<(Value, Vec<Hidden>), CallError> {
        let rule = Arc::new(Rule { masks, ..Rule::default() });
        let target = Target::vague(server, "a list or a question");
        let Scanned { masked, hidden, .. } =
            self.mask(authority, RawOutput::json(value), &rule, &target, &[]).await?;
        for (values, giver) in [(&hidden.by_tool, Giver::Tool), (&hidden.by_caller, Giver::Caller)]
        {
            let quota = self.settings().quotas.placeholders;
            self.0
                .vault
                .keep(
                    authority.principal(),
                    &target.source,
                    values.clone(),
                    giver,
                    quota,
                    self.now(),
                )
                .await?;
        }
        Ok((masked.to_value(), hidden.into_all()))
    }
}
