//! The Git configuration of a sandboxed command. The user's own file may hold tokens, so only some keys are copied.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::policy::{SandboxPolicy, existing};
use crate::command::{Confined, environment};

/// Git would clean up in the background, only to be killed when the call ends. It would refuse a workspace that another
/// user owns, as in a container, for fear of programs that the sandbox confines anyway. It makes no commit without a name.
const DEFAULTS: &str = "\
[gc]\nauto = 0\n[maintenance]\nauto = false\n[safe]\ndirectory = *\n\
[user]\nname = Midcourse\nemail = midcourse@localhost\n";

/// Without the filter of Git LFS, a large file would be checked out as a pointer and committed whole.
#[rustfmt::skip]
const COPIED: &[&str] = &[
    "user.name", "user.email", "core.autocrlf", "init.defaultBranch",
    "filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required",
];

pub(super) fn allow(policy: &mut SandboxPolicy) {
    let mut settings = DEFAULTS.to_owned();
    for name in COPIED {
        settings.extend(users_setting(&[name]).map(|value| entry(name, &value)));
    }
    // Without it, `git add -A` would commit what the user keeps out of every repository.
    for file in existing(ignore_file()).filter(|file| file.is_file()) {
        settings += &entry("core.excludesFile", &file.to_string_lossy());
        policy.read.insert(file);
    }
    policy.git_settings = settings;
}

/// Git LFS stores a changed file even to compare it, so a command that may not write there gets a store in `private`.
pub(super) fn text(confined: &Confined, workspace: &Path, private: &Path) -> String {
    let Confined { policy, extra_paths, read_only, .. } = confined;
    let is_writable = |store: &Path| {
        (!read_only && store.starts_with(workspace)) || extra_paths.write.iter().any(|folder| store.starts_with(folder))
    };
    let mut settings = policy.git_settings.clone();
    if extra_paths.read.iter().map(|folder| folder.join("lfs")).any(|store| store.is_dir() && !is_writable(&store)) {
        settings += &entry("lfs.storage", &private.join("lfs").to_string_lossy());
    }
    settings
}

fn ignore_file() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let usual =
        || Some(folder("XDG_CONFIG_HOME").or(folder("HOME").map(|home| home.join(".config")))?.join("git/ignore"));
    users_setting(&["--path", "core.excludesFile"]).map(PathBuf::from).or_else(usual)
}

fn users_setting(arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["config", "--global", "--includes"]).args(arguments).current_dir("/");
    let output = git.env_clear().envs(environment::for_commands()).output().ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success()).map(|value| value.trim().into())
}

fn entry(name: &str, value: &str) -> String {
    let (section, key) = name.rsplit_once('.').unwrap_or_default();
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("[{section}]\n{key} = \"{value}\"\n")
}
