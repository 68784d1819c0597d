//! Tells which branch a checkout is on, and whether it holds uncommitted work.

use std::path::Path;
use std::time::Duration;

use protocol::text::headline;
use tokio_util::sync::CancellationToken;

use super::{Git, Repository, Script, alternates, off_thread};
use crate::folder::Folder;

/// A session's first model call waits for it.
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BRANCH_CHARS: usize = 200;

const UNCOMMITTED: &str = r#"
status=$(git status --porcelain --no-renames --untracked-files=normal --ignore-submodules=dirty)
[ -z "$status" ] || echo uncommitted
"#;

impl Git {
    /// Absent if Git fails or is slow.
    pub(crate) async fn has_uncommitted_work(
        &self,
        repository: &Repository,
        cancel: &CancellationToken,
    ) -> Option<bool> {
        let (top, data_dir) = (repository.top.clone(), self.data_dir.clone());
        let read = &off_thread(move || Ok(alternates::trusted(&top, data_dir.as_deref()))).await.ok()?;
        let script =
            Script { text: UNCOMMITTED, variables: &[], folder: &repository.top, read, write: &[], timeout: TIMEOUT };
        self.run(repository, script, cancel).await.ok().map(|line| line == "uncommitted")
    }
}

impl Repository {
    /// Blocks. Absent if `HEAD` is detached, or is kept in a reftable, which leaves a placeholder in the file.
    pub(crate) fn branch(&self) -> Option<String> {
        let head = Folder::open(&self.own, None).ok()?.read(Path::new("HEAD")).ok()?;
        let branch = headline(String::from_utf8_lossy(&head).strip_prefix("ref: refs/heads/")?, MAX_BRANCH_CHARS);
        (branch != ".invalid").then_some(branch)
    }
}
