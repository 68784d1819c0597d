//! The record of what each call changes in its workspace, and taking changes back.
//!
//! Sessions store the record: each path's versions before and after. The contents stay on the machine where the tools
//! run, under their hashes, in a folder for each tree. Everything here blocks.

mod apply;
mod attribution;
mod contents;
mod describe;
mod disk;
mod expiry;
mod ignored;
mod journal;
mod locks;
mod merge;
mod plan;
mod recorder;
mod recover;
mod replace;
mod rewind;
mod snapshot;
mod syncs;
#[cfg(test)]
mod tests;
#[cfg_attr(not(target_os = "linux"), path = "watcher/unsupported.rs")]
mod watcher;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use entity::SessionId;
use parking_lot::Mutex;
use protocol::changes::{CallKey, ChangesReply, ChangesRequest};
use tempfile::TempDir;

pub(crate) use self::apply::Applied;
use self::attribution::Attribution;
use self::contents::Contents;
use self::disk::Disk;
use self::ignored::IgnoreRules;
pub(crate) use self::recorder::{FileLock, Recorder};
pub(crate) use self::watcher::Watcher;
use crate::git::Repository;

/// How often old contents are looked for, and how long a snapshot outlasts its last command.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3_600);
/// Past it, the workspaces in which no call is working give up their snapshots.
const MAX_IDLE_WORKSPACES: usize = 64;

/// Where contents are kept, and which.
#[derive(Clone, Debug)]
pub struct UndoConfig {
    /// By default `changes` in the data folder, and without one a temporary folder.
    pub folder: Option<PathBuf>,
    pub max_age: Duration,
    pub max_file_bytes: u64,
}

impl Default for UndoConfig {
    fn default() -> Self {
        Self::within(&protocol::Limits::default())
    }
}

impl UndoConfig {
    pub fn within(limits: &protocol::Limits) -> Self {
        let max_age = Duration::try_from_secs_f64(limits.undo_days.max(0.0) * 86_400.0).unwrap_or(Duration::MAX);
        Self { folder: None, max_age, max_file_bytes: limits.max_undo_file_bytes }
    }
}

/// What one machine keeps of its calls' changes.
pub(crate) struct Changes {
    folder: PathBuf,
    config: UndoConfig,
    data_dir: Option<Arc<Path>>,
    opened: SystemTime,
    /// By the workspace's root.
    attributions: Mutex<HashMap<PathBuf, Arc<Mutex<Attribution>>>>,
    /// Dropping it ends the thread that removes what has expired.
    _expiry: mpsc::Sender<()>,
    _temporary: Option<TempDir>,
}

/// A workspace, as one tree works in it.
struct Workspace {
    disk: Arc<Disk>,
    repository: Option<Repository>,
    attribution: Arc<Mutex<Attribution>>,
    /// Holds every tree's folder.
    changes_folder: PathBuf,
    tree_folder: PathBuf,
}

impl Changes {
    pub fn open(config: UndoConfig, data_dir: Option<Arc<Path>>) -> io::Result<Arc<Self>> {
        let (folder, _temporary) = match config.folder.clone().or_else(|| Some(data_dir.as_ref()?.join("changes"))) {
            Some(folder) => (folder, None),
            None => tempfile::tempdir().map(|folder| (folder.path().into(), Some(folder)))?,
        };
        fs::create_dir_all(&folder)?;
        let (folder, (_expiry, closed)) = (folder.canonicalize()?, mpsc::channel());
        let (opened, attributions) = (SystemTime::now(), Mutex::default());
        let changes = Arc::new(Self { folder, config, data_dir, opened, attributions, _expiry, _temporary });
        let weak = Arc::downgrade(&changes);
        thread::Builder::new().name("expiry".into()).spawn(move || {
            while weak.upgrade().map(|changes| changes.expire()).is_some()
                && closed.recv_timeout(EXPIRY_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout)
            {}
        })?;
        Ok(changes)
    }

    /// `root` is canonical.
    pub fn recorder(&self, root: &Path, key: &CallKey) -> io::Result<Recorder> {
        Ok(Recorder::new(self.workspace(root, key.tree)?, &key.call))
    }

    /// `root` is the canonical workspace, or why it cannot be used.
    pub fn answer(
        &self,
        tree: SessionId,
        root: Result<PathBuf, String>,
        request: ChangesRequest,
    ) -> Result<ChangesReply, String> {
        let workspace = || self.workspace(&root.clone().map_err(io::Error::other)?, tree);
        let reply = match request {
            ChangesRequest::Rewind(request) => {
                workspace().and_then(|workspace| rewind::rewind(&workspace, &request)).map(ChangesReply::Rewound)
            }
            ChangesRequest::NetChanges { changes, offset, limit } => {
                let mut contents = Contents::new(self.tree_folder(tree));
                Ok(ChangesReply::NetChanges(describe::net_changes(&mut contents, &changes, offset, limit)))
            }
            ChangesRequest::Recover { call } => {
                workspace().and_then(|workspace| recover::recover(&workspace, &call, self.opened))
            }
            ChangesRequest::RemoveContents => {
                let attribution = root.as_ref().ok().and_then(|root| self.attributions.lock().get(root).cloned());
                if let Some(attribution) = attribution {
                    attribution.lock().drop_unused_snapshot();
                }
                disk::unless_missing(fs::remove_dir_all(self.tree_folder(tree))).map(|_| ChangesReply::Removed)
            }
        };
        reply.map_err(|error| error.to_string())
    }

    fn workspace(&self, root: &Path, tree: SessionId) -> io::Result<Workspace> {
        Ok(Workspace {
            disk: Arc::new(Disk::open(root, self.config.max_file_bytes)?),
            repository: Repository::of(root, self.data_dir.as_deref()).ok(),
            attribution: self.attribution(root),
            changes_folder: self.folder.clone(),
            tree_folder: self.tree_folder(tree),
        })
    }

    fn attribution(&self, root: &Path) -> Arc<Mutex<Attribution>> {
        let mut all = self.attributions.lock();
        if let Some(known) = all.get(root) {
            return known.clone();
        }
        if all.len().is_multiple_of(MAX_IDLE_WORKSPACES) {
            all.retain(|_, attribution| Arc::strong_count(attribution) > 1);
        }
        let new = Arc::new(Mutex::new(Attribution::new(self.folder.join("snapshots"))));
        all.insert(root.into(), new.clone());
        new
    }

    fn tree_folder(&self, tree: SessionId) -> PathBuf {
        self.folder.join("trees").join(tree.to_string())
    }

    fn expire(&self) {
        let is_in_use = |attribution: &Arc<Mutex<Attribution>>| {
            Arc::strong_count(attribution) > 1 || attribution.lock().last_used.elapsed() < EXPIRY_INTERVAL
        };
        self.attributions.lock().retain(|_, attribution| is_in_use(attribution));
        expiry::remove_abandoned_snapshots(&self.folder.join("snapshots"));
        expiry::remove_old_contents(&self.folder.join("trees"), self.config.max_age);
    }
}

impl Workspace {
    fn rules(&self) -> IgnoreRules {
        IgnoreRules::new(self.disk.clone(), self.repository.clone(), self.changes_folder.clone())
    }

    fn head(&self) -> Option<String> {
        self.repository.as_ref()?.head()
    }
}
