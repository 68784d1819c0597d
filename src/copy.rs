//! `midcourse copy`, which moves a server's history from SQLite to PostgreSQL.

use std::io::{Write, stdout};

use anyhow::{Context, Result};

use crate::settings::{Flags, Location, Settings};

pub async fn copy(location: Location) -> Result<()> {
    let settings = Settings::load(&Flags { location, ..Flags::default() })?;
    let url = settings.database_url.context("Set MIDCOURSE_DATABASE_URL to the PostgreSQL database to copy into")?;
    for (table, rows) in actors::copy_to_postgres(&settings.data_dir, &url).await? {
        writeln!(stdout(), "{rows}\t{table}")?;
    }
    Ok(())
}
