//! Makes many files durable for little more than the price of one.

use std::fs::File;
use std::{io, thread};

/// Files stay open until they are synced.
const MAX_WAITING: usize = 128;
/// A file system commits the syncs that wait side by side together.
const THREADS: usize = 16;

#[derive(Default)]
pub(super) struct Syncs {
    waiting: Vec<File>,
}

impl Syncs {
    pub fn add(&mut self, file: impl Into<File>) -> io::Result<()> {
        self.waiting.push(file.into());
        if self.waiting.len() < MAX_WAITING { Ok(()) } else { self.finish() }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let files = std::mem::take(&mut self.waiting);
        let sync = |share: &[File]| share.iter().try_for_each(File::sync_all);
        let mut shares = files.chunks(files.len().div_ceil(THREADS).max(1));
        let Some(own) = shares.next() else { return Ok(()) };
        thread::scope(|scope| {
            let others = shares.map(|share| thread::Builder::new().spawn_scoped(scope, move || sync(share)));
            let others = others.collect::<io::Result<Vec<_>>>()?;
            sync(own)?;
            others.into_iter().try_for_each(|other| other.join().map_err(|_| io::Error::other("a sync panicked"))?)
        })
    }
}
