//! One service over Weaver's router and kernel. MCP and the command line are thin faces of it.
//!
//! ```
//! use serde_json::json;
//! use weaver_contracts::Tool;
//! use weaver_gateway::{Gateway, Options};
//! use weaver_kernel::{Call, Functions};
//! use weaver_router::Request;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let gateway = Gateway::open(Options::new(Default::default(), folder.path())).await?;
//! let zone = Tool::new("clock", "zone", "Names the time zone").reading();
//! gateway.add_functions(Functions::default().with(zone, |_| async { Ok(json!("UTC")) }))?;
//!
//! let me = gateway.local_authority().await?;
//! let decision = gateway.find(&me, Request::new("which time zone is this?")).await?;
//! let best = decision.items().next().ok_or("no tool")?;
//! assert_eq!(gateway.call(&me, Call::new(&best.id, json!({}))).await?.text(), "UTC");
//! # Ok(())
//! # }
//! ```

mod calls;
mod catalog;
mod context;
mod flows;
mod gateway;
mod health;
pub mod http;
mod identity;
mod key;
mod learning;
pub mod mcp;
pub mod meta_tools;
mod notes;
mod offers;
mod oidc;
pub mod providers;
mod reload;
mod rules;
mod search;
mod servers;
mod standard;
mod store;
pub mod telemetry;
mod text;
mod upkeep;

pub use flows::{Engine, FlowError, RunReport, RunSummary, WITHOUT_TEMPORAL};
pub use gateway::{Gateway, Options};
pub use health::Health;
pub use oidc::is_access_token;
pub use search::{model_choice, route_alone};
pub use store::{Copied, copy_state};
pub use text::{describe_request, printable};
