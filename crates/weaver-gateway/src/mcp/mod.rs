//! The gateway as an MCP server.

mod approval;
mod handler;
mod stdio;

use weaver_kernel::{CallError, ErrorKind};

use self::{handler::Handler, stdio::Stdio};
use crate::Gateway;

/// Serves the local user on stdin and stdout until the client hangs up.
pub async fn serve_stdio(gateway: Gateway) -> Result<(), CallError> {
    use rmcp::service::ServerInitializeError::ConnectionClosed;

    match rmcp::serve_server(Handler::new(gateway), Stdio::new()).await {
        Ok(running) => {
            running.waiting().await.map(drop).map_err(|error| ErrorKind::Unavailable.because(error))
        }
        Err(ConnectionClosed(_)) => Ok(()),
        Err(error) => {
            Err(ErrorKind::Invalid
                .because(format!("the client did not open an MCP session: {error}")))
        }
    }
}
