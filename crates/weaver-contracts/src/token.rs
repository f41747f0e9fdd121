use crate::{NonEmpty, Object, SignatureText, Text, Timestamp};

contract! {
    /// What a capability token says.
    pub struct TokenClaims {
        required {
            /// Names the token.
            token_id: Text,
            /// Who holds it.
            principal: Text,
            /// The capabilities that it covers.
            scope: NonEmpty<Text>,
            /// When it was issued.
            issued_at: Timestamp,
        }
        optional {
            /// Whether one authorization spends it.
            single_use: bool,
            /// Who issued it.
            issuer: String,
            /// Anything else that the producer adds.
            metadata: Object,
        }
        nullable {
            /// When it stops working.
            expires_at: Timestamp,
        }
    }
}

ruled! {
    /// A scoped credential that expires or works once (I-06). Made from [`TokenClaims`].
    CapabilityToken(TokenClaims),
    {"anyOf": [
        {"required": ["single_use"], "properties": {"single_use": {"const": true}}},
        {"required": ["expires_at"], "properties": {"expires_at": {"type": "string"}}},
    ]},
    "a token needs `expires_at`, or `single_use: true`",
    |claims| claims.single_use == Some(true) || claims.expires_at.get().is_some()
}

words! {
    /// A signature algorithm of the spec's registry.
    Algorithm { Ed25519 = "ed25519", Es256 = "es256", }
}

words! {
    /// How a document becomes the bytes that are signed: RFC 8785.
    Canonicalization { Jcs = "JCS", }
}

contract! {
    /// A detached signature over a token or a trace bundle.
    pub struct CapabilityTokenSignature {
        required {
            /// The algorithm.
            alg: Algorithm,
            /// The key that signed.
            kid: Text,
            /// The signature.
            sig: SignatureText,
        }
        optional {
            /// How the document was turned into bytes.
            canonicalization: Canonicalization,
        }
        nullable {
            /// When it was signed. The signature does not cover this.
            signed_at: Timestamp,
        }
    }
}
