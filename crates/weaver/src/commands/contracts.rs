use std::path::PathBuf;

use serde_json::json;
use weaver_contracts::{
    ContractKind, Invalid, Object, TraceBundle, parse,
    signing::{BUNDLE_SIGNATURE, Keyring, TOKEN_SIGNATURE},
};

use crate::{
    failure::{Failure, Result},
    globals::Globals,
    input, output,
};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  weaver validate bundle.json --type trace_bundle --keyring keyring.json"
)]
pub(crate) struct Validate {
    /// A JSON file, or - for stdin
    file: PathBuf,
    /// The contract, such as frame or trace_bundle
    #[arg(long = "type", value_name = "NAME", value_parser = ContractKind::named)]
    kind: ContractKind,
    /// Public keys with which to check a token's or a bundle's signature
    #[arg(long, value_name = "FILE")]
    keyring: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Schema {
    /// The contract, such as frame or trace_bundle
    #[arg(value_name = "NAME", value_parser = ContractKind::named)]
    kind: ContractKind,
}

impl Validate {
    pub(crate) fn run(self, globals: &Globals) -> Result {
        let (text, name) = (input::read_json(&self.file)?, self.kind.name());
        let signature = match (name, &self.keyring) {
            (_, None) => None,
            ("trace_bundle", Some(path)) => Some((BUNDLE_SIGNATURE, path)),
            ("capability_token", Some(path)) => Some((TOKEN_SIGNATURE, path)),
            _ => {
                return Err(Failure::input(
                    "only a trace_bundle or a capability_token is signed; leave out --keyring",
                ));
            }
        };
        let signature = match signature {
            Some((field, path)) => Some((
                field,
                parse::<Keyring>(&input::read_json(path)?).map_err(input::faulty(path))?,
            )),
            None => None,
        };
        let check = || {
            self.kind.check(&text)?;
            if name == "trace_bundle" {
                parse::<TraceBundle>(&text)?.check_invariants()?;
            }
            signature
                .as_ref()
                .map(|(field, keyring)| keyring.verify(&parse::<Object>(&text)?, field))
                .transpose()
        };
        let (file, verdict): (_, std::result::Result<_, Invalid>) = (self.file.display(), check());
        match (verdict, globals.json) {
            (Ok(signer), true) => {
                output::json(&json!({"valid": true, "type": name, "signed_by": signer}))
            }
            (Ok(Some(signer)), false) => {
                output::text(format_args!("{file} is a valid {name}, signed by {signer}."))
            }
            (Ok(None), false) => {
                output::text(format_args!("{file} is a valid {name}. No signature was checked."))
            }
            (Err(error), true) => {
                output::json(&json!({"valid": false, "type": name, "error": error.to_string()}))?;
                Err(Failure::Shown)
            }
            (Err(error), false) => {
                Err(Failure::work(format!("{file} is not a valid {name}: {error}")))
            }
        }
    }
}

impl Schema {
    pub(crate) fn run(self) -> Result {
        output::text(format_args!("{:#}", self.kind.schema()))
    }
}
