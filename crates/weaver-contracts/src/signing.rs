//! The spec's detached signatures: Ed25519 over the RFC 8785 form of a document.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::{Algorithm, Canonicalization, CapabilityTokenSignature, Invalid, Object, Text};

/// Where a token keeps its signature.
pub const TOKEN_SIGNATURE: &str = "x_weaver_signature";
/// Where a trace bundle keeps its signature.
pub const BUNDLE_SIGNATURE: &str = "signature";

/// A private key with its id.
pub struct Signer {
    kid: Text,
    key: SigningKey,
}

impl Signer {
    /// The key that `seed` determines, named after its public half.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let key = SigningKey::from_bytes(seed);
        let public = URL_SAFE_NO_PAD.encode(key.verifying_key().as_bytes());
        Self { kid: Text::or(&format!("weaver-{public:.12}"), ""), key }
    }

    /// Signs `document` and stores the signature in it under `field`.
    pub fn sign(&self, document: &mut Object, field: &str) -> Result<(), Invalid> {
        let bytes = self.key.sign(&signed_bytes(document, field)?).to_bytes();
        let text = URL_SAFE_NO_PAD.encode(bytes).parse()?;
        let signature = CapabilityTokenSignature {
            canonicalization: Some(Canonicalization::Jcs),
            ..CapabilityTokenSignature::new(Algorithm::Ed25519, self.kid.clone(), text)
        };
        document.insert(field.into(), serde_json::to_value(signature).map_err(Invalid::because)?);
        Ok(())
    }

    /// A keyring that verifies what this key signs.
    pub fn keyring(&self) -> Keyring {
        let public_key_b64url = URL_SAFE_NO_PAD.encode(self.key.verifying_key().as_bytes());
        let key = PublicKey { kid: self.kid.clone(), alg: Algorithm::Ed25519, public_key_b64url };
        Keyring { keys: vec![key] }
    }
}

/// Public keys, in the format of the spec's conformance keyring.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Keyring {
    keys: Vec<PublicKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
struct PublicKey {
    kid: Text,
    alg: Algorithm,
    public_key_b64url: String,
}

impl Keyring {
    /// Checks the signature that `document` holds under `field`, and names the key that made it.
    pub fn verify(&self, document: &Object, field: &str) -> Result<Text, Invalid> {
        let signature =
            document.get(field).ok_or_else(|| Invalid::because(format!("`{field}` is missing")))?;
        let signature =
            CapabilityTokenSignature::deserialize(signature).map_err(Invalid::because)?;
        let key = self
            .keys
            .iter()
            .find(|key| key.kid == signature.kid && key.alg == signature.alg)
            .ok_or_else(|| {
                Invalid::because(format!("the keyring has no key {:?}", &*signature.kid))
            })?;
        if key.alg != Algorithm::Ed25519 {
            return Err(Invalid::because("only ed25519 signatures can be checked"));
        }
        let public = URL_SAFE_NO_PAD.decode(&key.public_key_b64url).map_err(Invalid::because)?;
        let bytes = URL_SAFE_NO_PAD.decode(signature.sig.as_str()).map_err(Invalid::because)?;
        let message = signed_bytes(document, field)?;
        VerifyingKey::try_from(public.as_slice())
            .and_then(|public| public.verify_strict(&message, &Signature::from_slice(&bytes)?))
            .map_err(|_| Invalid::because("the signature does not match the content"))?;
        Ok(signature.kid)
    }
}

fn signed_bytes(document: &Object, field: &str) -> Result<Vec<u8>, Invalid> {
    let mut unsigned = document.clone();
    unsigned.remove(field);
    if let Some(number) = unsigned.values().find_map(rounded_integer) {
        return Err(Invalid::because(format!(
            "a signature cannot cover {number}, which RFC 8785 would round; write it as a string"
        )));
    }
    serde_json_canonicalizer::to_vec(&Value::Object(unsigned)).map_err(Invalid::because)
}

/// An integer that shares its canonical form with its neighbours, so could be changed unnoticed.
fn rounded_integer(value: &Value) -> Option<&Number> {
    match value {
        Value::Array(values) => values.iter().find_map(rounded_integer),
        Value::Object(fields) => fields.values().find_map(rounded_integer),
        Value::Number(number) => {
            // Below this every integer is a float of its own. Above it every float is an integer,
            // however it is written.
            const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
            let is_exact = number.as_f64().is_some_and(|float| {
                float.abs() < EXACT || digits(&format!("{float:e}")) == digits(number.as_str())
            });
            (!is_exact).then_some(number)
        }
        _ => None,
    }
}

/// A number's significant digits.
fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}
