//! The Prometheus text format, read as records of a name, labels and a value.

use crate::cut::{self, slice};
use crate::json;

pub(crate) struct Sample<'a> {
    pub(crate) name: &'a str,
    labels: &'a str,
    value: &'a str,
}

pub(crate) fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:.-".contains(&byte))
}

pub(crate) fn detect(text: &str) -> bool {
    let (mut typed, mut labelled, mut samples) = (false, 0, 0);
    for (_, line) in
        cut::lines(cut::head(text, 1 << 16)).take(200).filter(|(_, line)| !line.is_empty())
    {
        if line.starts_with('#') {
            typed |= line.starts_with("# TYPE ");
        } else if let Some(sample) =
            Sample::parse(line).filter(|sample| sample.value.parse::<f64>().is_ok())
        {
            samples += 1;
            labelled += usize::from(!sample.labels.is_empty());
        } else if samples < 20 {
            return false;
        }
    }
    typed || labelled > 2
}

impl<'a> Sample<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let end = memchr::memchr2(b'{', b' ', line.as_bytes())
            .filter(|&end| end > 0 && !line.starts_with('#'))?;
        let (name, rest) = line.split_at_checked(end).filter(|(name, _)| is_name(name))?;
        let (labels, rest) = match rest.strip_prefix('{') {
            // An exemplar after the value has braces of its own.
            Some(_) => rest.split_at_checked(json::value_end(rest.as_bytes(), 0))?,
            None => ("", rest),
        };
        Some(Self { name, labels, value: rest.split_ascii_whitespace().next()? })
    }

    pub(crate) fn to_json(&self) -> String {
        let mut out = format!("{{\"name\":{},\"labels\":{{", json::quote(self.name));
        let mut rest = self.labels;
        while let Some((key, after)) =
            rest.split_once('=').filter(|(_, after)| after.starts_with('"'))
        {
            let end = json::string_end(after.as_bytes(), 0);
            json::push_key(&mut out, key.trim_matches(['{', ',', ' ']));
            json::push_quoted(&mut out, &json::unquote(slice(after, ..end)));
            rest = slice(after, end..);
        }
        let value = if json::is_number(self.value) {
            self.value.to_owned()
        } else {
            json::quote(self.value)
        };
        out.extend(["},\"value\":", &value, "}"]);
        out
    }
}
