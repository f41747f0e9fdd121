//! Extended contracts that annotate Frames, items and traces.

use std::collections::BTreeMap;

use crate::{Count, Integer, Object, Score, SpanId, Text, TraceId};

contract! {
    /// Where a payload sits in a distributed trace.
    pub struct TelemetryHint {
        optional {
            /// Context that travels with the trace.
            baggage: BTreeMap<String, String>,
        }
        nullable {
            /// The trace.
            trace_id: String,
            /// The span.
            span_id: String,
        }
    }
}

contract! {
    /// Identifies one version of a schema.
    pub struct SchemaFingerprint {
        required {
            /// The schema.
            schema_id: Text,
            /// Its version.
            schema_version: Text,
        }
        optional {
            /// How `content_hash` was made.
            hash_algorithm: String,
        }
        nullable {
            /// A hash of its content.
            content_hash: String,
        }
    }
}

contract! {
    /// What a firewall removed, and why.
    pub struct RedactionPolicy {
        required {
            /// The policy that applied.
            policy_id: Text,
        }
        optional {
            /// Fields that were removed or masked.
            redacted_fields: Vec<String>,
            /// Fields that were cut short.
            truncated_fields: Vec<String>,
            /// Whether personal data was found.
            pii_detected: bool,
            /// The kinds that were found.
            pii_types: Vec<String>,
        }
        nullable {
            /// Why, in words.
            redaction_reason: String,
        }
    }
}

contract! {
    /// How to show an item to a person.
    pub struct UiHint {
        optional {
            /// Whether it is shown but cannot be chosen.
            disabled: bool,
        }
        nullable {
            /// An icon's name.
            icon: String,
            /// A colour.
            color: String,
            /// Its place in an ordering.
            priority: Integer,
            /// The group that it belongs in.
            group: String,
            /// Text shown on hover.
            tooltip: String,
        }
    }
}

words! {
    /// How much harm a call could do.
    RiskLevel { Low = "low", Medium = "medium", High = "high", Critical = "critical", }
}

contract! {
    /// The risk of choosing an item.
    pub struct RiskAssessment {
        optional {
            /// The level.
            risk_level: RiskLevel,
            /// Why it has that level.
            risk_reasons: Vec<String>,
            /// Whether a person must approve.
            requires_human_approval: bool,
            /// What lowers the risk.
            mitigations: Vec<String>,
        }
        nullable {
            /// Who must approve.
            approval_principal: String,
        }
    }
}

contract! {
    /// Optional detail for a Frame's `metadata`.
    pub struct ExtendedFrameMetadata {
        optional {
            /// Anything else that the producer adds.
            extra: Object,
        }
        nullable {
            /// What was removed.
            redaction_policy: RedactionPolicy,
            /// The trace.
            telemetry: TelemetryHint,
            /// The result's schema.
            schema_fingerprint: SchemaFingerprint,
            /// How far the result can be trusted.
            confidence_score: Score,
            /// The version of the capability that ran.
            source_capability_version: String,
        }
    }
}

contract! {
    /// Optional detail for an item's `metadata`.
    pub struct ExtendedSelectableItemMetadata {
        optional {
            /// Whether to confirm before running it.
            requires_confirmation: bool,
            /// Anything else that the producer adds.
            extra: Object,
        }
        nullable {
            /// How to show it.
            ui_hint: UiHint,
            /// Its risk.
            risk_assessment: RiskAssessment,
            /// How long it usually takes.
            estimated_duration_ms: Count,
        }
    }
}

words! {
    /// An OpenTelemetry span kind.
    SpanKind {
        Internal = "INTERNAL",
        Client = "CLIENT",
        Server = "SERVER",
        Producer = "PRODUCER",
        Consumer = "CONSUMER",
    }
}

contract! {
    /// The OpenTelemetry span that a trace event corresponds to.
    pub struct OtelTraceMapping {
        required {
            /// The trace.
            trace_id: TraceId,
            /// The span.
            span_id: SpanId,
            /// The span's kind.
            span_kind: SpanKind,
        }
        nullable {
            /// `gen_ai.operation.name`.
            gen_ai_operation_name: String,
            /// `gen_ai.agent.id`.
            gen_ai_agent_id: String,
            /// `gen_ai.agent.name`.
            gen_ai_agent_name: String,
            /// `gen_ai.tool.name`.
            gen_ai_tool_name: String,
            /// `gen_ai.system`.
            gen_ai_system: String,
            /// The enclosing span.
            parent_span_id: SpanId,
            /// The version of the semantic conventions.
            semconv_version: String,
        }
    }
}
