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
    (&["-k"], &["openssl"], Takes::Password),
];

impl Page<'_, '_> {
    pub(super) fn command_option(&mut self, dash: usize) {
        let bytes = self.bytes;
        for &(options, commands, takes) in OPTIONS {
            let Some(option) =
                options.iter().find(|option| bytes.tail(dash).starts_with(option.as_bytes()))
            else {
                continue;
            };
            let end = dash + option.len();
            let is_joined = !b" =".contains(&bytes.at(end));
            if (is_joined && option.len() > 2)
                || (takes == Takes::JoinedPassword && !is_joined)
                || !self.follows_command(dash, commands)
            {
                continue;
            }
            let start = end + usize::from(!is_joined);
            let word = || {
                start..bytes.run_within(start, 1024, |byte| byte > b' ' && !b"\"'`".contains(&byte))
            };
            let (value, codec) = self.quoted(start).unwrap_or_else(|| (word(), Codec::Plain));
            self.done.option = value.end;
            match (takes, bytes.part(value.clone()).iter().position(|&byte| byte == b':')) {
                (Takes::Password | Takes::JoinedPassword, _) => {
                    self.argument(Name::Password, start)
                }
                (Takes::Cookies, _) => {
                    drop(self.claim(Name::Cookie, value, codec, Written::Quoted))
                }
                // With no password, the user name is an API key.
                (_, Some(colon)) if colon + 1 == value.len() => drop(self.claim(
                    Name::Random,
                    value.start..value.end - 1,
                    codec,
                    Written::Quoted,
                )),
                (_, Some(colon)) => drop(self.claim(
                    Name::Password,
                    value.start + colon + 1..value.end,
                    codec,
                    Written::Quoted,
                )),
                (_, None) => {}
            }
            return;
        }
    }

    /// Whether one of `commands` comes earlier in this command, which may be continued over lines.
    fn follows_command(&self, at: usize, commands: &[&str]) -> bool {
        let lead = self.bytes.part(at.saturating_sub(400)..at);
        let ends_command = |&at: &usize| match lead.at(at) {
            b'\n' => !lead.part(0..at).trim_ascii_end().ends_with(b"\\"),
            b'|' | b'&' | b';' => {
                lead.at(at + 1) == b' ' && (lead.before(at) == b' ' || lead.before(at) == b'&')
            }
            _ => false,
        };
        let command = lead.tail((0..lead.len()).rev().find(ends_command).unwrap_or(0));
        let mut words = command.split(|&byte| !is_identifier(byte) && !b"-:".contains(&byte));
        // In `docker run --name mysql -p3306:3306` the option is Docker's.
        words.clone().any(|word| word.is_any(commands))
            && !words.any(|word| word == b"run" || word == b"ssh")
    }
}
