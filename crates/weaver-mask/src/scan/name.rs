//! What a name says about the value that it stands beside.

use std::sync::LazyLock;

use super::trigger::Lexicon;
use crate::{Kind, bytes::Bytes};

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
    /// Like `Likely`, but names such as `color.blue.500` are let through.
    Token,
    /// Secret if it is long and random.
    Random,
    /// Like `Random`, but hashes and UUIDs are let through.
    Doubtful,
    /// Grants access only as a parameter of a request. Elsewhere it is public.
    Signature,
    Pin,
    Authorization,
    Cookie,
    Phone,
    NationalId,
    Card,
    Account,
    /// A field of an optional kind.
    Personal(Kind),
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
      depasse pword pswd psswd requirepass masterauth storepass keypass bindpw rootpw securestring authpass authenticationstring keycontent",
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
        "tokens pat salt passwordsalt hashsalt keymaterial pepper hmac sas xsrf csrf sessid phpsessid jsessionid sessioncookie authcode \
      authorizationcode devicecode codeverifier",
        Head::Is(Name::Random),
    ),
    (
        "pin pincode cvv cvc otp securitycode verificationcode accesscode mfacode",
        Head::Is(Name::Pin),
    ),
    ("sig signature", Head::Is(Name::Signature)),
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
      identified snmp add_user mysql mysqli pdo authentication call reach",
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
    "hasher", "hashers", "validators", "field", "fields", "param", "parameter", "hint", "placeholder", "message", "error", "help",
    "count", "size", "limit", "timeout", "lifetime", "duration", "interval", "strength", "env", "var", "variable", "command", "cmd",
    "source", "store", "manager", "encoder", "encoding", "scheme", "strategy", "location", "prompt", "symbol", "usage", "mount",
    "email", "selector", "status", "question", "link", "route", "view", "template", "subject", "on", "until", "accessor",
];

#[rustfmt::skip]
const SECRET_QUALIFIERS: &[&str] = &[
    "api", "access", "secret", "private", "priv", "auth", "refresh", "bearer", "session", "signing", "encryption", "master", "license",
    "licence", "app", "application", "account", "shared", "preshared", "service", "subscription", "hmac", "jwt", "consumer", "admin",
    "deploy", "bot", "oauth", "security", "personal", "webhook", "aes", "crypto", "decryption", "unseal", "recovery", "role",
];

/// Before "key", these name an entry of a map as often as a credential.
const ENTRY_QUALIFIERS: &[&str] =
    &["session", "account", "service", "role", "security", "personal"];

/// Before "token", these make it the id of a thing, or an asset.
#[rustfmt::skip]
const ID_QUALIFIERS: &[&str] = &[
    "doc", "docs", "docx", "document", "file", "folder", "wiki", "node", "obj", "sheet", "spreadsheet", "table", "block", "parent",
    "image", "media", "space", "record", "item", "marker", "scroll", "query", "version", "concurrency", "lease", "fencing",
    "dedupe", "deduplication", "correlation", "trace", "design", "color", "theme", "lexer", "syntax", "special", "word", "sell",
    "buy", "base", "quote", "from", "to", "lp", "reward", "collateral", "forward", "backward", "batch", "offset", "after", "before",
];

/// Before a secret's name, these make it an action, a question or the name of a stored secret.
#[rustfmt::skip]
const PREDICATES: &[&str] = &[
    "is", "has", "use", "show", "hide", "require", "requires", "forgot", "enable", "allow", "no", "invalid", "missing", "wrong",
    "incorrect", "empty", "pull", "existing", "tls", "change", "update", "reset", "validate", "check", "generate", "enter",
    "remember", "save", "send", "edit", "toggle", "copy", "create", "delete", "remove", "forget", "lost", "verbose", "ask", "skip",
];

/// Anywhere in a name, these make it the key of something that a user interface says.
#[rustfmt::skip]
const INTERFACE_WORDS: &[&str] = &[
    "label", "labels", "hint", "placeholder", "error", "errors", "err", "help", "title", "tooltip", "menu", "button", "btn",
    "validation", "existing", "field", "prompt", "msg", "manage",
];

#[rustfmt::skip]
const PUBLIC_QUALIFIERS: &[&str] = &[
    "page", "next", "prev", "previous", "continuation", "continue", "pagination", "paging", "cursor", "sync", "delta", "skip", "resume",
    "progress", "max", "min", "num", "total", "input", "output", "prompt", "completion", "pad", "eos", "bos", "unk", "sep", "cls",
    "mask", "start", "end", "stop", "cancel", "cancellation", "lock", "change", "starting", "sequence", "idempotency", "request", "public", "pub", "publishable", "foreign",
    "sort", "partition", "range", "hash", "cache", "object", "row", "issue", "project", "dedup", "unique", "routing", "site", "host",
    "tenant",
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
    const ENDINGS: [&str; 9] =
        ["password", "passwd", "secret", "token", "key", "storepass", "keypass", "pass", "pwd"];
    ENDINGS.into_iter().find_map(|head| {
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
                "control",
                "bind",
                "mail",
                "ldap",
                "redis",
                "wifi",
                "rpc",
                "login",
            ]);
        (end.is_any(&[head]) && is_meant).then_some((qualifier, WORDS.get(end)?))
    })
}

/// An option such as `-proxypass`, but not `-bypass` or `-askpass`.
fn is_pass_option(name: &[u8]) -> bool {
    const OTHERS: &[&str] = &["by", "com", "one", "two", "multi", "low", "high", "band", "all"];
    let qualifier = name.strip_prefix(b"-").and_then(|word| word.strip_suffix(b"pass"));
    qualifier.is_some_and(|word| {
        word.iter().all(u8::is_ascii_lowercase) && !word.is_any(OTHERS) && !word.is_any(PREDICATES)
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
                let is_said = || self::words(name).any(|word| word.is_any(INTERFACE_WORDS));
                return Self::judge(head, qualifier, name).map(|found| match found {
                    Self::Password | Self::Credential if is_said() => Self::Token,
                    found => found,
                });
            }
            if is_pass_option(name) {
                return Some(Self::Likely);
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
            Self::Password | Self::Credential | Self::Likely | Self::Token => Some(Self::Random),
            _ => None,
        }
    }

    fn judge(head: Head, qualifier: &[u8], name: &[u8]) -> Option<Self> {
        // "Invalid password: x" quotes a password; `invalid_password` names a message.
        // A router's `enable secret x` sets one.
        let is_predicate = || qualifier.is_any(PREDICATES) && !name.starts_with(b"enable ");
        let is_public = || qualifier.is_any(PUBLIC_QUALIFIERS) || is_predicate();
        let is_variable = !name.iter().any(u8::is_ascii_lowercase);
        let is_phrase = name.contains(&b' ');
        match head {
            Head::Opening => None,
            Head::Is(Self::Random) if is_public() => None,
            Head::Is(Self::Credential) if is_predicate() => Some(Self::Random),
            Head::Is(Self::Likely) if is_predicate() => Some(Self::Random),
            Head::Is(Self::Likely) => Some(Self::Token),
            Head::Is(name) => Some(name),
            Head::Password if is_predicate() => Some(Self::Likely),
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
            Head::Token
                if qualifier.is_any(&["reset", "remember", "delete", "project", "tenant"]) =>
            {
                Some(Self::Token)
            }
            Head::Secret | Head::Pass if is_predicate() => None,
            Head::Secret | Head::Pass if is_public() => Some(Self::Token),
            Head::Token | Head::Key if is_public() => None,
            // In the environment, `NODE_TOKEN` or `WIKI_TOKEN` is what a service is entered with.
            Head::Token if qualifier.is_any(ID_QUALIFIERS) && !is_variable => None,
            // Anything short under such a name is the key's file.
            Head::Key if qualifier.is_any(&["private", "priv"]) && name.starts_with(b"-") => {
                Some(Self::Random)
            }
            Head::Key if qualifier.is_any(ENTRY_QUALIFIERS) => Some(Self::Token),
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
            Head::Token => Some(Self::Token),
            // These are the ids of public keys.
            Head::Key
                if qualifier.is_any(&["gpg"])
                    || (name.starts_with(b"--") && qualifier.is_any(&["recv", "receive"])) =>
            {
                None
            }
            // This is a nonce that a browser makes up.
            Head::Key if name.is_any(&["sec-websocket-key"]) => None,
            Head::Key if name == b"--key" => Some(Self::Random),
            Head::Key if qualifier.is_empty() || is_phrase => Some(Self::Doubtful),
            // `STRIPE_KEY` is a variable of the environment, where `MAX_LINE_LENGTH_KEY` is a constant.
            Head::Key if is_variable && words(name).count() <= 3 => Some(Self::Token),
            Head::Key => Some(Self::Random),
        }
    }

    /// What this means where the link between name and value is less sure.
    pub(super) fn weakened(self) -> Self {
        match self {
            Self::Password | Self::Credential => Self::Likely,
            Self::Likely | Self::Token => Self::Random,
            other => other,
        }
    }

    /// Whether the value is a number that identifies a person or an account.
    pub(super) fn is_number(self) -> bool {
        matches!(self, Self::Phone | Self::NationalId | Self::Card | Self::Account)
    }

    /// What the name of a list means for its elements.
    pub(super) fn in_list(self) -> Self {
        match self {
            Self::Password => Self::Credential,
            Self::Credential => Self::Token,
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
            Self::Personal(kind) => super::personal::is_part(kind, key).then_some(self),
            _ if words(key).next().is_some_and(is_metadata) => None,
            // These members of a JSON Web Key are public.
            _ if matches!(key, b"kid" | b"n" | b"x" | b"y" | b"x5c" | b"x5t") => None,
            Self::Password | Self::Credential => Some(Self::Likely),
            Self::Likely | Self::Token | Self::Cookie => Some(Self::Random),
            _ => None,
        }
    }
}

/// "Password" in scripts that the prefilter cannot spell.
pub(super) const FOREIGN_PASSWORDS: &[&str] =
    &["密码", "密碼", "パスワード", "비밀번호", "пароль", "Пароль", "ontraseña"];

/// Whether a name that ends in `word` describes a secret without holding it.
pub(super) fn is_metadata(word: &[u8]) -> bool {
    word.is_any(METADATA)
}

/// Whether `label` is written as programs name settings: `smtp_password`, but not "Password".
pub(super) fn is_joined(label: &[u8]) -> bool {
    !label.contains(&b' ') && (words(label).count() > 1 || label.len() > "passphrase".len())
}

/// Whether `key` is `last`, alone or after a word that means a setting, as in `option_name`.
fn is_field_of_setting(key: &[u8], last: &str) -> bool {
    #[rustfmt::skip]
    const SETTINGS: &[&str] = &[
        "", "parameter", "param", "option", "variable", "var", "meta", "config", "setting", "output", "attribute", "property", "field",
        "env", "header", "plaintext", "string", "current", "default", "local", "resolved", "new", "old",
    ];
    let Some((lead, end)) = key.split_at_checked(key.len().wrapping_sub(last.len())) else {
        return false;
    };
    end.is_any(&[last])
        && lead
            .part(0..lead.run_back(lead.len(), 1, |byte| b"_- ".contains(&byte)))
            .is_any(SETTINGS)
}

/// Whether this is the key of the first half of a pair such as `name: X` and `value: Y`.
pub(super) fn is_name_field(key: &[u8]) -> bool {
    #[rustfmt::skip]
    const FIELDS: &[&str] = &[
        "variable", "field", "label", "header", "setting", "property", "id", "option", "parameter", "param", "secretName", "keyName",
    ];
    key.is_any(FIELDS) || is_field_of_setting(key, "name") || is_field_of_setting(key, "key")
}

pub(super) fn is_value_field(key: &[u8]) -> bool {
    key.is_any(&["val", "default", "plaintext"]) || is_field_of_setting(key, "value")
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
