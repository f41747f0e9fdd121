//! What the elements of an array say about each other: arguments, pairs, and rows under titles.

use std::ops::Range;

use super::{Scalar, Walker};
use crate::{
    bytes::{Bytes, slice},
    scan::{
        command,
        dump::is_value_of_neighbour,
        name::{Name, is_joined},
        personal,
        row::is_title,
        trigger,
    },
};

const LONGEST_HEADER: usize = 1 << 14;

impl Walker<'_, '_> {
    /// Notes what an element says about the next, and gives what is said about this one.
    pub(super) fn note_element(
        &mut self,
        value: &Scalar,
        said: Option<Name>,
        is_row: bool,
    ) -> Option<Name> {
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

    /// Reads once more the rows that stood before the titles at `titles`.
    pub(super) fn earlier_rows(&mut self, titles: usize) {
        let rows = self.frames.last_mut().and_then(|table| table.rows.take());
        if let Some(start) =
            rows.filter(|&start| start < titles && self.scanner.spend(titles - start))
        {
            let mut walker = Walker::new(self.scanner, self.text, None);
            walker.columns.clone_from(&self.columns);
            walker.run(start);
        }
    }

    /// What the strings in `range` say about the rows below them, if they are titles.
    pub(super) fn titles(&self, range: Range<usize>, is_first_row: bool) -> Vec<Option<Name>> {
        let list = self.bytes.part(range.start..range.end.min(range.start + LONGEST_HEADER));
        let mut titles: Vec<_> = list.split(|&byte| byte == b'"').skip(1).step_by(2).collect();
        if list.trim_ascii_start().starts_with(b"{") {
            let mut strings = std::mem::take(&mut titles).into_iter();
            while strings.any(|key| key.is_any(&["name"])) {
                titles.extend(strings.next());
            }
        }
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
}
