//! What a name says about the value that it stands beside.

use std::sync::LazyLock;

use super::trigger::Lexicon;
use crate::bytes::Bytes;

pub(super) const LONGEST_NAME: usize = 100;

/// The sort of value that a name announces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    /// Secret whatever it holds.
    Opaque,
    /// Any literal, even an ordinary word or a phrase.
    Password,
    /// Any literal but a short ordinary word.
    Credential,
    /// Secret if it does not read like words.
    Likely,
    /// Secret if it is long and random.
    Random,
    /// Like `Random`, but hashes and UUIDs are let through.
    Doubtful,
    Pin,
    Authorization,
    Cookie,
    Phone,
    NationalId,
    Card,
    Account,
}

/// How the last word or two of a name are judged.
#[derive(Clone, Copy)]
pub(super) enum Head {
    Is(Name),
    Password,
    Pass,
    Secret,
    Token,
    Key,
    /// A word that is of interest only with the word after it.
    Opening,
}

/// The words that the prefilter looks for. Two words run together match them as a pair.
pub(super) const HEADS: &[(&str, Head)] = &[
    (
        "password passwd passphrase passcode passwort passord kennwort wachtwoord contrasena senha motdepasse \
      depasse pword pswd psswd requirepass masterauth storepass keypass bindpw rootpw identifiedby securestring",
        Head::Password,
    ),
    ("pass pwd _pw", Head::Pass),
    ("secret", Head::Secret),
    ("token", Head::Token),
    ("key keys", Head::Key),
    (
        "mnemonic seedphrase recoveryphrase secretphrase securityanswer secretanswer sessionsecret psk",
        Head::Is(Name::Password),
    ),
    ("passwords secrets apikeys", Head::Is(Name::Credential)),
    (
        "credential credentials creds auth jwt bearer recoverycode recoverycodes \
      backupcode backupcodes totp secretid",
        Head::Is(Name::Likely),
    ),
    (
        "tokens pat sig signature salt pepper hmac sas xsrf csrf sessid phpsessid jsessionid sessioncookie authcode \
      authorizationcode devicecode codeverifier",
        Head::Is(Name::Random),
    ),
    (
        "pin pincode cvv cvc otp securitycode verificationcode accesscode mfacode",
        Head::Is(Name::Pin),
    ),
    ("authorization", Head::Is(Name::Authorization)),
    ("cookie cookies", Head::Is(Name::Cookie)),
    (
        "phone phones phonenumber telephone tel telefon telefono telefone mobile cell cellphone fax msisdn whatsapp \
      contactnumber callerid callme callus  reachme",
        Head::Is(Name::Phone),
    ),
    (
        "ssn socialsecurity socialinsurance nationalid nationalinsurance nationalidentity taxid taxpayerid itin sin \
      nino nhs passport driverslicense driverlicense drivinglicence aadhaar aadhar cpf curp dni nie nif bsn pesel \
      personnummer nir insee steuerid codicefiscale fiscalcode nric hetu tfn rut ahv idcard",
        Head::Is(Name::NationalId),
    ),
    ("card cardnumber creditcard ccnumber ccnum pan", Head::Is(Name::Card)),
    ("iban accountnumber accountno acctno bankaccount", Head::Is(Name::Account)),
    (
        "social national tax driver driving account bank seed recovery backup security verification contact \
      identified call reach",
        Head::Opening,
    ),
];

static WORDS: LazyLock<Lexicon<Head>> = LazyLock::new(|| Lexicon::new(HEADS.iter().copied()));

/// Last words that leave the meaning of a name as it was.
#[rustfmt::skip]
const NOISE: &[&str] = &[
    "value", "val", "string", "str", "text", "b", "base", "hex", "hash", "digest", "plain", "plaintext", "raw", "data", "pem",
    "prod", "production", "dev", "staging", "test", "live", "old", "new", "confirm", "confirmation", "v", "enc", "encrypted",
    "encoded", "primary", "secondary", "number", "numbers", "num", "no", "nr", "home", "work", "e", "header",
];

/// Last words of names that describe a secret without holding it.
#[rustfmt::skip]
const METADATA: &[&str] = &[
    "id", "ids", "uid", "uuid", "name", "names", "ref", "arn", "url", "uri", "endpoint", "path", "file", "dir", "type", "kind",
    "version", "at", "time", "date", "expiry", "expires", "expiration", "fingerprint", "thumbprint", "sha", "checksum", "etag",
    "prefix", "pattern", "regex", "format", "description", "label", "title", "user", "username", "login", "host", "address",
    "algorithm", "chars", "alphabet", "charset", "scope", "issuer", "audience", "owner", "by", "namespace", "class", "oid",
    "region", "method", "provider", "mode", "key", "example", "shape", "documentation", "target", "length", "age", "ttl", "policy",
];

#[rustfmt::skip]
const SECRET_QUALIFIERS: &[&str] = &[
    "api", "access", "secret", "private", "priv", "auth", "refresh", "bearer", "session", "signing", "encryption", "master", "license",
    "licence", "app", "application", "account", "shared", "preshared", "service", "subscription", "hmac", "jwt", "consumer", "admin",
    "deploy", "bot", "oauth", "security", "personal", "webhook", "aes", "crypto", "decryption", "unseal", "recovery", "role",
];

#[rustfmt::skip]
const PUBLIC_QUALIFIERS: &[&str] = &[
    "page", "next", "prev", "previous", "continuation", "continue", "pagination", "paging", "cursor", "sync", "delta", "skip", "resume",
    "progress", "max", "min", "num", "total", "input", "output", "prompt", "completion", "pad", "eos", "bos", "unk", "sep", "cls",
    "mask", "start", "end", "stop", "cancel", "cancellation", "lock", "change", "starting", "sequence", "idempotency", "request", "public", "pub", "publishable", "foreign",
    "sort", "partition", "range", "hash", "cache", "object", "row", "issue", "project", "dedup", "unique", "routing", "site", "host",
    "pull", "existing", "tls", "is", "has", "use", "show", "hide", "require", "requires", "forgot", "enable", "allow", "no", "invalid",
    "missing", "wrong", "incorrect", "empty",
];

/// The words of a name, last first, without digits: `dbPassword2` gives `Password`, `db`.
pub(super) fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut end = name.len();
    std::iter::from_fn(move || {
        end = name.run_back(end, end, |byte| !byte.is_ascii_alphabetic());
        let start = match name.run_back(end, end, |byte| byte.is_ascii_lowercase()) {
            start if start == end => name.run_back(end, end, |byte| byte.is_ascii_uppercase()),
            start => start - usize::from(name.before(start).is_ascii_uppercase()),
        };
        let word = name.part(start..end);
        end = start;
        (!word.is_empty()).then_some(word)
    })
}

fn pair(first: &[u8], second: &[u8]) -> Option<Head> {
    let mut joined = [0; 32];
    let joined = joined.get_mut(..first.len() + second.len()).filter(|_| !first.is_empty())?;
    joined.iter_mut().zip(first.iter().chain(second)).for_each(|(to, from)| *to = *from);
    WORDS.get(joined)
}

/// Splits a word such as `PGPASSWORD` or `apikey` into its qualifier and its head.
fn compound(word: &[u8]) -> Option<(&[u8], Head)> {
    ["password", "passwd", "secret", "token", "key", "pass", "pwd"].into_iter().find_map(|head| {
        let (qualifier, end) = word.split_at_checked(word.len().checked_sub(head.len())?)?;
        let is_meant = head.len() > 4
            || qualifier.is_any(SECRET_QUALIFIERS)
            || qualifier.is_any(&[
                "db",
                "pg",
                "ssh",
                "user",
                "root",
                "smtp",
                "ftp",
                "sql",
                "mysql",
                "secretaccess",
            ]);
        (end.is_any(&[head]) && is_meant).then_some((qualifier, WORDS.get(end)?))
    })
}

/// Whether one of the [`HEADS`] stands at `at` as a word, or as the end of one.
pub(super) fn has_head_at(text: &[u8], at: usize) -> bool {
    let is_edge = |at: usize| {
        let (before, after) = (text.before(at), text.at(at));
        !before.is_ascii_alphabetic() || !after.is_ascii_alphabetic() || after.is_ascii_uppercase()
    };
    WORDS.starting(text.tail(at)).any(|(word, head)| {
        let may_be_joined = !matches!(head, Head::Is(_) | Head::Opening);
        is_edge(at + word.len())
            && (may_be_joined || is_edge(at) || text.before(at.wrapping_sub(1)) == b'\\')
    })
}

impl Name {
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        if name.len() > LONGEST_NAME {
            return None;
        }
        if !name.is_ascii() && FOREIGN_PASSWORDS.iter().any(|word| name.ends_with(word.as_bytes()))
        {
            return Some(Self::Password);
        }
        let mut words = words(name);
        let mut last = words.next()?;
        loop {
            let mut rest = words.clone();
            let before = rest.next().unwrap_or_default();
            let found = match pair(before, last) {
                Some(head) => Some((rest.next().unwrap_or_default(), head)),
                None if last.is_any(&["pw"]) => Some((before, Head::Pass)),
                None => WORDS.get(last).map(|head| (before, head)).or_else(|| compound(last)),
            };
            if let Some((qualifier, head)) = found {
                return Self::judge(head, qualifier, name);
            }
            if !last.is_any(NOISE) {
                break;
            }
            last = words.next()?;
        }
        // In `API_KEY_OPENAI` the telling word is not the last.
        let is_telling = |word| {
            matches!(WORDS.get(word), Some(Head::Password | Head::Secret | Head::Token | Head::Key))
        };
        let telling = words.by_ref().take(2).find(|word| is_telling(word))?;
        let qualifier = words.next().unwrap_or_default();
        match Self::judge(WORDS.get(telling)?, qualifier, name)? {
            _ if last.is_any(METADATA) || name.contains(&b' ') => None,
            Self::Password | Self::Credential if !name.iter().any(u8::is_ascii_lowercase) => {
                Some(Self::Likely)
            }
            Self::Password | Self::Credential | Self::Likely => Some(Self::Random),
            _ => None,
        }
    }

    fn judge(head: Head, qualifier: &[u8], name: &[u8]) -> Option<Self> {
        // "Invalid password: x" quotes a password; `invalid_password` names a message.
        let is_public = || qualifier.is_any(PUBLIC_QUALIFIERS);
        let is_phrase = name.contains(&b' ');
        match head {
            Head::Opening => None,
            Head::Is(Self::Random) if is_public() => None,
            Head::Is(name) => Some(name),
            Head::Password if is_public() => Some(Self::Likely),
            Head::Token | Head::Key | Head::Secret
                if is_phrase && qualifier.is_any(&["invalid", "wrong", "incorrect", "request"]) =>
            {
                Some(if matches!(head, Head::Key) { Self::Doubtful } else { Self::Likely })
            }
            // A broker's routing key is an address, but PagerDuty's is the credential.
            Head::Key
                if qualifier.is_any(&["routing"])
                    && words(name).any(|word| word.is_any(&["pagerduty", "pager", "pd"])) =>
            {
                Some(Self::Random)
            }
            Head::Secret | Head::Pass | Head::Token | Head::Key if is_public() => None,
            Head::Pass
                if qualifier.is_any(&[
                    "first", "second", "render", "single", "multi", "low", "high", "old",
                ]) =>
            {
                Some(Self::Doubtful)
            }
            Head::Password | Head::Secret | Head::Pass => Some(Self::Password),
            Head::Token | Head::Key if qualifier.is_any(SECRET_QUALIFIERS) => {
                Some(Self::Credential)
            }
            // One makes an AWS request idempotent, and the other names a .NET assembly.
            Head::Token if name.ends_with(b"licKeyToken") => None,
            Head::Token
                if name
                    .strip_suffix(b"ClientToken")
                    .is_some_and(|lead| !lead.before(lead.len()).is_ascii_alphabetic()) =>
            {
                None
            }
            Head::Token => Some(Self::Likely),
            Head::Key if qualifier.is_empty() || is_phrase => Some(Self::Doubtful),
            // `STRIPE_KEY` is a variable of the environment, where `MAX_LINE_LENGTH_KEY` is a constant.
            Head::Key if !name.iter().any(u8::is_ascii_lowercase) && words(name).count() <= 3 => {
                Some(Self::Likely)
            }
            Head::Key => Some(Self::Random),
        }
    }

    /// What this means where the link between name and value is less sure.
    pub(super) fn weakened(self) -> Self {
        match self {
            Self::Password | Self::Credential => Self::Likely,
            Self::Likely => Self::Random,
            other => other,
        }
    }

    /// What the name of a list means for its elements.
    pub(super) fn in_list(self) -> Self {
        match self {
            Self::Password => Self::Credential,
            Self::Credential => Self::Likely,
            other => other,
        }
    }

    /// What the name of a map means for the member called `key`.
    pub(super) fn for_member(self, key: &[u8]) -> Option<Self> {
        match self {
            _ if is_value_field(key) => Some(self),
            Self::Phone | Self::Card | Self::Account | Self::NationalId => {
                key.is_any(NOISE).then_some(self)
            }
            _ if words(key).next().is_some_and(|last| last.is_any(METADATA)) => None,
            Self::Password | Self::Credential => Some(Self::Likely),
            Self::Likely | Self::Cookie => Some(Self::Random),
            _ => None,
        }
    }
}

/// "Password" in scripts that the prefilter cannot spell.
pub(super) const FOREIGN_PASSWORDS: &[&str] =
    &["密码", "密碼", "パスワード", "비밀번호", "пароль", "Пароль", "ontraseña"];

/// Whether this is the key of the first half of a pair such as `name: X` and `value: Y`.
pub(super) fn is_name_field(key: &[u8]) -> bool {
    key.is_any(&[
        "name",
        "key",
        "ParameterKey",
        "ParameterName",
        "OptionName",
        "variable",
        "variable_name",
        "field",
        "label",
        "header",
        "setting",
        "property",
        "id",
    ])
}

pub(super) fn is_value_field(key: &[u8]) -> bool {
    key.is_any(&[
        "value",
        "val",
        "ParameterValue",
        "stringValue",
        "currentValue",
        "default",
        "defaultValue",
        "plaintext",
    ])
}

/// Whether a number under this label identifies a thing, however much it looks like a card.
#[rustfmt::skip]
pub(super) fn is_identifier_label(label: &[u8]) -> bool {
    const WORDS: &[&str] = &[
        "id", "ids", "uid", "order", "invoice", "tracking", "timestamp", "time", "ts", "at", "ns", "nanos", "micros", "serial",
        "imei", "sku", "ean", "gtin", "isbn", "barcode", "seq", "sequence", "offset", "size", "bytes", "count", "total", "hash",
        "seed", "nonce", "version", "trace", "span", "transaction", "txn", "ref", "reference", "ticket", "snowflake", "inode",
        "commit", "sha",
    ];
    let mut words = words(label).take(3);
    !words.clone().any(|word| word.is_any(&["card", "cc", "pan", "resident", "citizen"])) && words.any(|word| word.is_any(WORDS))
}
