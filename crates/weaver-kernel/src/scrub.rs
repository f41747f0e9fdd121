//! Masking of text that is not a result, and unmasking for a person.

use std::{borrow::Cow, collections::HashMap};

use weaver_contracts::EventType;
use weaver_mask::{
    Class, Kind, MaskKey, Masker, Placeholder, Rules, placeholders, restore_exact, restore_into,
};

use crate::{
    Authority, CallError, ErrorKind, Kernel, audit::object, offload::offload, respell_text,
    vault::Audience,
};

/// Who reads a text, which decides whose supplied secrets are masked in it.
#[derive(Clone, Copy)]
enum Reader<'a> {
    /// The operator, who sees nobody's. The text may be this server's.
    Log(Option<&'a str>),
    /// Any principal, in a tool's card. Tools' names stay.
    Anyone,
    /// This principal, in Weaver's own message. Tools' names stay.
    Caller(&'a str),
}

pub(crate) fn secrets_only() -> Rules {
    let mut rules = Rules::default();
    Kind::ALL
        .into_iter()
        .filter(|kind| kind.class() == Class::Personal)
        .for_each(|kind| rules.reveal(kind));
    rules
}

/// Writes invisible and direction-changing characters as escapes, so that a person reads what is there.
pub(crate) fn spell_out_invisible(text: &str) -> String {
    let escaped = |text: &str| -> String {
        let spell = |unit: u16| match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        text.encode_utf16().map(spell).collect()
    };
    let mut rules = Rules::default();
    Kind::ALL.into_iter().filter(|kind| *kind != Kind::Hidden).for_each(|kind| rules.reveal(kind));
    let key = MaskKey::new([0; 32]);
    let mut masker = Masker::new(&key, &rules, &[]);
    let Ok(mut shown) = masker.mask_text(text).map(Cow::into_owned) else { return escaped(text) };
    let hidden = masker.finish().hidden;
    let spellings: HashMap<_, _> =
        hidden.iter().map(|hidden| (hidden.placeholder(), escaped(hidden.value()))).collect();
    respell_text(&mut shown, &mut |placeholder| spellings.get(&placeholder).cloned());
    shown
}

impl Kernel {
    /// Masks Weaver's own message to `principal`. Its placeholders cannot be restored.
    pub fn scrub_for(&self, principal: &str, text: &str) -> String {
        self.scrub_with(text, &Rules::default(), Reader::Caller(principal))
    }

    /// Masks a log line or a progress message. Its placeholders cannot be restored.
    pub fn scrub(&self, text: &str) -> String {
        self.scrub_with(text, &Rules::default(), Reader::Log(None))
    }

    /// The same for the words of `server`, in which its own password is masked however common.
    pub fn scrub_from(&self, server: &str, text: &str) -> String {
        self.scrub_by(server, &Rules::default(), text)
    }

    /// The same, with that server's own rules.
    pub fn scrub_by(&self, server: &str, rules: &Rules, text: &str) -> String {
        self.scrub_with(text, rules, Reader::Log(Some(server)))
    }

    /// Masks `secrets`, such as OAuth tokens, wherever they turn up from now on. They are not stored.
    pub fn hide(&self, secrets: &[String]) {
        self.0.vault.add_credentials(secrets);
    }

    /// Masks secrets and hidden characters alone, in a card or a description that all principals share.
    pub fn scrub_secrets(&self, text: &str) -> String {
        self.scrub_with(text, &secrets_only(), Reader::Anyone)
    }

    fn scrub_with(&self, text: &str, rules: &Rules, reader: Reader<'_>) -> String {
        let (audience, server) = match reader {
            Reader::Log(server) => (Audience::Log, server),
            Reader::Anyone => (Audience::Everyone, None),
            Reader::Caller(principal) => (Audience::Principal(principal), None),
        };
        let keeps_names = !matches!(reader, Reader::Log(_));
        let key = self.0.keys.mask_key("");
        let matching = self.0.vault.matching(audience, server, rules);
        let mut masker = Masker::new(&key, rules, &matching.sets());
        let Ok(mut masked) = masker.mask_text(text).map(Cow::into_owned) else {
            return "[Weaver withheld text that it could not mask.]".into();
        };
        // A placeholder that was already there should still read as itself.
        let mut literals = masker.finish().hidden;
        literals.retain(|hidden| {
            hidden.placeholder().kind() == Kind::Literal
                || hidden.value().parse::<Placeholder>().is_ok()
                || (keeps_names && self.0.catalog.read().has_name(hidden.value()))
        });
        let literals: HashMap<_, _> =
            literals.iter().map(|hidden| (hidden.placeholder(), hidden.value())).collect();
        respell_text(&mut masked, &mut |placeholder| Some((*literals.get(&placeholder)?).into()));
        masked
    }

    /// Puts the real values back into `text`, a masked copy or what an editor wrote to the
    /// file `edited`, and records that. Never let a model reach this.
    pub async fn unmask(
        &self,
        authority: &Authority,
        text: String,
        edited: Option<String>,
    ) -> Result<String, CallError> {
        self.check_alive(authority).await?;
        let count = placeholders(&text).count();
        let real = self.restore_text(authority, text, edited).await?;
        let details = object([("use", "unmask".into()), ("placeholders_restored", count.into())]);
        self.0
            .store
            .append(&[self.record(EventType::HandleResolved, authority.principal(), None, details)])
            .await?;
        Ok(real)
    }

    /// Restores a masked copy, or the text of an `edited` file.
    pub(crate) async fn restore_text(
        &self,
        authority: &Authority,
        text: String,
        edited: Option<String>,
    ) -> Result<String, CallError> {
        let wanted = placeholders(&text).map(|(_, placeholder)| placeholder).collect();
        let held = self.holdings(authority, wanted).await?;
        offload(text.len(), move || {
            let lookup = |wanted| Some(&held.get(&wanted)?.hidden);
            let real = match edited {
                Some(name) => restore_into(&text, Some(&name), lookup),
                None => restore_exact(&text, lookup),
            };
            real.map(Cow::into_owned).map_err(|error| ErrorKind::Invalid.because(error))
        })
        .await
    }
}
