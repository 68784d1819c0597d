//! What sandboxed commands may read and write on this machine, beside their own folders.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::toolchains;
use crate::command::ToolboxConfig;
use crate::command::environment::CERTIFICATES;

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/snap", "/nix/store", "/gnu/store",
    "/run/current-system", "/var/cache/fontconfig",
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

const MAX_LINKS_IN_A_ROW: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::command) struct SandboxPolicy {
    pub(super) read: BTreeSet<PathBuf>,
    pub(super) write: BTreeSet<PathBuf>,
    /// Unreadable although they lie in an allowed folder.
    pub(super) secrets: BTreeSet<PathBuf>,
    pub(super) data_dir: Option<PathBuf>,
    /// Lead toolchains to their folders, which they would look for in the command's private home.
    pub(super) variables: BTreeMap<String, PathBuf>,
    /// The symbolic links on the way to the allowed folders, such as `/bin`, with their targets.
    pub(super) links: BTreeMap<PathBuf, PathBuf>,
}

impl SandboxPolicy {
    pub fn survey(config: &ToolboxConfig, data_dir: Option<PathBuf>) -> Self {
        let mut policy = Self { data_dir, ..Self::default() };
        let system = SYSTEM.iter().map(PathBuf::from);
        let certificates = CERTIFICATES.iter().filter_map(env::var_os).map(PathBuf::from);
        let readable: Vec<_> = system.chain(certificates).chain(config.sandbox_read.iter().cloned()).collect();
        for path in readable.iter().chain(&config.sandbox_write) {
            policy.add_links_on_the_way(path);
        }
        policy.read.extend(existing(readable));
        policy.write.extend(existing(config.sandbox_write.iter().cloned()));
        toolchains::allow(&mut policy, &|name| env::var_os(name));

        policy.secrets.extend(SERVICE_SETTINGS.iter().map(PathBuf::from));
        policy.secrets.extend(existing(config.sandbox_hide.iter().cloned()));
        add_private_files(Path::new("/etc"), &mut policy.secrets);
        policy.hide_credentials();
        policy
    }

    /// Adds the toolchains that a session's own variables name. What lies in the workspace is readable anyway, and a
    /// command could have made it a link to anything.
    pub(super) fn add_session(&mut self, variables: &BTreeMap<String, String>, workspace: &Path) {
        let variable = |name: &str| {
            env::join_paths(env::split_paths(variables.get(name)?).filter(|path| !path.starts_with(workspace))).ok()
        };
        toolchains::allow(self, &variable);
        self.hide_credentials();
    }

    pub(super) fn add_links_on_the_way(&mut self, path: &Path) {
        let mut pending = vec![(path.to_owned(), 0)];
        while let Some((path, depth)) = pending.pop() {
            for step in path.ancestors().filter(|_| depth < MAX_LINKS_IN_A_ROW) {
                let Ok(target) = step.read_link() else { continue };
                let Some((folder, name)) = existing(step.parent().map(Into::into)).next().zip(step.file_name()) else {
                    continue;
                };
                pending.push((folder.join(&target), depth + 1));
                self.links.insert(folder.join(name), target);
            }
        }
    }

    fn hide_credentials(&mut self) {
        let folders = self.read.iter().chain(&self.write);
        let credentials = folders.flat_map(|folder| CREDENTIALS.iter().map(|name| folder.join(name)));
        self.secrets.extend(existing(credentials));

        // The layout travels as JSON, which has no other paths.
        self.read.retain(|path| path.to_str().is_some());
        self.links.retain(|link, target| link.to_str().and(target.to_str()).is_some());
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
