//! Times ingestion and builds.

use std::{error::Error, hint::black_box, time::Instant};

use weaver_context::{Body, Call, Conversation, Event, Format, Request};
use weaver_contracts::{Frame, Timestamp};

const QUERY: &str = "What did we find about w17 and w4242 in the w3 report?";

/// Seeded words whose frequencies fall off as in natural text.
struct Words(u64);

impl Words {
    fn take(&mut self, count: usize) -> String {
        let mut word = || {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            format!("w{}", (self.0 >> 33) % (2 << ((self.0 >> 20) % 14)))
        };
        (0..count).map(|_| word()).collect::<Vec<_>>().join(" ")
    }
}

fn events(count: usize) -> Result<Vec<Event>, Box<dyn Error>> {
    let mut words = Words(1);
    let mut events = Vec::new();
    for n in 0..count - 1 {
        let body = match n % 4 {
            0 => Body::User(words.take(12)),
            1 => Body::ToolCall(Call::new("search", &format!(r#"{{"q":"{}"}}"#, words.take(4)))),
            2 => {
                let (id, summary) = (format!("f{n}").parse()?, words.take(80).parse()?);
                let mut frame =
                    Frame::new(id, "search".parse()?, summary, Timestamp::from_unix_micros(0));
                frame.handle_refs = Some(vec![format!("h{n}").parse()?]);
                Body::Frame { frame: Box::new(frame), is_error: false }
            }
            _ => Body::Assistant(words.take(25)),
        };
        events.push(Event::new(format!("e{n}"), body));
    }
    events.push(Event::new("last", Body::User(QUERY.into())));
    Ok(events)
}

fn main() -> Result<(), Box<dyn Error>> {
    // Loads the tokenizer.
    black_box(weaver_data::tokens::count(QUERY));
    println!(
        "{:>7} {:>10} {:>7} {:>10} {:>9} {:>7}",
        "events", "ingest ms", "budget", "format", "build ms", "tokens"
    );
    for count in [1_000, 10_000, 100_000] {
        let events = events(count)?;
        let mut conversation = Conversation::default();
        let start = Instant::now();
        events.into_iter().try_for_each(|event| conversation.push(event))?;
        let ingest = start.elapsed().as_secs_f64() * 1e3;

        for (budget, format) in [8_000, 100_000]
            .into_iter()
            .flat_map(|budget| Format::ALL.map(|format| (budget, format)))
        {
            let request = Request { format, ..Request::new(budget) };
            let (mut times, mut tokens) = (Vec::new(), 0);
            for _ in 0..11 {
                let start = Instant::now();
                tokens = black_box(conversation.compile(&request, &[])?).tokens;
                times.push(start.elapsed());
            }
            let median = times.select_nth_unstable(5).1.as_secs_f64() * 1e3;
            let format = format!("{format:?}");
            println!(
                "{count:>7} {ingest:>10.1} {budget:>7} {format:>10} {median:>9.2} {tokens:>7}"
            );
        }
    }
    Ok(())
}
