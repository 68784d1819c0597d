//! The Git configuration of a sandboxed command. The user's own file may hold tokens, so only some keys are copied.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::Layout;
use super::policy::{SandboxPolicy, existing};
use crate::command::{SandboxSpec, environment};

/// Git would clean up in the background, only to be killed when the call ends. It would refuse a workspace that another
/// user owns, as in a container, for fear of programs that the sandbox confines anyway. It makes no commit without a name.
const DEFAULTS: &str = "\
[gc]\nauto = 0\n[maintenance]\nauto = false\n[safe]\ndirectory = *\n\
[user]\nname = Midcourse\nemail = midcourse@localhost\n";

/// Without the filter of Git LFS, a large file would be checked out as a pointer and committed whole.
const COPIED: &str = "^((user|author|committer)\\.(name|email)|core\\.(autocrlf|excludesfile)|init\\.defaultbranch|\
                      filter\\.lfs\\.(clean|smudge|process|required))$";
const IGNORE_FILE: &str = "core.excludesfile";
/// A command can put a FIFO in the place of one of the repository's files.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The values that the user's own Git has in the workspace, where an `includeIf` may apply. The repository's own are
/// left out: a command can write them, and Git reads them in the sandbox anyway.
pub(super) async fn of_user(spec: &SandboxSpec) -> BTreeMap<String, String> {
    // With the server's PATH, since a session's can lead into its workspace.
    let mut git = Command::new("git");
    git.args(["config", "--show-scope", "--null", "--type=path", "--get-regexp", COPIED]).current_dir(&spec.workspace);
    git.env_clear().envs(environment::for_commands(&None));
    git.envs(env::var_os("GIT_CONFIG_GLOBAL").map(|file| ("GIT_CONFIG_GLOBAL", file)));
    let output = tokio::time::timeout(TIMEOUT, git.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let Ok(Ok(output)) = output else { return BTreeMap::new() };
    let listed = String::from_utf8_lossy(&output.stdout);
    let fields: Vec<_> = listed.split('\0').collect();
    let users = fields.chunks_exact(2).filter(|entry| matches!(entry[0], "system" | "global"));
    users.filter_map(|entry| entry[1].split_once('\n')).map(|(name, value)| (name.into(), value.into())).collect()
}

/// The text of these settings. The user's ignore file becomes readable, or else `git add -A` would commit what they
/// keep out of every repository.
pub(super) fn copy(users: &BTreeMap<String, String>, policy: &mut SandboxPolicy) -> String {
    let mut settings = DEFAULTS.to_owned();
    settings.extend(users.iter().filter(|(name, _)| *name != IGNORE_FILE).map(|(name, value)| entry(name, value)));
    let ignore_file = users.get(IGNORE_FILE).map(PathBuf::from).or_else(usual_ignore_file);
    for file in existing(ignore_file.filter(|file| file.is_absolute())).filter(|file| file.is_file()) {
        settings += &entry(IGNORE_FILE, &file.to_string_lossy());
        policy.read.insert(file);
    }
    settings
}

/// Git LFS stores a changed file even to compare it, so a command that may not write there gets a store in `private`.
pub(super) fn text(layout: &Layout, private: &Path) -> String {
    let SandboxSpec { workspace, read_only, extra_paths, .. } = &layout.spec;
    let is_writable = |store: &Path| {
        (!read_only && store.starts_with(workspace)) || extra_paths.write.iter().any(|folder| store.starts_with(folder))
    };
    let mut stores = extra_paths.read.iter().map(|folder| folder.join("lfs")).chain([workspace.join(".git/lfs")]);
    let mut settings = layout.git_settings.clone();
    if stores.any(|store| store.is_dir() && !is_writable(&store)) {
        settings += &entry("lfs.storage", &private.join("lfs").to_string_lossy());
    }
    settings
}

fn usual_ignore_file() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(folder("XDG_CONFIG_HOME").or(folder("HOME").map(|home| home.join(".config")))?.join("git/ignore"))
}

fn entry(name: &str, value: &str) -> String {
    let (section, key) = name.rsplit_once('.').unwrap_or_default();
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("[{section}]\n{key} = \"{value}\"\n")
}
