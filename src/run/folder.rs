//! Where a folder's runs are stored. Each has a store of its own, so that several can work at once.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

/// Holds the name of the run's model. A store without it never got its task, and must not hide the run before.
const MODEL_FILE: &str = "model";

/// The runs of one workspace.
pub struct Runs(PathBuf);

/// The data folder of one run.
pub struct Store(PathBuf);

impl Runs {
    pub fn of(workspace: &Path, data_dir: &Path) -> Self {
        let digest = Sha256::digest(workspace.as_os_str().as_encoded_bytes());
        Self(data_dir.join("runs").join(format!("{digest:.16x}")))
    }

    /// Names sort by time.
    pub fn fresh(&self) -> Store {
        Store(self.0.join(format!("{}-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%.6fZ"), std::process::id())))
    }

    pub fn latest(&self) -> Result<Store> {
        let entries = match fs::read_dir(&self.0) {
            Ok(entries) => Some(entries),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => bail!("Cannot read {}: {error}", self.0.display()),
        };
        let stores = entries.into_iter().flatten().flatten().map(|entry| Store(entry.path()));
        let latest = stores.filter(Store::has_begun).max_by_key(Store::path);
        latest.context("There is no run to resume in this folder. Start one with `midcourse run \"TASK\"`")
    }
}

impl Store {
    pub fn path(&self) -> PathBuf {
        self.0.clone()
    }

    pub fn model(&self) -> Result<String> {
        fs::read_to_string(self.0.join(MODEL_FILE)).with_context(|| format!("Cannot read {}", self.0.display()))
    }

    fn has_begun(&self) -> bool {
        self.0.join(MODEL_FILE).metadata().is_ok_and(|file| file.len() > 0)
    }

    pub fn begin(&self, model: &str) -> Result<()> {
        let write = || {
            let mut file = fs::File::create(self.0.join(MODEL_FILE))?;
            file.write_all(model.as_bytes())?;
            file.sync_all()
        };
        write().with_context(|| format!("Cannot write in {}", self.0.display()))
    }

    /// For a run that was refused its folder or its task. What cannot be removed is only clutter.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
