//! A sandbox's own home and temporary folder, since tools fail on a home that they cannot read.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::mounts;

pub(super) enum PrivateFolder {
    /// In memory, and gone with the namespaces.
    Mounted,
    OnHost(TempDir),
}

impl PrivateFolder {
    pub fn on_host() -> io::Result<Self> {
        let (above, mode) = (std::env::temp_dir().canonicalize()?, Permissions::from_mode(0o700));
        let folder = tempfile::Builder::new().prefix("midcourse-").permissions(mode).tempdir_in(above)?;
        for name in ["home", "tmp"] {
            fs::create_dir(folder.path().join(name))?;
        }
        Ok(Self::OnHost(folder))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Mounted => Path::new(mounts::PRIVATE),
            Self::OnHost(folder) => folder.path(),
        }
    }

    pub fn home(&self) -> PathBuf {
        self.path().join("home")
    }

    pub fn variables(&self) -> Vec<(&str, OsString)> {
        let (home, temporary) = (("HOME", self.home().into()), self.path().join("tmp"));
        match self {
            Self::Mounted => vec![home, ("TMPDIR", "/tmp".into())],
            // Java reads no `TMPDIR`.
            Self::OnHost(_) => {
                let java = format!("-Djava.io.tmpdir=\"{}\"", temporary.display());
                vec![home, ("TMPDIR", temporary.into()), ("JAVA_TOOL_OPTIONS", java.into())]
            }
        }
    }
}

impl Drop for PrivateFolder {
    /// A folder that a command left read-only, as Go and many tests do, cannot be emptied as it is.
    fn drop(&mut self) {
        if let Self::OnHost(folder) = self
            && fs::remove_dir_all(&folder).is_err()
        {
            let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(folder.path()).output();
        }
    }
}
