//! The firewall's time for one result: `cargo bench -p weaver-firewall`.

use std::{error::Error, hint::black_box, time::Instant};

use serde_json::{Value, json};
use weaver_contracts::Timestamp;
use weaver_firewall::{DEFAULT_BUDGET, Naming, RawOutput, Rule, Screen};
use weaver_mask::MaskKey;

/// Tickets of thirty words, with a mail address in every tenth.
fn tickets(count: usize) -> Value {
    let words: Vec<_> =
        "a parcel went missing so its buyer wants some money back today".split(' ').collect();
    let ticket = |id: usize| {
        let text = (0..30).filter_map(|at| words.get((id + at) * (id + at * at) / 7 % words.len()));
        let mail =
            if id.is_multiple_of(10) { format!(" u{id}@example.org") } else { String::new() };
        json!({"id": id, "state": "open", "text": text.copied().collect::<Vec<_>>().join(" ") + &mail})
    };
    (0..count).map(ticket).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (key, rule) = (MaskKey::new([7; 32]), Rule::default());
    let screen = Screen { key: &key, rule: &rule, known: &[], file_name: None };
    let naming = Naming {
        capability: "up.echo".parse()?,
        frame_id: "frame-1".parse()?,
        handle_id: "handle-1".parse()?,
        now: Timestamp::from_unix_micros(0),
    };
    println!("The best of many runs, in µs: masking, framing, writing the MCP result");
    for (name, text, runs) in [
        ("an echo of 20 bytes", "the build has passed".to_owned(), 200_000),
        ("10 records", tickets(10).to_string(), 20_000),
        ("1,000 records, to a digest", tickets(1000).to_string(), 300),
        ("10,000 records, to a digest", tickets(10_000).to_string(), 30),
    ] {
        let result = json!({"content": [{"type": "text", "text": text}], "isError": false});
        let (raw, mut best) = (RawOutput::mcp(result.to_string()), [f64::MAX; 3]);
        for _ in 0..runs {
            let (raw, naming, start) = (raw.clone(), naming.clone(), Instant::now());
            let (masked, _) = screen.mask(raw)?;
            let masking = start.elapsed();
            let (reply, _) = masked.frame(DEFAULT_BUDGET, naming);
            let framing = start.elapsed();
            black_box(reply.into_mcp());
            for (best, time) in
                best.iter_mut().zip([masking, framing - masking, start.elapsed() - framing])
            {
                *best = best.min(time.as_secs_f64() * 1e6);
            }
        }
        println!("{name:28} {best:9.2?}");
    }
    Ok(())
}
