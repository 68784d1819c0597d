//! The folder that a command is run in, as the workspace of its sessions.

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub fn path() -> Result<String> {
    let folder = std::env::current_dir().context("Cannot open the current folder")?;
    Ok(folder.to_str().context("The current folder's name is not UTF-8")?.into())
}

pub fn check_outside_data(workspace: &str, data_dir: &Path) -> Result<()> {
    ensure!(
        !data_dir.starts_with(workspace),
        "The current folder contains Midcourse's own data, in {}. Run in a project's folder, \
         or set --data-dir to a place outside this one",
        data_dir.display()
    );
    Ok(())
}
