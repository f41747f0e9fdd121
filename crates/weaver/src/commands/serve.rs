use crate::{failure::Result, globals::Globals};

#[derive(clap::Args)]
#[command(
    after_help = "In an MCP client's configuration:\n  {\"command\": \"weaver\", \"args\": [\"serve\"]}"
)]
pub(crate) struct Args {}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        if globals.config_file().is_none() {
            tracing::warn!("there is no configuration, so there are no tools; give --config FILE");
        }
        Ok(weaver_gateway::mcp::serve_stdio(globals.gateway().await?).await?)
    }
}
