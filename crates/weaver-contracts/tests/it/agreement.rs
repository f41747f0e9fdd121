//! The parsers, the generated schemas and the spec's own schemas judge alike.

use std::collections::BTreeSet;

use jsonschema::Validator;
use serde_json::Value;
use weaver_contracts::ContractKind;

use crate::{
    payloads::{Dice, generate, inlined, mutations, pointers, replacements},
    spec_file, spec_path,
};

struct Judges {
    kind: ContractKind,
    reference: Validator,
    generated: Validator,
}

impl Judges {
    fn new(kind: ContractKind, reference: &Value) -> Self {
        let validator = |schema: &Value| {
            jsonschema::draft202012::options().should_validate_formats(true).build(schema).unwrap()
        };
        Self { kind, reference: validator(reference), generated: validator(&kind.schema()) }
    }

    /// The verdict, which must be unanimous. A valid payload must also come back unchanged.
    fn accept(&self, payload: &Value) -> bool {
        let name = self.kind.name();
        let is_valid = self.reference.is_valid(payload);
        assert_eq!(self.generated.is_valid(payload), is_valid, "{name} schema on {payload}");
        let parsed = self.kind.check(&payload.to_string());
        assert_eq!(
            parsed.as_ref().ok(),
            is_valid.then_some(payload),
            "{name} on {payload}: {parsed:?}"
        );
        is_valid
    }
}

fn check_generated(kind: ContractKind, reference: &Value, seeds: u64, rarity: usize) {
    let judges = Judges::new(kind, reference);
    let with = replacements(reference);
    let full = generate(reference, &mut Dice(0), true);
    assert!(judges.accept(&full), "{}: {full}", kind.name());

    let mut payloads = mutations(&full, &with, &mut Dice(0), rarity);
    for seed in 1..=seeds {
        let dice = &mut Dice(seed);
        let payload = generate(reference, dice, false);
        if seed % 20 == 0 {
            payloads.extend(mutations(&payload, &with, dice, 20));
        }
        payloads.push(payload);
    }
    let valid = payloads.iter().filter(|payload| judges.accept(payload)).count();
    let broken = payloads.len() - valid;
    println!("{}: {valid} valid, {broken} broken", kind.name());
    assert!(valid >= 5 && broken >= 5, "{}: {valid} valid, {broken} broken", kind.name());
}

fn own_schema(kind: ContractKind) -> Value {
    let schema = kind.schema();
    inlined(&schema, &|name| schema.pointer(name.trim_start_matches('#')).unwrap().clone())
}

fn spec_schema(kind: ContractKind) -> Value {
    fn load(name: &str) -> Value {
        let file = name.rsplit('/').next().unwrap();
        let is_core = spec_path("core").join(file).exists();
        let folder = if is_core { "core" } else { "extended" };
        serde_json::from_str(&spec_file(&format!("{folder}/{file}"))).unwrap()
    }
    inlined(&load(&format!("{}.schema.json", kind.name())), &load)
}

#[test]
fn parsers_judge_as_the_generated_schemas_do() {
    for kind in ContractKind::ALL {
        assert!(jsonschema::draft202012::meta::is_valid(&kind.schema()), "{}", kind.name());
        check_generated(kind, &own_schema(kind), 19, 6);
    }
}

#[test]
#[ignore = "needs WEAVER_CORPUS"]
fn generated_payloads_are_judged_as_the_spec_judges_them() {
    for kind in ContractKind::ALL {
        let (spec, own) = (spec_schema(kind), own_schema(kind));
        check_generated(kind, &spec, 100, 1);

        // Payloads made from the spec's schema would never try a field or word that only we know.
        let fields = |schema| BTreeSet::from_iter(pointers(&generate(schema, &mut Dice(0), true)));
        assert_eq!(fields(&own), fields(&spec), "{}", kind.name());
        let words = |schema| BTreeSet::from_iter(replacements(schema).iter().map(Value::to_string));
        assert_eq!(words(&own), words(&spec), "{}", kind.name());
    }
}

#[test]
#[ignore = "needs WEAVER_CORPUS"]
fn samples_are_judged_as_the_spec_judges_them() {
    let all = ContractKind::ALL.map(|kind| Judges::new(kind, &spec_schema(kind)));
    let files = std::fs::read_dir(spec_path("samples")).unwrap();
    let names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert!(!names.is_empty());
    for name in names {
        let sample = serde_json::from_str(&spec_file(&format!("samples/{name}"))).unwrap();
        let own = all
            .iter()
            .filter(|judges| name.starts_with(judges.kind.name()))
            .max_by_key(|judges| judges.kind.name().len())
            .unwrap();
        // The `basic` files wrap contextweaver's own shapes, which the spec's schemas reject.
        assert_eq!(own.accept(&sample), !name.ends_with("_basic.json"), "{name}");
        assert!(all.iter().filter(|judges| !judges.accept(&sample)).count() > 10, "{name}");
        for mutated in mutations(&sample, &replacements(&Value::Null), &mut Dice(0), 3) {
            own.accept(&mutated);
        }
    }
}
