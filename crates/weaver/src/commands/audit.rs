use weaver_contracts::Timestamp;
use weaver_kernel::store::{Beside, Filter, Record};

use crate::{failure::Result, globals::Globals, output};

const PAGE: usize = 1000;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// The events, oldest first
    #[command(after_help = "Example:\n  weaver audit list --tool 'files.*' --since 2h")]
    List {
        /// Only this principal's events
        #[arg(long)]
        principal: Option<String>,
        /// Only capabilities that match this glob
        #[arg(long, value_name = "GLOB")]
        tool: Option<String>,
        /// From this time: RFC 3339, or an age such as 2h
        #[arg(long, value_parser = moment, value_name = "TIME")]
        since: Option<i64>,
        /// Up to this time
        #[arg(long, value_parser = moment, value_name = "TIME")]
        until: Option<i64>,
    },
}

fn moment(text: &str) -> std::result::Result<i64, &'static str> {
    let ago = || {
        let then =
            std::time::SystemTime::now().checked_sub(weaver_config::parse_duration(text).ok()?)?;
        then.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_micros().try_into().ok()
    };
    let stated = text.parse().ok().map(|time: Timestamp| time.unix_micros());
    stated.or_else(ago).ok_or("give a time such as 2030-01-31T09:00:00Z, or an age such as 2h")
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self::List { principal, tool, since, until } = self;
        let (gateway, filter) = (
            globals.gateway_without_servers().await?,
            Filter { principal, capability: tool, since, until },
        );
        let mut after = 0;
        loop {
            let page = gateway.kernel().store().records(&filter, after, PAGE).await?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            after = *last;
            for (_, record) in &page {
                if globals.json {
                    output::json(&record.event)?
                } else {
                    output::text(line(record))?
                }
            }
        }
    }
}

/// One record for a person to read.
pub(crate) fn line(Record { event, beside }: &Record) -> String {
    let detail = match beside {
        Some(Beside::Decision(decision)) => decision.reason.as_deref(),
        Some(Beside::Frame(frame)) => frame.redaction_notes.as_deref(),
        _ => event.error_message.get().or(event.handle_id.get()).map(String::as_str),
    };
    let (principal, capability) = (
        event.principal.get().map_or("", |name| name),
        event.capability_id.get().map_or("", |id| id),
    );
    let (time, what) = (event.timestamp.as_str(), event.event_type.as_str());
    format!("{time:.19}Z  {what:21}  {principal}  {capability}  {}", detail.unwrap_or_default())
        .replace('\n', " ")
}
