use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::*;

/// One contract, named as the spec's schema files are.
#[derive(Debug, Clone, Copy)]
pub struct ContractKind {
    name: &'static str,
    schema: fn() -> Value,
    round_trip: fn(&str) -> Result<Value, Invalid>,
}

impl ContractKind {
    /// Every contract, the Core ones first.
    pub const ALL: [Self; 23] = [
        Self::of::<SelectableItem>("selectable_item"),
        Self::of::<ChoiceCard>("choice_card"),
        Self::of::<RoutingDecision>("routing_decision"),
        Self::of::<Capability>("capability"),
        Self::of::<CapabilityToken>("capability_token"),
        Self::of::<PolicyDecision>("policy_decision"),
        Self::of::<Frame>("frame"),
        Self::of::<Handle>("handle"),
        Self::of::<TraceEvent>("trace_event"),
        Self::of::<TelemetryHint>("telemetry_hint"),
        Self::of::<SchemaFingerprint>("schema_fingerprint"),
        Self::of::<RedactionPolicy>("redaction_policy"),
        Self::of::<UiHint>("ui_hint"),
        Self::of::<RiskAssessment>("risk_assessment"),
        Self::of::<ExtendedFrameMetadata>("extended_frame_metadata"),
        Self::of::<ExtendedSelectableItemMetadata>("extended_selectable_item_metadata"),
        Self::of::<CapabilityTokenSignature>("capability_token_signature"),
        Self::of::<TraceBundle>("trace_bundle"),
        Self::of::<OtelTraceMapping>("otel_trace_mapping"),
        Self::of::<CompiledFlow>("compiled_flow"),
        Self::of::<ExecutionCandidate>("execution_candidate"),
        Self::of::<ExecutionRoutingDecision>("execution_routing_decision"),
        Self::of::<ExecutionFeedback>("execution_feedback"),
    ];

    const fn of<T: JsonSchema + Serialize + DeserializeOwned>(name: &'static str) -> Self {
        Self { name, schema: schema::<T>, round_trip: round_trip::<T> }
    }

    /// The contract called `name`, such as `frame` or `trace_bundle`.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        Self::ALL.into_iter().find(|kind| kind.name == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Invalid(format!("no contract is called {name:?}; use one of: {names}"))
        })
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Its JSON Schema (2020-12), generated from the type.
    pub fn schema(self) -> Value {
        (self.schema)()
    }

    /// Parses `json` as this contract and gives it back as the type would write it.
    pub fn check(self, json: &str) -> Result<Value, Invalid> {
        (self.round_trip)(json)
    }
}

/// Parses a contract. An error names the field and the line.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Invalid> {
    let mut reader = serde_json::Deserializer::from_str(json.trim_start_matches('\u{feff}'));
    let value = serde_path_to_error::deserialize(&mut reader).map_err(Invalid::because)?;
    reader.end().map_err(Invalid::because)?;
    Ok(value)
}

fn schema<T: JsonSchema>() -> Value {
    SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<T>().to_value()
}

fn round_trip<T: Serialize + DeserializeOwned>(json: &str) -> Result<Value, Invalid> {
    serde_json::to_value(parse::<T>(json)?).map_err(Invalid::because)
}
