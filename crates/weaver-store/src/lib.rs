//! Weaver's state: in SQLite for the processes of one machine, or in PostgreSQL for replicas.
//!
//! ```
//! use weaver_kernel::Store;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let store = weaver_store::Storage::open(folder.path())?;
//! assert!(!store.is_revoked("tok_1").await?);
//! # Ok(())
//! # }
//! ```
//!
//! The modules here hold each rule once, in SQL that both databases speak. `sqlite` and `postgres`
//! hold what differs: connections, locks, formats, and where large content goes.

#[macro_use]
mod engine;
#[macro_use]
mod sql;

mod admission;
mod approvals;
mod audit;
mod exposures;
mod handles;
mod job;
mod journal;
mod pins;
mod postgres;
mod records;
mod sqlite;
mod storage;
mod tokens;
mod upkeep;
mod values;
mod vault;

pub use postgres::{Copied, PostgresOptions, copy};
pub use sqlite::ForkGuard;
pub use storage::Storage;
