mod batch;
pub(crate) mod ranker;

use std::path::PathBuf;

use weaver_router::{Access, Request, eval, render};

use self::ranker::Catalog;
use crate::{
    failure::{Failure, Result},
    globals::Globals,
    input, output,
};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(
    after_help = "Examples:\n  weaver route 'open a pull request' --explain\n  weaver route --server git"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// What you want to do; quote each of several intents. Without any, browse
    #[arg(conflicts_with = "batch")]
    query: Vec<String>,
    #[command(flatten)]
    catalog: Catalog,
    /// The most tools on the card
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=20))]
    limit: Option<u8>,
    /// Only this server's tools
    #[arg(long)]
    server: Option<String>,
    /// Only tools with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only reads, or only writes
    #[arg(long, value_parser = ["read", "write"])]
    access: Option<String>,
    /// Tools to skip, for the next page
    #[arg(long, default_value_t = 0)]
    offset: usize,
    /// Say why each tool ranked where it did
    #[arg(long)]
    explain: bool,
    /// Read one {"query": ...} a line from stdin, and print one decision a line
    #[arg(long)]
    batch: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Measure recall and MRR on your own queries
    #[command(after_help = "Example:\n  weaver route eval queries.jsonl --catalog tools.json")]
    Eval {
        /// One {"query": ..., "gold": [capability ids]} a line
        #[arg(required_unless_present = "queries")]
        file: Option<PathBuf>,
        /// The same, as a flag
        #[arg(long, value_name = "FILE", conflicts_with = "file")]
        queries: Option<PathBuf>,
        #[command(flatten)]
        catalog: Catalog,
    },
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        if let Some(Command::Eval { file, queries, catalog }) = self.command {
            let path = file.or(queries).unwrap_or_default();
            let cases =
                eval::read_cases(&input::read_json(&path)?).map_err(input::faulty(&path))?;
            let ranker = catalog.open(globals, true).await?;
            let report = eval::evaluate(&ranker.router.read(), &cases, &Request::default())
                .map_err(Failure::input)?;
            return if globals.json { output::json(&report) } else { output::text(report) };
        }
        let request = Request {
            queries: self.query,
            limit: self.limit.map(usize::from),
            server: self.server,
            tag: self.tag,
            access: self
                .access
                .map(|word| if word == "read" { Access::Read } else { Access::Write }),
            offset: self.offset,
            explain: self.explain,
            ..Request::default()
        };
        let ranker = self.catalog.open(globals, self.batch).await?;
        if self.batch {
            return batch::run(&ranker, &request).await;
        }
        let decision = ranker.route(request).await?;
        if globals.json { output::json(&decision) } else { output::text(render(&decision)) }
    }
}
