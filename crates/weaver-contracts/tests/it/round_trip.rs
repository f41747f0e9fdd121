//! What other producers wrote comes back as they wrote it.

use serde_json::Value;
use weaver_contracts::{ContractKind, Frame, Handle, parse};

const KNOWN: &str = r#""frame_id":"f","capability_id":"c","summary":"s","created_at":"2026-03-08t07:00:00.10+01:00""#;

#[test]
fn unknown_fields_numbers_and_key_order_survive() {
    let numbers = [
        "9007199254740993",
        "18446744073709551616",
        "-9223372036854775809",
        "1234567890123456789012345678901234567890123",
        "1.10",
        "2.0",
        "0.1000000000000000055511151231257827",
        "1e+400",
    ];
    for number in numbers {
        let data = format!(r#"{{"z":{number},"a":[{{"y":null,"b":{number}}}]}}"#);
        let json = format!(
            r#"{{{KNOWN},"metadata":{data},"structured_data":{data},"x_z":{number},"x_a":{data}}}"#
        );
        let from_text: Frame = parse(&json).unwrap();
        let from_tree: Frame = serde_json::from_value(parse::<Value>(&json).unwrap()).unwrap();
        assert_eq!(serde_json::to_string(&from_text).unwrap(), json);
        assert_eq!(serde_json::to_string(&from_tree).unwrap(), json);
        assert_eq!(ContractKind::named("frame").unwrap().check(&json).unwrap().to_string(), json);
    }
}

#[test]
fn null_and_absent_stay_apart_and_counts_stay_as_written() {
    let known = r#""handle_id":"h","capability_id":"c","artifact_type":"t","created_at":"2026-03-08T06:00:00Z""#;
    for rest in
        ["", r#","byte_size":null"#, r#","byte_size":2.0"#, r#","byte_size":18446744073709551617"#]
    {
        let json = format!("{{{known}{rest}}}");
        assert_eq!(serde_json::to_string(&parse::<Handle>(&json).unwrap()).unwrap(), json);
    }
}
