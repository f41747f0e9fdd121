use std::time::Duration;

use serde_json::json;
use weaver_config::parse_duration;
use weaver_kernel::TokenRequest;

use crate::{failure::Result, globals::Globals, output, terminal};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new bearer token, to give to an agent as WEAVER_TOKEN
    #[command(
        after_help = "Example:\n  weaver token issue --principal reviewer --scope 'files.read_*' 'git.*' --ttl 1h"
    )]
    Issue {
        /// Who will hold it
        #[arg(long)]
        principal: String,
        /// Globs over the capability ids that it covers
        #[arg(long, required = true, num_args = 1.., value_name = "GLOB")]
        scope: Vec<String>,
        /// How long it lasts, such as 90s, 1h or 30d
        #[arg(long, default_value = "1h", value_parser = parse_duration)]
        ttl: Duration,
        /// Let one call spend it
        #[arg(long)]
        single_use: bool,
        /// Let its holder ask for unmasked output; this is confirmed on a terminal
        #[arg(long)]
        raw: bool,
    },
    /// End a token at once, in every process
    Revoke {
        /// The bearer string
        token: String,
    },
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let gateway = globals.gateway_without_servers().await?;
        let kernel = gateway.kernel();
        match self {
            Self::Issue { principal, scope, ttl, single_use, raw } => {
                if raw {
                    terminal::require("issue a token for raw output")?;
                    terminal::confirm("Its holder will see secrets unmasked. Issue it?").await?;
                }
                let bearer = kernel
                    .issue(&TokenRequest {
                        principal,
                        scope,
                        ttl,
                        single_use,
                        raw_passthrough: raw,
                    })
                    .await?;
                if !globals.json {
                    return output::text(bearer);
                }
                output::json(
                    &json!({"bearer": bearer, "token": kernel.authenticate(&bearer).await?.token()}),
                )
            }
            Self::Revoke { token } => {
                let authority = kernel.authenticate(&token).await?;
                kernel.revoke(&authority).await?;
                let id = &authority.token().token_id;
                if globals.json {
                    output::json(&json!({"revoked": id}))
                } else {
                    output::text(format_args!("Revoked {id}."))
                }
            }
        }
    }
}
