//! Authorizes, runs, firewalls and audits tool calls.
//!
//! A [`Kernel`] checks a token and a [`Policy`], commits its decision to a [`Store`], hands a
//! [`Permit`] to a [`Driver`], and gives back what the firewall made of the output.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//!
//! use serde_json::json;
//! use weaver_contracts::Tool;
//! use weaver_kernel::{Call, Functions, Kernel, MasterKey, Settings, TokenRequest};
//! use weaver_store::Storage;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = Arc::new(Storage::open(folder.path())?);
//! let kernel = Kernel::open(store, &MasterKey::generate()?, Settings::default()).await?;
//! Functions::default()
//!     .with(Tool::new("clock", "zone", "Names the time zone").reading(), |_| async { Ok(json!("UTC")) })
//!     .register(&kernel);
//!
//! let bearer = kernel.issue(&TokenRequest::new("agent", ["clock.*"], Duration::from_secs(60))).await?;
//! let reply = kernel.call(&kernel.authenticate(&bearer).await?, Call::new("clock.zone", json!({}))).await?;
//! assert_eq!(reply.text(), "UTC");
//! # Ok(())
//! # }
//! ```

mod admission;
mod approval;
mod arguments;
mod aside;
mod audit;
mod authorize;
mod backlog;
mod call;
mod catalog;
pub mod chain;
mod damage;
mod dataflow;
mod decision;
pub mod drift;
mod driver;
mod error;
mod execute;
mod execution;
mod flows;
mod functions;
mod guarded;
mod handles;
mod kernel;
mod keys;
mod learning;
mod leaves;
mod need;
mod observe;
mod offload;
mod policy;
mod resource;
mod respell;
mod restoring;
mod schema;
mod screen;
mod scrub;
mod secrets;
pub mod store;
mod target;
mod token;
mod unstoppable;
mod upkeep;
mod values;
mod vault;

pub use approval::{Answer, AnswerListener, Decider};
pub use aside::Unlisted;
pub use backlog::Backlog;
pub use call::Call;
pub use catalog::Registration;
pub use dataflow::{Labelled, Labels};
pub use driver::{Driver, DriverError, Permit};
pub use error::{CallError, ErrorKind};
pub use flows::{FLOW_SERVER, InRun};
pub use functions::Functions;
pub use guarded::Guarded;
pub use kernel::{Clock, Kernel, Settings, View};
pub use keys::MasterKey;
pub use leaves::Leaves;
pub use need::{ApprovalRequest, Need};
pub use observe::{Arrival, Given, Observation, Observer};
pub use policy::{Cedar, CedarError, Effect, Explanation, Finding, Policy, RateLimit, Replayed};
pub use respell::{respell, respell_text};
pub use secrets::{LOCAL_PRINCIPAL, LearnedSecret};
pub use store::Store;
pub use token::{
    Authority, Bounds, Constraint, Limits, Narrowing, Permitted, TokenKey, TokenRequest, Vouched,
    Voucher,
};
pub use values::SharedValue;
pub use weaver_contracts::Globs;
pub use weaver_data::Query;
pub use weaver_firewall::{Masked, RawOutput, Reply, Rule, repair_surrogates};
