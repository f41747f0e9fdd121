//! The master key and all that is derived from it.

use std::{
    fmt,
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering},
};

use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use weaver_contracts::{Text, signing::Signer};
use weaver_mask::MaskKey;

use crate::{CallError, ErrorKind, chain::ChainKey, store::StoreError};

const SEAL_VERSION: u8 = 1;
const NONCE_LENGTH: usize = 24;

/// The one secret from which tokens, placeholders and encryption derive.
#[derive(Clone)]
pub struct MasterKey([u8; 32]);

impl MasterKey {
    /// A new random key.
    pub fn generate() -> Result<Self, CallError> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| {
            ErrorKind::Store.because(format!("no random bytes for a key: {error}"))
        })?;
        Ok(Self(bytes))
    }

    /// The key as 64 hexadecimal digits.
    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(&format!("weaver 1 {purpose}"), &self.0)
    }
}

impl FromStr for MasterKey {
    type Err = CallError;

    fn from_str(digits: &str) -> Result<Self, CallError> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(digits.trim_start_matches('\u{feff}').trim(), &mut bytes).map_err(
            |_| {
                ErrorKind::Invalid
                    .because("a key is 64 hex digits; `openssl rand -hex 32` makes one")
            },
        )?;
        Ok(Self(bytes))
    }
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MasterKey(..)")
    }
}

pub(crate) struct Keys {
    pub(crate) chain: ChainKey,
    tokens: [u8; 32],
    masks: [u8; 32],
    digests: [u8; 32],
    cipher: XChaCha20Poly1305,
    /// Random for each process. With the counter it gives ids and nonces without a system call.
    seed: [u8; 32],
    counter: AtomicU64,
}

impl Keys {
    pub(crate) fn new(master: &MasterKey) -> Result<Self, CallError> {
        Ok(Self {
            chain: ChainKey::new(|purpose| master.derive(purpose)),
            tokens: master.derive("tokens"),
            masks: master.derive("masks"),
            digests: master.derive("digests"),
            cipher: XChaCha20Poly1305::new(&master.derive("sealing").into()),
            seed: MasterKey::generate()?.0,
            counter: AtomicU64::new(0),
        })
    }

    /// The key that signs tokens in one generation. It tells nothing of the others.
    pub(crate) fn token_signer(&self, generation: u32) -> Signer {
        Signer::from_seed(blake3::keyed_hash(&self.tokens, &generation.to_le_bytes()).as_bytes())
    }

    pub(crate) fn mask_key(&self, principal: &str) -> MaskKey {
        MaskKey::new(blake3::keyed_hash(&self.masks, principal.as_bytes()).into())
    }

    /// A keyed digest, which cannot be tested against guesses by whoever reads the log.
    pub(crate) fn digest(&self, bytes: &[u8]) -> String {
        format!("{:.32}", blake3::keyed_hash(&self.digests, bytes).to_hex())
    }

    /// As [`digest`](Self::digest), for bytes that come in parts.
    pub(crate) fn hasher(&self) -> blake3::Hasher {
        blake3::Hasher::new_keyed(&self.digests)
    }

    fn random(&self) -> blake3::Hash {
        blake3::keyed_hash(&self.seed, &self.counter.fetch_add(1, Ordering::Relaxed).to_le_bytes())
    }

    /// `prefix`, an underscore and so many random hexadecimal digits.
    pub(crate) fn id(&self, prefix: &str, digits: usize) -> Text {
        let random = self.random().to_hex();
        Text::or(&[prefix, "_", random.get(..digits).unwrap_or(&random)].concat(), "")
    }

    /// Encrypts `bytes` so that they open only under the same `label`.
    pub(crate) fn seal(&self, label: &str, bytes: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce =
            self.random().as_bytes().first_chunk::<NONCE_LENGTH>().copied().unwrap_or_default();
        let sealed = self
            .cipher
            .encrypt(&nonce.into(), Payload { msg: bytes, aad: label.as_bytes() })
            .map_err(StoreError::new)?;
        Ok([&[SEAL_VERSION][..], &nonce, &sealed].concat())
    }

    pub(crate) fn open(&self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, StoreError> {
        let opened = sealed.strip_prefix(&[SEAL_VERSION]).and_then(|sealed| {
            let (nonce, msg) = sealed.split_first_chunk::<NONCE_LENGTH>()?;
            self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: label.as_bytes() }).ok()
        });
        opened.ok_or_else(|| {
            StoreError::new("it was encrypted with another master key; give the key that made it in WEAVER_KEY, or use a new state folder or database")
        })
    }
}
