//! One call of a workspace tool, with all that it may use.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use entity::agent::Worktree;
use tokio_util::sync::CancellationToken;

use super::{ProgressSink, RunCommands};
use crate::changes::Recorder;
use crate::command::{Confinement, Launcher};
use crate::folder::Folder;
use crate::git::Git;

pub(super) const INTERRUPTED: &str = "The call was interrupted, and changed nothing.";

pub struct Call {
    pub(crate) folder: Folder,
    pub(crate) data_dir: Option<Arc<Path>>,
    pub(crate) arguments: String,
    pub(crate) seen: Arc<BTreeMap<String, String>>,
    pub(crate) confinement: Confinement,
    pub(crate) worktree: Option<Box<Worktree>>,
    /// That of the task which the arguments name.
    pub(crate) task_worktree: Option<Box<Worktree>>,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) git: Arc<Git>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) commands: Arc<RunCommands>,
    /// Absent for a call outside any run.
    pub(crate) progress: Option<ProgressSink>,
    pub(crate) cancel: CancellationToken,
}

impl Call {
    pub(crate) fn proceed(&self) -> Result<(), String> {
        if self.cancel.is_cancelled() { Err(INTERRUPTED.into()) } else { Ok(()) }
    }

    /// A reader that fails once the call is cancelled, however large its file.
    pub(super) fn interruptible<R: Read>(&self, reader: R) -> impl Read {
        struct Interruptible<'a, R>(&'a Call, R);
        impl<R: Read> Read for Interruptible<'_, R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.0.proceed().map_err(io::Error::other)?;
                self.1.read(buffer)
            }
        }
        Interruptible(self, reader)
    }
}
