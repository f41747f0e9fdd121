//! The base URL, which no request may leave.

use percent_encoding::percent_decode;
use url::Url;

use crate::LoadError;

pub(crate) struct Base(pub(crate) Url);

impl Base {
    pub(crate) fn parse(url: &str) -> Result<Self, LoadError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        match url {
            Some(url) if has_login(&url) => {
                Err(LoadError("the base URL holds a login; move it to `auth`".into()))
            }
            Some(url) => Ok(Self(url)),
            None => Err(LoadError("set `base_url` to a URL such as https://host/v1".into())),
        }
    }

    pub(crate) fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub(crate) fn contains(&self, url: &Url) -> bool {
        let below = url.path().strip_prefix(self.path());
        url.scheme() == self.0.scheme()
            && url.origin() == self.0.origin()
            && !has_login(url)
            && below.is_some_and(|it| it.is_empty() || it.starts_with('/') && !has_dot_segment(it))
    }
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Whether any server could read a `.` or `..` segment in `path`. Some decode it more than once,
/// take a backslash for a slash, or drop what follows a semicolon.
pub(crate) fn has_dot_segment(path: &str) -> bool {
    let mut bytes = path.as_bytes().to_vec();
    for _ in 0..4 {
        bytes = percent_decode(&bytes).collect();
    }
    bytes.split(|byte| b"/\\".contains(byte)).any(|segment| {
        let name = segment.split(|byte| b";?#\0".contains(byte)).next().unwrap_or_default();
        matches!(name.trim_ascii(), b"." | b"..")
    })
}
