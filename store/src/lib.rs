//! Storage: one writer, reads on their own connections, and the same queries for SQLite and PostgreSQL.

mod accounts;
mod audit;
mod copy;
mod database;
mod handle;
mod history;
mod ids;
mod images;
mod import;
mod leases;
mod lists;
mod load;

mod pages;
mod pool;
mod postgres;
mod recorded;
mod sqlite;
mod tables;
#[cfg(feature = "test-support")]
pub mod test_support;
mod verbatim;
mod write;
mod writer;

pub use accounts::Accounts;
pub use copy::copy_to_postgres;
pub(crate) use database::Transaction;
pub use database::{Database, claim, share};
pub use handle::Store;
pub use ids::Ids;
pub use import::ImportWriter;
pub use leases::Leases;
pub use load::{StoredChild, StoredSession, StoredTree, Task};
pub use recorded::MAX_CHANGES;

pub use postgres::{NodeRegistration, try_postgres};
pub(crate) use verbatim::{Fetch, Verbatim};
pub use write::{TreePolicy, Write};
