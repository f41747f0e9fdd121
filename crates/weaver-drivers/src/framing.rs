//! Splits a server's output into messages: one to a line, or as some servers frame them instead.

use tokio::io::AsyncRead;

use crate::{Line, Lines};

pub(crate) struct Messages<R> {
    lines: Lines<R>,
    limit: usize,
    /// A line that was read too early.
    next: Option<Line>,
}

fn content_length(line: &[u8]) -> Option<usize> {
    let (name, value) = line.split_at_checked("content-length:".len())?;
    name.eq_ignore_ascii_case(b"content-length:").then_some(())?;
    str::from_utf8(value).ok()?.trim().parse().ok()
}

impl<R: AsyncRead + Unpin> Messages<R> {
    pub(crate) fn new(output: R, limit: usize) -> Self {
        Self { lines: Lines::new(output, limit), limit, next: None }
    }

    pub(crate) async fn next(&mut self) -> Option<Line> {
        let line = match self.next.take() {
            Some(line) => line,
            None => self.lines.next().await?,
        };
        match line {
            Line::Whole(line) if matches!(line.trim_ascii_end(), b"{" | b"[") => {
                Some(self.indented(line).await)
            }
            Line::Whole(line) => match content_length(&line) {
                Some(length) => self.after_headers(length).await,
                None => Some(Line::Whole(line)),
            },
            too_long => Some(too_long),
        }
    }

    /// Pretty-printed JSON runs to the first line that is not indented.
    async fn indented(&mut self, mut whole: Vec<u8>) -> Line {
        while whole.len() <= self.limit {
            match self.lines.next().await {
                Some(Line::Whole(line))
                    if matches!(line.first(), Some(b' ' | b'\t' | b'}' | b']')) =>
                {
                    whole.push(b'\n');
                    whole.extend(&line);
                    if matches!(line.first(), Some(b'}' | b']')) {
                        break;
                    }
                }
                other => {
                    self.next = other;
                    break;
                }
            }
        }
        if whole.len() <= self.limit {
            return Line::Whole(whole);
        }
        whole.truncate(256);
        Line::TooLong(whole)
    }

    /// The framing of the Language Server Protocol, whose messages end in no newline.
    async fn after_headers(&mut self, length: usize) -> Option<Line> {
        loop {
            match self.lines.next().await? {
                Line::Whole(line) if line.trim_ascii().is_empty() => {
                    return self.lines.next_within(length.max(1)).await;
                }
                Line::Whole(line) if line.starts_with(b"Content-") => {}
                other => return Some(other),
            }
        }
    }
}
