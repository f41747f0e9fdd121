use std::collections::BTreeSet;

use crate::{
    Canonicalization, CapabilityTokenSignature, Frame, Handle, Invalid, Object, PolicyDecision,
    RoutingDecision, Text, Timestamp, TraceEvent,
};

contract! {
    /// Everything on record about one request.
    pub struct TraceBundle {
        required {
            /// Names the bundle.
            bundle_id: Text,
            /// What was offered.
            routing_decision: RoutingDecision,
            /// What was allowed or denied.
            policy_decisions: Vec<PolicyDecision>,
            /// What the model saw.
            frames: Vec<Frame>,
            /// What was stored.
            handles: Vec<Handle>,
            /// What happened.
            trace_events: Vec<TraceEvent>,
        }
        optional {
            /// How the bundle becomes the bytes that are signed.
            canonicalization: Canonicalization,
            /// Covers the bundle without this field.
            signature: CapabilityTokenSignature,
            /// Anything else that the producer adds.
            metadata: Object,
        }
        nullable {
            /// When it was put together.
            created_at: Timestamp,
        }
    }
}

impl TraceBundle {
    /// Checks what a schema cannot: no Frame carries raw output (I-01), and decisions and events
    /// account for each other (I-02).
    pub fn check_invariants(&self) -> Result<(), Invalid> {
        if let Some(frame) = self.frames.iter().find(|f| f.unknown.contains_key("raw_output")) {
            return Err(Invalid(format!("I-01: frame {} carries `raw_output`", frame.frame_id)));
        }
        let decided: BTreeSet<&str> =
            self.policy_decisions.iter().map(|decision| decision.decision_id.as_str()).collect();
        let traced: BTreeSet<&str> = self
            .trace_events
            .iter()
            .filter_map(|e| e.decision_id.get())
            .map(String::as_str)
            .collect();
        if let Some(id) = decided.difference(&traced).next() {
            return Err(Invalid(format!("I-02: policy decision {id} has no trace event")));
        }
        if let Some(id) = traced.difference(&decided).next() {
            return Err(Invalid(format!(
                "I-02: an event names policy decision {id}, which is missing"
            )));
        }
        Ok(())
    }
}
