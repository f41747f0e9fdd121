//! Token counts, digests and queries over large texts.
//!
//! ```
//! assert!(weaver_data::tokens::fits("a short result", 50));
//! ```

mod cut;
pub mod tokens;
