//! Short options whose meaning depends on the command, such as `curl -u` and `mysql -p`.

use super::{Codec, Page, name::Name, value::Written};
use crate::bytes::{Bytes, is_identifier};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Password,
    /// Only when no space follows the option; otherwise the command prompts.
    JoinedPassword,
    UserAndPassword,
    Cookies,
}

const LONGEST_COMMAND: usize = 512;
/// A command that takes options of its own has been seen.
const ANOTHER_COMMAND: u16 = 1 << 15;

#[rustfmt::skip]
const OPTIONS: &[(&[&str], &[&str], Takes)] = &[
    (&["-u", "-U", "--user", "--proxy-user"], &["curl"], Takes::UserAndPassword),
    (&["-a", "--auth"], &["http", "https", "xh"], Takes::UserAndPassword),
    (&["-b"], &["curl"], Takes::Cookies),
    (&["-p"], &["mysql", "mysqldump", "mysqladmin", "mariadb", "7z"], Takes::JoinedPassword),
    (&["-p"], &["sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore", "cqlsh", "cypher-shell"], Takes::Password),
    (&["-P"], &["sqlcmd", "bcp", "zip", "unzip", "ipmitool", "mosquitto_pub", "mosquitto_sub"], Takes::Password),
    (&["-a"], &["redis-cli", "valkey-cli"], Takes::Password),
    (&["-w"], &["ldapsearch", "ldapadd", "ldapmodify", "ldapwhoami"], Takes::Password),
];

impl Page<'_, '_> {
    pub(super) fn command_option(&mut self, dash: usize) {
        let bytes = self.bytes;
        for (row, &(options, _, takes)) in OPTIONS.iter().enumerate() {
            let Some(option) =
                options.iter().find(|option| bytes.tail(dash).starts_with(option.as_bytes()))
            else {
                continue;
            };
            let end = dash + option.len();
            let is_joined = !b" =".contains(&bytes.at(end));
            if (is_joined && option.len() > 2)
                || (takes == Takes::JoinedPassword && !is_joined)
                || self.commands_before(dash) & 1 << row == 0
            {
                continue;
            }
            let start = end + usize::from(!is_joined);
            let word = || {
                start..bytes.run_within(start, 1024, |byte| byte > b' ' && !b"\"'`".contains(&byte))
            };
            let (value, codec) = self.quoted(start).unwrap_or_else(|| (word(), Codec::Plain));
            self.done.option = value.end;
            let (name, value) =
                match (takes, bytes.part(value.clone()).iter().position(|&byte| byte == b':')) {
                    (Takes::Password | Takes::JoinedPassword, _) => {
                        return self.argument(Name::Password, start);
                    }
                    (Takes::Cookies, _) => (Name::Cookie, value),
                    // With no password, the user name is an API key.
                    (_, Some(colon)) if colon + 1 == value.len() => {
                        (Name::Random, value.start..value.end - 1)
                    }
                    (_, Some(colon)) => (Name::Password, value.start + colon + 1..value.end),
                    (_, None) => return,
                };
            self.claim(name, value, codec, Written::Quoted);
            return;
        }
    }

    /// `echo "x" | docker login --password-stdin`, whose option is at `at`.
    pub(super) fn piped_password(&mut self, at: usize) {
        let start = self.bytes.run_back(at, LONGEST_COMMAND, |byte| byte != b'\n');
        if let Some(echo) = memchr::memmem::rfind(self.bytes.part(start..at), b"echo ") {
            let value = start + echo + "echo ".len();
            self.argument(
                Name::Password,
                value + if self.bytes.tail(value).starts_with(b"-n ") { 3 } else { 0 },
            );
        }
    }

    /// The rows of [`OPTIONS`] whose command is named before `end`, on this or a continued line.
    fn commands_before(&mut self, end: usize) -> u16 {
        let bytes = self.bytes;
        let (read, seen) = self.done.commands;
        let mut at = read.max(end.saturating_sub(LONGEST_COMMAND));
        let mut seen = if at == read { seen } else { 0 };
        while at < end {
            let word =
                bytes.part(at..bytes.run(at, |byte| is_identifier(byte) || b"-:".contains(&byte)));
            match bytes.tail(at) {
                [b'\\', b'\n', ..] => at += 1,
                [b'\\', b'\r', b'\n', ..] => at += 2,
                [b'\n', ..] | [b' ', b'|', b' ', ..] | [b' ', b'&', b'&', ..] => seen = 0,
                // In `docker run --name mysql -p3306:3306` the option is Docker's.
                _ if word == b"run" || word == b"ssh" => seen |= ANOTHER_COMMAND,
                _ if word.len() >= 2 => {
                    let rows = OPTIONS.iter().enumerate().filter(|(_, row)| word.is_any(row.1));
                    seen = rows.fold(seen, |seen, (row, _)| seen | 1 << row);
                }
                _ => {}
            }
            at += word.len().max(1);
        }
        self.done.commands = (at, seen);
        let is_port = bytes.at(end + 2).is_ascii_digit()
            || bytes.at(end + 3).is_ascii_digit() && bytes.at(end + 2) == b' ';
        if seen & ANOTHER_COMMAND != 0 && is_port { 0 } else { seen }
    }
}
