//! Passes tool calls on stdio to the server named on the command line, and checks nothing.

use std::{error::Error, process::Stdio};

use rmcp::{
    ErrorData, Peer, RoleClient, RoleServer, ServerHandler, ServiceExt,
    model::{CallToolRequestParams, CallToolResponse, ServerCapabilities, ServerConfig},
    service::RequestContext,
    transport::io::stdio_pipes,
};

struct Proxy(Peer<RoleClient>);

impl ServerHandler for Proxy {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.0
            .call_tool_once(params)
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let program = std::env::args().nth(1).ok_or("usage: passthrough SERVER")?;
    let mut child = tokio::process::Command::new(program)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let upstream = ().serve(child.stdout.take().zip(child.stdin.take()).ok_or("no pipes")?).await?;
    Proxy(upstream.peer().clone()).serve(stdio_pipes()).await?.waiting().await?;
    Ok(())
}
