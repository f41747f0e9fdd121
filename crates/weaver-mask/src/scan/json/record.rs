//! What the members of an object say about each other.

use std::ops::Range;

use super::{Scalar, Walker};
use crate::{
    bytes::{Bytes, slice},
    scan::{
        SecretFile, Syntax,
        name::{Name, is_name_field, is_value_field},
        personal, trigger,
    },
};

fn is_stored_secret(address: &[u8]) -> bool {
    let holds = |part: &str| memchr::memmem::find(address, part.as_bytes()).is_some();
    holds(".vault.azure.net/secrets/")
        || (address.starts_with(b"projects/") && holds("/secrets/") && holds("/versions/"))
}

impl Walker<'_, '_> {
    /// Takes on the syntax of the file whose `content` this is, and masks what its name gives away.
    #[inline]
    pub(super) fn enter_file(&mut self, value: &Scalar, key: Range<usize>) {
        let Some(path) =
            self.frames.last().map(|frame| frame.path.clone()).filter(|path| !path.is_empty())
        else {
            return;
        };
        let is_content =
            self.bytes.part(key).is_any(&["content", "contents", "text", "patch", "diff"]);
        if !is_content || self.scanner.rules.is_none() {
            return;
        }
        let path = slice(self.text, path);
        self.scanner.syntax = Syntax::of_file(path);
        if let Some(file) = SecretFile::named(path) {
            self.scanner.within(self.text, value.range.clone(), value.codec(), |scanner, text| {
                file.secrets(text).into_iter().for_each(|span| scanner.push(span));
            });
        }
    }

    /// Whether the `token` at `key` is a coin or a piece of text, as the keys beside it show.
    pub(super) fn is_asset(&self, key: Range<usize>) -> bool {
        #[rustfmt::skip]
        const BESIDE: &[&str] = &[
            "symbol", "decimals", "logprob", "start_offset", "lexeme", "lemma", "parent_token", "doc_type", "obj_type",
        ];
        let in_object = |byte| byte != b'{' && byte != b'}';
        let around = self.bytes.run_back(key.start, 256, in_object)
            ..self.bytes.run_within(key.end, 256, in_object);
        self.bytes.part(key).is_any(&["token"])
            && self.bytes.part(around).split(|&byte| byte == b'"').any(|word| word.is_any(BESIDE))
    }

    pub(super) fn note_member(&mut self, value: &Scalar, key: Range<usize>) {
        let Some(frame) = self.frames.last_mut() else { return };
        match (self.bytes.part(key.clone()), self.bytes.part(value.range.clone())) {
            (b"kind", b"Secret") | (b"type", b"Opaque") => frame.is_secret_manifest = true,
            (b"type", kind) if kind.starts_with(b"kubernetes.io/") => {
                frame.is_secret_manifest = true
            }
            (b"kty", _) => frame.secret_keys = &["d", "p", "q", "dp", "dq", "qi", "k"],
            (b"type", b"random_password") => frame.secret_keys = &["result"],
            (b"type", b"azurerm_key_vault_secret") => frame.secret_keys = &["value"],
            (b"type", b"vault_generic_secret" | b"vault_kv_secret_v2") => {
                frame.secret_keys = &["data", "data_json"]
            }
            (b"type", b"kubernetes_secret" | b"kubernetes_secret_v1") => {
                frame.secret_keys = &["data"]
            }
            // The address of a secret in Azure's or Google's store.
            (b"id" | b"name", address)
                if value.fired & trigger::NAME != 0 && is_stored_secret(address) =>
            {
                frame.label = Some(Name::Password);
                frame.secret_keys = &["data"];
            }
            (b"path" | b"file" | b"filename" | b"file_path", _) => frame.path = value.range.clone(),
            (b"sensitive" | b"secret" | b"isSecret", b"true")
            | (b"Type" | b"type", b"SecureString" | b"password" | b"github_actions_secret") => {
                frame.label = Some(Name::Password);
            }
            (key, _) if is_value_field(key) => frame.value = Some(value.clone()),
            (key, _)
                if value.fired & (trigger::NAME | self.scanner.optional) != 0
                    && is_name_field(key) =>
            {
                frame.label = value.name(self.text, self.scanner).or(frame.label);
            }
            _ => {}
        }
        if self.scanner.optional != 0 && personal::is_bare_name(self.bytes.part(key)) {
            frame.name = Some(value.clone());
        }
    }
}
