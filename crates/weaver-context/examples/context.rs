//! The context compiler alone: one conversation, compiled as text and as messages.

use weaver_context::{Body, Call, Conversation, Event, Format, Request};
use weaver_contracts::{Frame, Timestamp};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // In an application, a firewall makes the Frame from the tool's output.
    let log: String = (1..=200).map(|n| format!("step {n}: ok\n")).collect();
    let mut frame = Frame::new(
        "frame-1".parse()?,
        "ci.log".parse()?,
        log.parse()?,
        Timestamp::from_unix_micros(0),
    );
    frame.handle_refs = Some(vec!["h_7f3a".parse()?]);

    let mut conversation = Conversation::default();
    for event in [
        Event::new("rules", Body::System("You look after releases.".into())),
        Event { pinned: true, ..Event::new("freeze", Body::Fact("No deploys on Fridays.".into())) },
        Event::new("ask", Body::User("Did build 812 pass?".into())),
        Event::new("call", Body::ToolCall(Call::new("ci.log", r#"{"build": 812}"#))),
        Event::new("result", Body::Frame { frame: Box::new(frame), is_error: false }),
        Event::new("answer", Body::Assistant("Yes, all of it.".into())),
        Event::new("next", Body::User("Then ship it.".into())),
    ] {
        conversation.push(event)?;
    }

    for (budget, format) in [(200, Format::Text), (300, Format::Anthropic)] {
        let compiled = conversation.compile(&Request { format, ..Request::new(budget) }, &[])?;
        println!("{}\n\n{} of {budget} tokens", compiled.prompt, compiled.tokens);
        for item in &compiled.items {
            println!("  {:<7} {:?}: {}", item.id, item.action, item.reason);
        }
        println!();
    }
    Ok(())
}
