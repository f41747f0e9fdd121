//! Walking JSON without building it, so that masks fall only inside strings or on whole numbers.
//!
//! The walker stops where the text stops being JSON, and the other detectors take over there.

use std::ops::Range;

use memchr::{memchr_iter, memchr3};

use super::{
    Codec, Page, Scanner, SecretFile, Span, Syntax, bare_key, command,
    dump::is_value_of_neighbour,
    name::{Name, is_identifier_label, is_joined, is_name_field, is_value_field},
    number, personal,
    row::is_title,
    trigger,
    value::Written,
};
use crate::{
    Kind,
    bytes::{Bytes, slice},
};

/// Containers nested deeper than this are scanned without regard to their names.
const DEEPEST_FRAME: usize = 1024;
const LONGEST_HEADER: usize = 1 << 14;
const REMEMBERED_KEYS: usize = 64;

fn skip_space(text: &[u8], at: usize) -> usize {
    text.run(at, |byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
}

/// Where JSON may begin at the start of `text`.
pub(super) fn opening(text: &str, is_outermost: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let start = skip_space(bytes, if text.starts_with('\u{feff}') { 3 } else { 0 });
    match bytes.at(start) {
        b'[' | b'{' => Some(start),
        b'"' if is_outermost => {
            let end = Scalar::string(bytes, start)?.end();
            (skip_space(bytes, end) == bytes.len()).then_some(start)
        }
        _ => None,
    }
}

/// The next `{` that a quoted key follows.
pub(super) fn next_object(text: &[u8], from: usize) -> Option<usize> {
    let mut braces = memchr_iter(b'{', text.tail(from)).map(|at| at + from);
    braces.find(|&at| text.at(skip_space(text, at + 1)) == b'"')
}

/// Scans the value at `start`, and gives the stretch that needs no other reading.
pub(super) fn walk(scanner: &mut Scanner<'_>, text: &str, start: usize) -> Range<usize> {
    let (was_in_field, syntax) = (scanner.is_in_field, scanner.syntax);
    let end = Walker::new(scanner, text, None).run(start);
    (scanner.is_in_field, scanner.syntax) = (was_in_field, syntax);
    start..end
}

fn is_stored_secret(address: &[u8]) -> bool {
    let holds = |part: &str| memchr::memmem::find(address, part.as_bytes()).is_some();
    holds(".vault.azure.net/secrets/")
        || (address.starts_with(b"projects/") && holds("/secrets/") && holds("/versions/"))
}

#[derive(Clone, Default)]
struct Scalar {
    /// Without the quotes.
    range: Range<usize>,
    is_string: bool,
    is_escaped: bool,
    fired: u8,
}

impl Scalar {
    #[inline]
    fn string(text: &[u8], quote: usize) -> Option<Self> {
        let (length, mut fired) = trigger::survey(text.tail(quote + 1));
        let (mut end, mut is_escaped) = (quote + 1 + length, false);
        while text.at(end) != b'"' {
            if text.get(end)? == &b'\n' {
                return None;
            }
            is_escaped |= text.at(end) == b'\\';
            end += 1 + usize::from(text.at(end) == b'\\');
            end += memchr3(b'"', b'\\', b'\n', text.tail(end))?;
            fired = u8::MAX;
        }
        Some(Self { range: quote + 1..end, is_string: true, is_escaped, fired })
    }

    fn read(text: &[u8], at: usize) -> Option<Self> {
        let end = match text.tail(at) {
            [b'"', ..] => return Self::string(text, at),
            [b'-' | b'0'..=b'9', ..] => {
                text.run(at, |byte| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E'))
            }
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => at + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => at + 5,
            _ => return None,
        };
        Some(Self { range: at..end, ..Self::default() })
    }

    fn end(&self) -> usize {
        self.range.end + usize::from(self.is_string)
    }

    fn codec(&self) -> Codec {
        if self.is_escaped { Codec::Json } else { Codec::Plain }
    }

    #[inline]
    fn name(&self, text: &str, scanner: &Scanner<'_>) -> Option<Name> {
        (self.fired & (trigger::NAME | scanner.optional) != 0).then_some(())?;
        (self.range.len() <= 600).then_some(())?;
        scanner.name(self.codec().decode(slice(text, self.range.clone())).as_bytes())
    }
}

/// An object or array that is still open.
#[derive(Default)]
struct Frame {
    start: usize,
    index: usize,
    /// The key that the current value stands under. An array keeps the one that it stands under.
    key: Range<usize>,
    /// What the container's own name says about the values in it.
    inherited: Option<Name>,
    /// What the current key, or the element before, says about the current value.
    current: Option<Name>,
    /// The halves of `{"name": "DB_PASSWORD", "value": "…"}`, which come in either order.
    label: Option<Name>,
    value: Option<Scalar>,
    /// Where the `data` and `stringData` of what may be a Kubernetes Secret begin.
    data: [Option<usize>; 2],
    is_secret_manifest: bool,
    /// The keys in it that hold secrets because of what it is: a web key, or a generated password.
    secret_keys: &'static [&'static str],
    /// The `path` that it has, which says what its `content` is.
    path: Range<usize>,
    /// A bare `name`, and whether the record turned out to be a person's.
    name: Option<Scalar>,
    is_person: bool,
    /// The option that the element before was.
    option: Option<command::Takes>,
    /// Whether `current` comes from an element that may be only one name among others.
    is_after_name: bool,
    /// Whether an element is a telling name, so that this may be the header of a table of arrays.
    may_be_header: bool,
}

struct Walker<'w, 'a> {
    scanner: &'w mut Scanner<'a>,
    text: &'w str,
    bytes: &'w [u8],
    /// On a second walk, the keys whose values are all secret. An empty list means every key.
    secret_keys: Option<&'static [&'static str]>,
    closers: Vec<u8>,
    frames: Vec<Frame>,
    columns: Vec<Option<Name>>,
    /// Keys that needed a closer look and held nothing to mask, since records repeat their keys.
    clean_keys: Vec<(&'w [u8], Option<Name>)>,
}

impl<'w, 'a> Walker<'w, 'a> {
    fn new(
        scanner: &'w mut Scanner<'a>,
        text: &'w str,
        secret_keys: Option<&'static [&'static str]>,
    ) -> Self {
        let (closers, frames, columns) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            scanner,
            text,
            bytes: text.as_bytes(),
            secret_keys,
            closers,
            frames,
            columns,
            clean_keys: Vec::new(),
        }
    }

    fn run(mut self, start: usize) -> usize {
        let bytes = self.bytes;
        let (mut at, mut safe) = (start, start);
        loop {
            if self.closers.last() == Some(&b'}') && bytes.at(at) != b'}' {
                let key = Some(at)
                    .filter(|&at| bytes.at(at) == b'"')
                    .and_then(|at| Scalar::string(bytes, at));
                let Some(key) = key else { return safe };
                let colon = skip_space(bytes, key.end());
                if bytes.at(colon) != b':' {
                    return safe;
                }
                (safe, at) = (at, skip_space(bytes, colon + 1));
                self.key(&key);
            }
            match bytes.at(at) {
                opener @ (b'{' | b'[') => {
                    self.open(at, opener + 2);
                    at = skip_space(bytes, at + 1);
                    continue;
                }
                b'}' | b']' => {}
                _ => {
                    let Some(scalar) = Scalar::read(bytes, at) else { return safe };
                    at = skip_space(bytes, scalar.end());
                    if !matches!(bytes.at(at), b',' | b'}' | b']') && at < bytes.len() {
                        return safe;
                    }
                    safe = scalar.end();
                    self.value(scalar);
                }
            }
            while self.closers.last() == Some(&bytes.at(at)) {
                self.close(at);
                if self.closers.is_empty() {
                    // Brackets with nothing found in them are left to the reader of plain text.
                    return if safe > start { at + 1 } else { safe };
                }
                at = skip_space(bytes, at + 1);
            }
            if bytes.at(at) != b',' || self.closers.is_empty() {
                return safe;
            }
            at = skip_space(bytes, at + 1);
        }
    }

    fn open(&mut self, at: usize, closer: u8) {
        self.closers.push(closer);
        if self.closers.len() > DEEPEST_FRAME {
            return;
        }
        let mut frame = Frame { start: at, ..Frame::default() };
        if let Some(parent) = self.frames.last_mut() {
            (frame.inherited, frame.key) = (parent.current, parent.key.clone());
            if self.scanner.optional != 0
                && closer == b'}'
                && personal::is_bare_name(self.bytes.part(parent.key.clone()))
            {
                frame.inherited = Some(Name::Personal(Kind::Name));
            }
            frame.current = frame.inherited.map(Name::in_list);
            match (self.bytes.part(parent.key.clone()), &mut parent.data) {
                (b"data", [slot, _]) | (b"stringData", [_, slot]) => *slot = Some(at),
                _ => {}
            }
            parent.index += 1;
            frame.is_person = self.scanner.optional != 0
                && personal::holds_people(self.bytes.part(parent.key.clone()));
        }
        self.frames.push(frame);
    }

    fn close(&mut self, at: usize) {
        self.closers.pop();
        if self.closers.len() >= DEEPEST_FRAME {
            return;
        }
        let Some(frame) = self.frames.pop() else { return };
        if let (Some(name), Some(value)) = (frame.label, &frame.value) {
            // A choice in a menu is `{"label": "Password", "value": "password"}`.
            let content = self.bytes.part(value.range.clone());
            let is_choice = Name::of(content).is_some()
                && content.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
                && memchr::memmem::find(
                    self.bytes.part(frame.start..at.min(frame.start + 256)),
                    b"\"label\"",
                )
                .is_some();
            if !is_choice {
                self.claim(name, value);
            }
        }
        if let Some(name) = frame.name.filter(|_| frame.is_person) {
            self.claim(Name::Personal(Kind::Name), &name);
        }
        if frame.may_be_header {
            let is_first_row = self.closers.last() == Some(&b']')
                && self.frames.last().is_some_and(|rows| rows.index == 1);
            if is_first_row
                || self.bytes.part(frame.key).is_any(&[
                    "columns",
                    "column_names",
                    "columnNames",
                    "fields",
                    "header",
                    "headers",
                ])
            {
                self.columns = self.titles(frame.start + 1..at, is_first_row);
            }
        }
        if frame.is_secret_manifest && self.scanner.spend(at - frame.start) {
            for start in frame.data.into_iter().flatten() {
                Walker::new(self.scanner, self.text, Some(&[])).run(start);
            }
        }
        if !frame.secret_keys.is_empty() && self.scanner.spend(at - frame.start) {
            Walker::new(self.scanner, self.text, Some(frame.secret_keys)).run(frame.start);
        }
    }

    /// What the strings in `range` say about the rows below them, if they are titles.
    fn titles(&self, range: Range<usize>, is_first_row: bool) -> Vec<Option<Name>> {
        let list = self.bytes.part(range.start..range.end.min(range.start + LONGEST_HEADER));
        let titles: Vec<_> = list.split(|&byte| byte == b'"').skip(1).step_by(2).collect();
        let names = self.scanner.column_names(&titles);
        // `[["password", "x"], ["user", "ann"]]` is a list of pairs, and a number is no title.
        let is_data = matches!(names.as_slice(), [Some(_), _])
            || list
                .split(|&byte| byte == b'"')
                .step_by(2)
                .any(|gap| gap.iter().any(u8::is_ascii_alphanumeric))
            || !titles.iter().all(|title| is_title(title));
        if is_first_row && is_data { Vec::new() } else { names }
    }

    fn key(&mut self, key: &Scalar) {
        let label = self.bytes.part(key.range.clone());
        let name = if self.secret_keys.is_none() { self.scan_key(key) } else { None };
        let Some(frame) = self.frames.last_mut() else { return };
        frame.key = key.range.clone();
        frame.is_person |= self.scanner.optional != 0 && personal::is_field_of_person(label);
        frame.current = match self.secret_keys {
            Some(keys) => {
                (keys.is_empty() || label.is_any(keys)).then_some(Name::Opaque).or(frame.inherited)
            }
            None if self.scanner.rules.is_none() => None,
            None => name.or_else(|| frame.inherited?.for_member(label)),
        };
    }

    fn scan_key(&mut self, key: &Scalar) -> Option<Name> {
        if key.fired & (self.scanner.optional | !trigger::PERSONAL) == 0 {
            self.string(key, 0..0);
            return None;
        }
        let label = self.bytes.part(key.range.clone());
        let slot = (label.len() * 31
            + usize::from(label.at(0)) * 7
            + usize::from(label.before(label.len())))
            % REMEMBERED_KEYS;
        if let Some(&(_, name)) = self.clean_keys.get(slot).filter(|(clean, _)| *clean == label) {
            return name;
        }
        let (found, name) = (self.scanner.spans.len(), key.name(self.text, self.scanner));
        self.string(key, 0..0);
        if self.scanner.spans.len() == found {
            self.clean_keys.resize(REMEMBERED_KEYS, (&[], None));
            *self.clean_keys.get_mut(slot)? = (label, name);
        }
        name
    }

    fn value(&mut self, value: Scalar) {
        let (key, mut name) =
            self.frames.last().map_or((0..0, None), |frame| (frame.key.clone(), frame.current));
        if self.secret_keys.is_none() {
            if value.is_string {
                let outer = self.scanner.syntax;
                self.enter_file(&value, key.clone());
                self.string(&value, key.clone());
                self.scanner.syntax = outer;
            } else if !self.bytes.at(value.range.start).is_ascii_alphabetic() {
                self.number(value.range.clone(), key.clone());
            }
            if self.scanner.rules.is_none() {
                return;
            }
            match self.closers.as_slice() {
                [.., b'}'] => {
                    name = name.filter(|&name| name != Name::Token || !self.is_asset(key.clone()));
                    self.note_member(&value, key);
                }
                [.., outer, b']'] => name = self.note_element(&value, name, *outer == b']'),
                _ => name = self.note_element(&value, name, false),
            }
        }
        if let Some(name) =
            name.filter(|_| !self.bytes.tail(value.range.start).starts_with(b"-----END"))
        {
            self.claim(name, &value);
        }
    }

    /// Takes on the syntax of the file whose `content` this is, and masks what its name gives away.
    #[inline]
    fn enter_file(&mut self, value: &Scalar, key: Range<usize>) {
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
    fn is_asset(&self, key: Range<usize>) -> bool {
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

    fn note_member(&mut self, value: &Scalar, key: Range<usize>) {
        let Some(frame) = self.frames.last_mut() else { return };
        match (self.bytes.part(key.clone()), self.bytes.part(value.range.clone())) {
            (b"kind", b"Secret") | (b"type", b"Opaque") => frame.is_secret_manifest = true,
            (b"type", kind) if kind.starts_with(b"kubernetes.io/") => {
                frame.is_secret_manifest = true
            }
            (b"kty", _) => frame.secret_keys = &["d", "p", "q", "dp", "dq", "qi", "k"],
            (b"type", b"random_password") => frame.secret_keys = &["result"],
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

    /// Notes what an element says about the next, and gives what is said about this one.
    fn note_element(&mut self, value: &Scalar, said: Option<Name>, is_row: bool) -> Option<Name> {
        if value.is_string {
            self.argument(value);
        }
        let frame = self.frames.last_mut()?;
        let (index, content) = (frame.index, slice(self.text, value.range.clone()));
        frame.index += 1;
        let is_key_body = frame.current == Some(Name::Opaque) && !content.contains("-----");
        let name = value.name(self.text, self.scanner).filter(|_| !content.contains(['=', ':']));
        frame.may_be_header |= name.is_some()
            || (self.scanner.optional != 0 && personal::is_bare_name(content.as_bytes()));
        let said = said.filter(|said| {
            let is_other = matches!(said, Name::Authorization | Name::Cookie) || said.is_number();
            !frame.is_after_name || is_other || is_value_of_neighbour(content.as_bytes())
        });
        let said = said.filter(|_| !content.starts_with("--"));
        frame.is_after_name = name.is_some() && !content.starts_with('-');
        frame.current = match name {
            _ if is_key_body => frame.current,
            _ if value.fired & trigger::NESTED != 0
                && content.contains("-----BEGIN")
                && content.contains("PRIVATE KEY")
                && !content.contains("-----END") =>
            {
                Some(Name::Opaque)
            }
            Some(_) if content.starts_with('-') => name,
            Some(name) if index == 0 || is_joined(content.as_bytes()) => Some(name.weakened()),
            _ if matches!(content, "-p" | "-a") => Some(Name::Random),
            _ => frame.inherited.map(Name::in_list),
        };
        self.columns.get(index).copied().flatten().filter(|_| is_row).or(said)
    }

    /// Reads an element as an argument of the command that the elements before it name.
    #[inline]
    fn argument(&mut self, value: &Scalar) {
        let Some(frame) = self.frames.last_mut() else { return };
        let content = self.bytes.part(value.range.clone());
        let (takes, skipped) = match frame.option.take() {
            Some(takes) if !content.starts_with(b"-") => (takes, 0),
            _ if content.starts_with(b"-") => {
                let lead =
                    self.bytes
                        .run_back(value.range.start, command::LONGEST_COMMAND, |byte| byte != b'{');
                let commands = || command::commands_in(self.bytes.part(lead..value.range.start), 0);
                match command::option(content, commands) {
                    Some((takes, length)) if length == content.len() => {
                        return frame.option = Some(takes);
                    }
                    Some((takes, length)) => {
                        (takes, length + usize::from(content.at(length) == b'='))
                    }
                    None => return,
                }
            }
            _ => return,
        };
        if let Some((name, part)) = takes.secret_in(content.tail(skipped)) {
            let start = value.range.start + skipped;
            self.claim(
                name,
                &Scalar { range: start + part.start..start + part.end, ..value.clone() },
            );
        }
    }

    #[inline]
    fn string(&mut self, string: &Scalar, key: Range<usize>) {
        let range = string.range.clone();
        if range.len() >= bare_key::WIDTHS[0] {
            self.scanner.is_in_field = range.len() < 2 * bare_key::WIDTHS[1]
                && !bare_key::may_hold_line(self.bytes.part(key.clone()));
        }
        if string.fired & trigger::NESTED != 0 {
            return self.scanner.within(self.text, range, Codec::Json, Scanner::layer);
        }
        if self.scanner.seeks_exact() {
            self.scanner.exact(self.text, range.clone());
        }
        let fired = string.fired & (self.scanner.optional | !trigger::PERSONAL);
        if fired == 0 || self.scanner.rules.is_none() {
            return;
        }
        let content = self.bytes.part(range.clone());
        let is_id = content.len() >= number::SHORTEST_CARD
            && content.iter().all(u8::is_ascii_digit)
            && is_identifier_label(self.bytes.part(key));
        if !is_id {
            self.scanner.within(self.text, range, Codec::Plain, |scanner, text| {
                Page::new(scanner, text).detect(0..text.len(), fired);
            });
        }
    }

    fn number(&mut self, range: Range<usize>, key: Range<usize>) {
        let first = self.scanner.spans.len();
        let digits = self.bytes.part(range.clone());
        if self.scanner.seeks_exact() {
            self.scanner.exact(self.text, range.clone());
            // The digits after a decimal point are not a value that was known.
            if digits.contains(&b'.')
                && self.scanner.rules.is_none_or(|rules| rules.patterns.is_empty())
            {
                let found = self.scanner.spans.split_off(first);
                self.scanner.spans.extend(found.into_iter().filter(|span| span.range == range));
            }
        }
        if number::is_bare_card(digits) && !is_identifier_label(self.bytes.part(key.clone())) {
            self.scanner.push(Span::shaped(range.clone(), Kind::Card));
        }
        if number::is_resident_id(digits) && !is_identifier_label(self.bytes.part(key)) {
            self.scanner.push(Span::shaped(range.clone(), Kind::NationalId));
        }
        self.quote_number(first, range);
    }

    fn claim(&mut self, name: Name, value: &Scalar) {
        let first = self.scanner.spans.len();
        if value.is_string || self.bytes.at(value.range.start).is_ascii_digit() {
            self.scanner.within(self.text, value.range.clone(), value.codec(), |scanner, text| {
                scanner.claim(name, text, Written::Quoted);
            });
        }
        if !value.is_string {
            self.quote_number(first, value.range.clone());
        }
    }

    /// Widens what was found in a number to the whole number, which masking will put in quotes.
    fn quote_number(&mut self, first: usize, range: Range<usize>) {
        for span in self.scanner.spans.iter_mut().skip(first) {
            (span.range, span.number_depth) = (range.clone(), 1);
        }
    }
}
