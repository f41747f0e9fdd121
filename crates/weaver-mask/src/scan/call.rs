//! Secrets among the arguments of a function.

use super::{Page, name::Name, tuple::skip_space};
use crate::bytes::Bytes;

/// Functions that open a database, whose third argument is the password.
const CONNECTIONS: &[&str] =
    &["mysqli", "mysqli_connect", "mysql_connect", "PDO", "DriverManager.getConnection"];

impl Page<'_, '_> {
    /// Reads the call to `word` whose bracket is at `open`, and says whether it opens a database.
    pub(super) fn connection(&mut self, word: &[u8], open: usize) -> bool {
        let is_connection = self.bytes.at(open) == b'(' && word.is_any(CONNECTIONS);
        if is_connection {
            self.nth_argument(Name::Password, open, 2);
        }
        is_connection
    }

    /// Claims a literal that has `skipped` other arguments between it and the bracket at `open`.
    pub(super) fn nth_argument(&mut self, name: Name, open: usize, skipped: usize) {
        let bytes = self.bytes;
        let mut at = skip_space(bytes, open + 1);
        for _ in 0..skipped {
            let end = match self.quoted(at) {
                Some((content, _)) => content.end + 1,
                None => bytes.run_within(at, 64, |byte| !b",()\n".contains(&byte)),
            };
            if bytes.at(end) != b',' {
                return;
            }
            at = skip_space(bytes, end + 1);
        }
        self.literal(name, at);
    }

    /// `setPassword("x")` and `BasicAuth("user", "x")`, but not `getPassword("prompt")`.
    pub(super) fn call_arguments(&mut self, name: Name, word: &[u8], at: usize) {
        let Some((content, _)) = self.quoted(at) else { return };
        let method = word.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let is_setter = method.starts_with(b"set")
            || method.starts_with(b"with")
            || method.is_any(&["password"]);
        let takes_user = ["Auth", "auth", "Credential", "Credentials"]
            .iter()
            .any(|end| method.ends_with(end.as_bytes()))
            && !["get_", "find", "has"].iter().any(|verb| method.starts_with(verb.as_bytes()));
        match self.bytes.at(content.end + 1) {
            b')' => self.literal(if is_setter { name } else { name.weakened().weakened() }, at),
            b',' if method.ends_with(b"UserPassword") => {
                self.literal(name, self.skip_blanks(content.end + 2))
            }
            b',' if takes_user => self.literal(Name::Likely, self.skip_blanks(content.end + 2)),
            _ => None,
        };
    }
}
