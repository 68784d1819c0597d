//! All that a supervisor needs to know to make a sandbox, and which paths that opens.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::{SandboxPolicy, git_settings, toolchains};
use crate::command::SandboxSpec;

pub(super) const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

#[derive(Serialize, Deserialize)]
pub(in crate::command) struct Layout {
    pub(super) policy: SandboxPolicy,
    pub(super) spec: SandboxSpec,
    /// What the commands have in their `~/.gitconfig`.
    pub(super) git_settings: String,
    /// The size of `/tmp`, `/dev/shm` and the home together. Absent where there are no namespaces.
    pub(super) private_bytes: Option<u64>,
}

impl Layout {
    pub async fn new(mut policy: SandboxPolicy, spec: SandboxSpec, private_bytes: Option<u64>) -> io::Result<Self> {
        let users = git_settings::of_user(&spec).await;
        let layout = spawn_blocking(move || {
            if let Some(variables) = &spec.variables {
                policy.add_session(variables, &spec.workspace);
            }
            let git_settings = git_settings::copy(&users, &mut policy);
            Self { policy, spec, git_settings, private_bytes }
        });
        Ok(layout.await?)
    }

    /// What must stay unwritable although the configuration allows a folder around it.
    pub(super) fn kept_from_writes(&self) -> impl Iterator<Item = &Path> {
        let SandboxSpec { workspace, read_only, extra_paths, .. } = &self.spec;
        read_only.then_some(workspace).into_iter().chain(&extra_paths.kept).map(PathBuf::as_path)
    }

    /// The files that tools look for in the folders above the workspace.
    pub(super) fn settings_above(&self) -> impl Iterator<Item = PathBuf> {
        let hidden = || self.policy.data_dir.iter().chain(&self.policy.secrets);
        toolchains::settings_above(&self.spec.workspace).filter(move |file| !hidden().any(|it| file.starts_with(it)))
    }
}
