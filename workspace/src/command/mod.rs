//! Shell commands, each under a subreaper that ends all its processes, and in a sandbox if asked.
//!
//! The server and a reaper talk through the reaper's standard streams:
//!
//! - Input carries one [`Plan`], then each new end of its lease. When it closes, by a cancel or by the server's death, the command ends.
//! - Output carries [`Report`]s.
//! - Error is the data folder's lock file, held shared, so the next server can wait for the last reaper.

mod config;
mod descendants;
mod environment;
mod excerpt;
mod keeper;
mod launcher;
mod reaper;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/unsupported.rs")]
mod sandbox;
mod words;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use self::config::{Confinement, ToolboxConfig};
pub use self::launcher::Launcher;
pub use self::reaper::run_if_reaper;
pub use self::words::simple_words;

/// The only argument of a process that is started as a reaper.
const REAPER_FLAG: &str = "--internal-reaper";
/// The first argument of a process that is started as a keeper.
const KEEPER_FLAG: &str = "--internal-keeper";

/// When commands must have ended. It moves on for as long as the server has a right to run them.
pub type Lease = tokio::sync::watch::Receiver<SystemTime>;

#[derive(Serialize, Deserialize)]
struct Plan {
    command: String,
    workspace: PathBuf,
    timeout: Duration,
    /// The reaper keeps this time itself, since a server that is paused cannot.
    lease_ends: Option<SystemTime>,
    sandbox: Option<Confined>,
}

#[derive(Serialize, Deserialize)]
struct Confined {
    policy: sandbox::SandboxPolicy,
    network: bool,
    read_only: bool,
    extra_paths: ExtraPaths,
}

/// What one sandboxed command may use beside its workspace and the machine's folders.
#[derive(Default, Serialize, Deserialize)]
pub struct ExtraPaths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Stays unwritable even if the configuration allows a folder around it.
    pub kept: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
enum Report {
    Started { group: i32 },
    Finished(Finished),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub end: CommandEnd,
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub exit_code: i32,
    pub output: String,
    /// Some process, such as one under `sudo`, could not be killed.
    pub has_survivors: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CommandEnd {
    Exited,
    TimedOut,
    Interrupted,
}
