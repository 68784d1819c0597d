//! The store's tables, one module each, and the ids, enums and JSON values their columns hold.

pub mod agent;
mod enums;
pub mod execution;
pub mod file_change;
pub mod id_floor;
mod ids;
pub mod image;
pub mod import_note;
pub mod message;
pub mod metadata;
pub mod prompt;
pub mod receipt;
pub mod recorded_change;
pub mod rewind;
pub mod run_error;
pub mod session;
pub mod token;
mod usage;
pub mod user;
pub mod warning;

pub use enums::*;
pub use ids::*;
pub use usage::Usage;
