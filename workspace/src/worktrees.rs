//! Removes a child's worktree: on request, or once its work is safe elsewhere.

use entity::agent::Worktree;
use protocol::changes::CallKey;
use tokio_util::sync::CancellationToken;

use crate::folder::Folder;
use crate::runner::ToolRunner;
use crate::tools::off_thread;

impl ToolRunner {
    /// Removes a worktree and its branch, whatever work is in them. Safe to repeat.
    pub async fn discard_worktree(&self, worktree: &Worktree) -> Result<(), String> {
        self.git.remove(worktree).await
    }

    /// Whether all of a worktree's work is in the parent's `HEAD` or has been applied to its files, and not undone.
    pub async fn is_worktree_applied(&self, worktree: &Worktree) -> bool {
        if self.git.check_committed(worktree).await.is_err() {
            return false;
        }
        if self.git.is_merged(worktree).await {
            return true;
        }
        let Ok(work) = self.git.unpack(worktree, &CancellationToken::new()).await else { return false };
        let (workspace, runner) = (worktree.checkout.join(&worktree.subfolder), self.clone());
        let is_applied = off_thread(move || {
            let root = Folder::open(&workspace, runner.data_dir.as_deref())?.root;
            let missing = runner.changes.recorder(&root, &CallKey::default()).and_then(|it| it.would_apply(&work));
            // After an apply, a conflict means that the file has been edited further.
            Ok(missing.is_ok_and(|it| it.changed.is_empty() && (it.refused.is_empty() || work.was_applied)))
        });
        is_applied.await == Ok(true)
    }

    /// Whether the worktree is now gone. Work that is nowhere else is never removed.
    pub async fn remove_worktree_if_applied(&self, worktree: &Worktree) -> bool {
        self.is_worktree_applied(worktree).await && self.git.remove(worktree).await.is_ok()
    }
}
