//! What sandboxed commands may read and write on this machine, beside their own folders.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::{git_settings, toolchains};
use crate::command::ToolboxConfig;
use crate::command::environment::CERTIFICATES;

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/snap", "/nix/store", "/gnu/store",
    "/home/linuxbrew/.linuxbrew", "/proc", "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm",
    // Often a link into /run.
    "/etc/resolv.conf", "/run/systemd/resolve",
];

/// Where a service's keys are commonly kept, often readable by all.
const SERVICE_SETTINGS: &[&str] =
    &["/etc/midcourse", "/etc/systemd", "/etc/default", "/etc/sysconfig", "/etc/environment"];

/// Files in which package managers keep tokens, by their path in a toolchain's folder or a home.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    "credentials", "credentials.toml", ".cargo/credentials", ".cargo/credentials.toml", "npmrc", ".npmrc", "etc/npmrc",
    "local/etc/npmrc", ".netrc", ".pypirc", ".git-credentials", ".gem/credentials", ".ssh",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::command) struct SandboxPolicy {
    pub(super) read: BTreeSet<PathBuf>,
    pub(super) write: BTreeSet<PathBuf>,
    /// Unreadable although they lie in an allowed folder.
    pub(super) secrets: BTreeSet<PathBuf>,
    pub(super) data_dir: Option<PathBuf>,
    /// Lead toolchains to their folders, which they would look for in the command's private home.
    pub(super) variables: BTreeMap<String, PathBuf>,
    /// What every command has in its `~/.gitconfig`.
    pub(super) git_settings: String,
}

impl SandboxPolicy {
    pub fn survey(config: &ToolboxConfig, data_dir: Option<PathBuf>) -> Self {
        let mut policy = Self { data_dir, ..Self::default() };
        let system = SYSTEM.iter().map(PathBuf::from);
        let certificates = CERTIFICATES.iter().filter_map(env::var_os).map(PathBuf::from);
        policy.read.extend(existing(system.chain(certificates).chain(config.sandbox_read.iter().cloned())));
        policy.write.extend(existing(config.sandbox_write.iter().cloned()));
        toolchains::allow(&mut policy, &|name| env::var_os(name));
        git_settings::allow(&mut policy);

        policy.secrets.extend(SERVICE_SETTINGS.iter().map(PathBuf::from));
        policy.secrets.extend(existing(config.sandbox_hide.iter().cloned()));
        add_private_files(Path::new("/etc"), &mut policy.secrets);
        let folders = policy.read.iter().chain(&policy.write);
        let credentials = folders.flat_map(|folder| CREDENTIALS.iter().map(|name| folder.join(name)));
        policy.secrets.extend(existing(credentials));

        // The plan travels as JSON, which has no other paths.
        policy.read.retain(|path| path.to_str().is_some());
        policy
    }
}

/// The real paths of those that exist.
pub(super) fn existing(paths: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok())
}

/// What not every user may read, such as password hashes and host keys. A server that runs as root could.
fn add_private_files(folder: &Path, secrets: &mut BTreeSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(metadata) if metadata.permissions().mode() & 0o004 == 0 => _ = secrets.insert(entry.path()),
            Ok(metadata) if metadata.is_dir() => add_private_files(&entry.path(), secrets),
            _ => {}
        }
    }
}
