//! Writing to stdout and stderr. Text from tools never acts on a terminal.

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    path::Path,
};

use serde::Serialize;
use serde_json::Value;
use weaver_gateway::printable;
use weaver_kernel::Reply;

use crate::{
    failure::{Failure, Result},
    input,
};

/// Stdout by itself makes a system call for each line.
const BATCH: usize = 64 << 10;

/// One value on one line.
pub(crate) fn json(value: &impl Serialize) -> Result {
    json_lines([value])
}

pub(crate) fn json_lines(values: impl IntoIterator<Item = impl Serialize>) -> Result {
    let mut out = BufWriter::with_capacity(BATCH, io::stdout().lock());
    for value in values {
        serde_json::to_writer(&mut out, &value).map_err(io::Error::from)?;
        out.write_all(b"\n")?;
    }
    Ok(out.flush()?)
}

pub(crate) fn text(text: impl Display) -> Result {
    text_lines([text.to_string()])
}

pub(crate) fn text_lines(lines: impl IntoIterator<Item = String>) -> Result {
    let mut out = BufWriter::with_capacity(BATCH, io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", printable(line.trim_end())))?;
    Ok(out.flush()?)
}

/// On one line for a program, and indented for a person.
pub(crate) fn document(value: &Value, as_json: bool) -> Result {
    if as_json { json(value) } else { text(format_args!("{value:#}")) }
}

pub(crate) fn save(path: &Path, value: &Value) -> Result {
    std::fs::write(path, format!("{value:#}\n")).map_err(input::faulty(path))
}

/// For the person and not for a pipe.
pub(crate) fn aside(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// A Frame, or its content alone. A pipe gets the content's exact bytes.
pub(crate) fn reply(reply: Reply, as_json: bool) -> Result {
    let is_error = reply.is_error();
    if as_json {
        json(&reply.into_frame())?;
    } else {
        match io::stdout().is_terminal() {
            true => text(reply.text())?,
            false => io::stdout()
                .write_all(reply.text().as_bytes())
                .and_then(|()| io::stdout().flush())?,
        }
        reply.note().into_iter().for_each(aside);
    }
    if is_error { Err(Failure::Shown) } else { Ok(()) }
}
