//! Extended contracts for choosing what to run and reporting how it went.

use crate::{Count, Object, Score, Text, Timestamp};

words! {
    /// How closely data must be held, in rising order.
    #[derive(PartialOrd, Ord, Hash)]
    Sensitivity {
        Public = "public",
        Internal = "internal",
        Confidential = "confidential",
        Restricted = "restricted",
    }
}

contract! {
    /// A flow as a router sees it, without its steps.
    pub struct CompiledFlow {
        required {
            /// Names the flow.
            flow_id: Text,
        }
        optional {
            /// The tools that it calls.
            tool_dependencies: Vec<String>,
            /// What it changes.
            side_effects: Vec<String>,
            /// Whether its steps need authorization.
            requires_authorization: bool,
            /// Anything else that the producer adds.
            metadata: Object,
        }
        nullable {
            /// A name for people.
            name: String,
            /// The flow's own version.
            version: String,
            /// What it does.
            description: String,
            /// Where its input schema is.
            input_schema_ref: String,
            /// Where its output schema is.
            output_schema_ref: String,
            /// How closely its data must be held.
            sensitivity: Sensitivity,
        }
    }
}

words! {
    /// What kind of thing a candidate is.
    CandidateType {
        Tool = "tool",
        Flow = "flow",
        Capability = "capability",
        Agent = "agent",
        Workflow = "workflow",
    }
}

contract! {
    /// Something that could be run.
    pub struct CandidateFields {
        required {
            /// Names the candidate.
            candidate_id: Text,
            /// Its kind.
            candidate_type: CandidateType,
        }
        optional {
            /// Anything else that the producer adds.
            metadata: Object,
        }
        nullable {
            /// A name for people.
            name: String,
            /// The candidate's own version.
            version: String,
            /// What it does.
            description: String,
            /// The flow, when it is one.
            compiled_flow: CompiledFlow,
        }
    }
}

ruled! {
    /// Something that could be run. Made from [`CandidateFields`].
    ExecutionCandidate(CandidateFields),
    {
        "if": {"required": ["compiled_flow"], "properties": {"compiled_flow": {"type": "object"}}},
        "then": {"properties": {"candidate_type": {"const": "flow"}}},
    },
    "a candidate with `compiled_flow` must have `candidate_type: \"flow\"`",
    |fields| fields.compiled_flow.get().is_none() || fields.candidate_type == CandidateType::Flow
}

contract! {
    /// A router's advice on what to run. It authorizes nothing.
    pub struct ExecutionRoutingDecision {
        required {
            /// Names the decision.
            decision_id: Text,
            /// The first choice.
            candidate: ExecutionCandidate,
        }
        optional {
            /// Why, for programs.
            reason_codes: Vec<String>,
            /// What to try next, in order.
            fallback_candidates: Vec<ExecutionCandidate>,
            /// Limits on the run.
            constraints: Object,
            /// Anything else that the producer adds.
            metadata: Object,
        }
        nullable {
            /// How sure the router is.
            confidence: Score,
            /// Why, in words.
            reason: String,
            /// The policy context that applies.
            policy_context_ref: String,
            /// The trace that it belongs to.
            trace_ref: String,
            /// When it was made.
            created_at: Timestamp,
        }
    }
}

contract! {
    /// How a chosen candidate fared.
    pub struct ExecutionFeedback {
        required {
            /// The decision that chose it.
            decision_id: Text,
            /// What ran.
            candidate_id: Text,
            /// Whether it worked.
            success: bool,
            /// When it ended.
            timestamp: Timestamp,
        }
        optional {
            /// What it cost.
            cost: Object,
            /// What it did.
            execution_summary: Object,
            /// Anything else that the producer adds.
            metadata: Object,
        }
        nullable {
            /// How long it took.
            latency_ms: Count,
            /// How good the result was.
            quality_score: Score,
            /// The kind of failure.
            error_type: String,
            /// The failure in words.
            error_message: String,
            /// The trace that it belongs to.
            trace_ref: String,
        }
    }
}
