//! The folder that an executor works under, and which workspaces lie in it.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

/// A folder's real path, with no symlink or `..` left in it.
#[derive(Clone)]
pub struct Root(PathBuf);

impl Root {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let real = folder.canonicalize().with_context(|| format!("Cannot open the root {}", folder.display()))?;
        ensure!(real.is_dir(), "The root {} is not a folder", folder.display());
        Ok(Self(real))
    }

    /// The same after a restart, so that the trees bound to this executor find it again.
    pub fn executor_id(&self) -> anyhow::Result<String> {
        let machine = hostname::get().context("Cannot read this machine's name")?;
        let digest = Sha256::new().chain_update(machine.as_encoded_bytes()).chain_update(self.to_string()).finalize();
        Ok(format!("{digest:.32x}"))
    }

    /// The real path of a session's workspace. An empty one is the root, and a relative one lies below it.
    pub fn workspace(&self, named: &str) -> Result<PathBuf, String> {
        // One message for every cause, so that the server learns nothing about the folders outside.
        let inside = self
            .0
            .join(workspace::expand_home(named)?)
            .canonicalize()
            .ok()
            .filter(|real| real.starts_with(&self.0) && real.is_dir());
        inside.ok_or_else(|| format!("The workspace {named} is not a folder under this executor's root, {self}."))
    }
}

impl fmt::Display for Root {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_is_served_only_if_it_really_lies_under_the_root() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        std::fs::create_dir_all(base.join("root/app")).unwrap();
        std::fs::create_dir(base.join("root-sibling")).unwrap();
        std::fs::write(base.join("root/file"), "").unwrap();
        std::os::unix::fs::symlink(base.join("root-sibling"), base.join("root/out")).unwrap();
        std::os::unix::fs::symlink(base.join("root/app"), base.join("in")).unwrap();
        let root = Root::open(&base.join("root")).unwrap();
        let absolute = |path: &str| base.join(path).display().to_string();

        for (named, expected) in [
            (String::new(), Some("root")),
            ("app".into(), Some("root/app")),
            (absolute("root/app/.."), Some("root")),
            (absolute("in"), Some("root/app")),
            ("..".into(), None),
            ("out".into(), None),
            ("file".into(), None),
            ("missing".into(), None),
            (absolute("root-sibling"), None),
        ] {
            assert_eq!(root.workspace(&named).ok(), expected.map(|path| base.join(path)), "{named}");
        }
    }

    #[test]
    fn the_id_depends_on_the_folder_and_not_on_its_spelling() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("app")).unwrap();
        let id = |path: &str| Root::open(&folder.path().join(path)).unwrap().executor_id().unwrap();
        assert_eq!(id("."), id("app/.."));
        assert_ne!(id("."), id("app"));
    }
}
