//! Shell commands, each under a subreaper that ends all its processes, and in a sandbox if asked.
//!
//! The server starts a supervisor, which enters the sandbox once and then forks a reaper for each command:
//!
//! - The supervisor's input is a socket. It carries a [`Setup`] and the answer to it, then one [`Request`] for each
//!   command and for each renewal of the lease. When it closes, the commands end.
//! - Its standard error is the data folder's lock file, held shared, so the next server can wait for the last reaper.
//! - A command has a socket of its own, for a [`Plan`] and then [`Report`]s. When that closes, by a cancel or by the
//!   server's death, the command ends. Its output goes through a pipe, straight to the server.

mod config;
mod descendants;
mod environment;
mod free_space;
mod keeper;
mod launcher;
pub(crate) mod plain_text;
mod printed;
mod reaper;
mod request;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/unsupported.rs")]
mod sandbox;
mod sandbox_kind;
mod supervisor;
mod supervisor_handle;
mod words;

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use self::config::{CommandSettings, Confinement, ToolboxConfig};
pub use self::environment::is_inherited;
pub(crate) use self::keeper::cause_of_end;
pub use self::launcher::Launcher;
pub(crate) use self::printed::Printed;
pub(crate) use self::reaper::shell;
use self::request::Request;
#[cfg(target_os = "linux")]
pub(crate) use self::sandbox::{WatchedCalls, file_calls};
pub use self::sandbox_kind::SandboxKind;
pub(crate) use self::supervisor_handle::SupervisorHandle;
pub use self::words::simple_words;

/// The only argument of a process that is started as a supervisor.
const SUPERVISOR_FLAG: &str = "--internal-reaper";
/// The first argument of a process that is started as a keeper.
const KEEPER_FLAG: &str = "--internal-keeper";

/// The subreaper's whole `main`. Call it first of all: it returns at once unless this process was started as one.
pub fn run_if_reaper() {
    match env::args_os().nth(1) {
        Some(flag) if flag == KEEPER_FLAG => keeper::run(env::args_os().skip(2).collect()),
        Some(flag) if flag == SUPERVISOR_FLAG => supervisor::run(),
        _ => {}
    }
}

/// When commands must have ended. It moves on for as long as the server has a right to run them.
pub type Lease = tokio::sync::watch::Receiver<SystemTime>;

fn time_left(lease_ends: Option<SystemTime>) -> Duration {
    lease_ends.map_or(Duration::MAX, |ends| ends.duration_since(SystemTime::now()).unwrap_or_default())
}

/// The environment, by name, that a session's commands get in place of the server's, if it has its own.
pub type Variables = Option<Arc<BTreeMap<String, String>>>;

/// What one sandbox is for. Commands for which this is equal can share it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SandboxSpec {
    pub workspace: PathBuf,
    pub read_only: bool,
    pub extra_paths: ExtraPaths,
    /// The toolchains that they name become readable.
    pub variables: Variables,
}

/// What a sandbox may use beside its workspace and the machine's folders.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ExtraPaths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Stays unwritable even if the configuration allows a folder around it.
    pub kept: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Setup {
    /// The supervisor keeps this time itself, since a server that is paused cannot.
    lease_ends: Option<SystemTime>,
    min_free_bytes: u64,
    sandbox: Option<sandbox::Layout>,
}

/// One command.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub command: String,
    /// Where it starts.
    pub folder: PathBuf,
    pub timeout: Duration,
    /// In a sandbox, whether it gets the host's network.
    pub network: bool,
}

#[derive(Serialize, Deserialize)]
enum Report {
    Exited(Exit),
    Failed(String),
}

/// How a command ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exit {
    pub end: CommandEnd,
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub code: i32,
    /// Some process, such as one under `sudo`, could not be killed.
    pub has_survivors: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum CommandEnd {
    Exited,
    TimedOut,
    Interrupted,
    /// It wrote to the data's disk while that had less than `min_free_bytes`.
    DiskAlmostFull,
}
