//! Writing to stdout and stderr. Text from tools never acts on a terminal.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use serde::Serialize;
use weaver_gateway::printable;
use weaver_kernel::Reply;

use crate::failure::{Failure, Result};

/// One value on one line.
pub(crate) fn json(value: &impl Serialize) -> Result {
    let line = serde_json::to_string(value).map_err(Failure::work)?;
    Ok(writeln!(io::stdout(), "{line}")?)
}

pub(crate) fn text(text: impl Display) -> Result {
    Ok(writeln!(io::stdout(), "{}", printable(text.to_string().trim_end()))?)
}

/// For the person and not for a pipe.
pub(crate) fn aside(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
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
        reply.note().map(printable).into_iter().for_each(aside);
    }
    if is_error { Err(Failure::Shown) } else { Ok(()) }
}
