//! The watcher where there is no sandbox: it never starts, so snapshots serve.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::Recorder;

pub(crate) enum Watcher {}

impl Watcher {
    pub fn start(_: Arc<Recorder>) -> io::Result<(Self, OwnedFd)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn finish(self) {
        match self {}
    }
}
