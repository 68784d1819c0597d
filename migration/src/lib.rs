//! The store's migrations, in order. A released migration is never edited: a change is a new one.

mod m0001_initial;
mod m0002_nodes;
mod m0003_images;
mod m0004_steering;
mod m0005_error_details;

pub use sea_orm_migration::MigratorTrait;
use sea_orm_migration::prelude::*;

/// Brings a SQLite or PostgreSQL database up to the current format.
pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_initial::Migration),
            Box::new(m0002_nodes::Migration),
            Box::new(m0003_images::Migration),
            Box::new(m0004_steering::Migration),
            Box::new(m0005_error_details::Migration),
        ]
    }
}
