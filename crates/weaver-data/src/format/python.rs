//! Rows as Python prints them, such as `[{'id': 1, 'a': None}]`, rewritten as JSON.

use crate::cut;
use crate::json::{self, MAX_DEPTH};

/// The JSON for a list, tuple or dictionary that is all of `text`.
pub(crate) fn to_json(text: &str) -> Option<String> {
    let opening = text.strip_prefix(['[', '(', '{'])?.trim_ascii_start();
    if !opening.starts_with(['{', '(', '[', '\'', '"']) {
        return None;
    }
    let mut reader = Reader { rest: text, out: String::new() };
    reader.value(0)?;
    reader.rest.trim_ascii().is_empty().then_some(reader.out)
}

struct Reader<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Reader<'a> {
    fn take(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let is_part = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
        let text = self.rest.trim_ascii_start();
        let (word, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    fn string(&mut self) -> Option<String> {
        let (text, rest) = weaver_predicate::read_string(self.rest.trim_ascii_start())?;
        self.rest = rest;
        Some(text)
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        self.rest = self.rest.trim_ascii_start();
        // Masking can put a placeholder where a number was.
        if let Some(len) = cut::placeholder_len(self.rest.as_bytes()) {
            let (placeholder, rest) = self.rest.split_at_checked(len)?;
            json::push_quoted(&mut self.out, placeholder);
            self.rest = rest;
            return Some(());
        }
        match self.rest.as_bytes() {
            [b'[' | b'(' | b'{', ..] if depth >= MAX_DEPTH => return None,
            [b'[', ..] => self.members(['[', ']'], depth)?,
            [b'(', ..] => self.members(['(', ')'], depth)?,
            [b'{', ..] => self.members(['{', '}'], depth)?,
            [b'\'' | b'"', ..] | [b'u', b'\'' | b'"', ..] => {
                let text = self.string()?;
                json::push_quoted(&mut self.out, &text);
            }
            // Bytes need not be text, so they stay as Python shows them.
            [b'b', b'\'' | b'"', ..] => {
                let start = self.rest;
                self.take('b');
                self.string()?;
                json::push_quoted(&mut self.out, start.strip_suffix(self.rest)?);
            }
            _ => self.scalar()?,
        }
        Some(())
    }

    fn members(&mut self, [open, close]: [char; 2], depth: usize) -> Option<()> {
        let is_dictionary = open == '{';
        self.take(open);
        self.out.push(if is_dictionary { '{' } else { '[' });
        while !self.take(close) {
            json::push_comma(&mut self.out);
            if is_dictionary {
                self.key(depth)?;
            }
            self.value(depth + 1)?;
            if !self.take(',') && !self.rest.starts_with(close) {
                return None;
            }
        }
        self.out.push(if is_dictionary { '}' } else { ']' });
        Some(())
    }

    fn key(&mut self, depth: usize) -> Option<()> {
        let start = self.out.len();
        self.value(depth + 1)?;
        match self.out.as_bytes().get(start)? {
            b'"' => {}
            b'[' | b'{' => return None,
            _ => {
                let key = self.out.split_off(start);
                json::push_quoted(&mut self.out, &key);
            }
        }
        self.out.push(':');
        self.take(':').then_some(())
    }

    fn scalar(&mut self) -> Option<()> {
        let word = self.word();
        let json = match word {
            "None" | "nan" => "null".to_owned(),
            "True" => "true".to_owned(),
            "False" => "false".to_owned(),
            "inf" | "-inf" => json::quote(word),
            _ if json::is_number(word) => word.to_owned(),
            _ => {
                self.take('(').then_some(())?;
                let json = self.call(word)?;
                self.take(')').then_some(json)?
            }
        };
        self.out.push_str(&json);
        Some(())
    }

    /// The values that database drivers give. Any other object could hide fields from a rule.
    fn call(&mut self, name: &str) -> Option<String> {
        match name {
            "Decimal" => {
                self.string().map(|it| if json::is_number(&it) { it } else { json::quote(&it) })
            }
            "UUID" => self.string().map(|id| json::quote(&id)),
            "datetime.date" | "datetime.datetime" => {
                let mut parts = [0_u32; 7];
                for part in &mut parts {
                    if self.rest.trim_ascii_start().starts_with(|c: char| c.is_ascii_digit()) {
                        *part = self.word().parse().ok()?;
                        self.take(',');
                    }
                }
                let [year, month, day, hour, minute, second, micro] = parts;
                let mut text = format!("{year:04}-{month:02}-{day:02}");
                if name == "datetime.datetime" {
                    text += &format!("T{hour:02}:{minute:02}:{second:02}");
                    text.extend((micro > 0).then(|| format!(".{micro:06}")));
                    let in_utc =
                        self.rest.trim_ascii_start().strip_prefix("tzinfo=datetime.timezone.utc");
                    text.extend(in_utc.map(|_| 'Z'));
                    self.rest = in_utc.unwrap_or(self.rest);
                }
                Some(json::quote(&text))
            }
            _ => None,
        }
    }
}
