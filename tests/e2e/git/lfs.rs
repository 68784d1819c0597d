//! Repositories that keep files in Git LFS, whose filter writes beside the object store.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{outcomes, repository, sh, shell, spawn};
use crate::rig::Rig;

/// The filter is in the user's own configuration, where `git lfs install` puts it.
async fn with_large_file() -> (Rig, i64, PathBuf) {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    sh(rig.folder(), "GIT_CONFIG_GLOBAL=$PWD/.gitconfig git lfs install --skip-repo");
    as_user(&rig, &workspace, "git lfs track '*.bin'; echo large > a.bin; git add .; git commit -qm Large");
    (rig, parent, workspace)
}

fn as_user(rig: &Rig, workspace: &Path, lines: &str) -> String {
    let name = "GIT_AUTHOR_NAME=Test GIT_COMMITTER_NAME=Test EMAIL=test@localhost";
    sh(workspace, &format!("export {name} GIT_CONFIG_GLOBAL={}/.gitconfig; {lines}", rig.folder().display()))
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn a_worktree_has_the_large_files_and_its_branch_their_pointers() {
    let (rig, parent, workspace) = with_large_file().await;
    let (child, branch) = spawn(&rig, parent, "child").await;
    let command = "git config --global filter.lfs.process && grep -x large a.bin && echo larger > a.bin";
    shell(&rig, child.turn, "child", command).await.finish("Done").await;
    let outcome = outcomes(&rig, parent).await[0].take();
    assert_eq!((&outcome["files_changed"], &outcome["diff"]["files"]), (&json!(["a.bin"]), &json!(1)), "{outcome}");
    assert!(sh(&workspace, &format!("git show {branch}:a.bin")).contains("oid sha256:"));
    assert_eq!(as_user(&rig, &workspace, &format!("git merge -q {branch}; cat a.bin")), "larger");
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn a_change_to_a_large_file_is_listed_and_reviewed_with_nothing_stored_in_the_repository() {
    let (rig, parent, workspace) = with_large_file().await;
    let stored = sh(&workspace, "find .git/lfs -type f");
    let child = rig.spawn(parent, "coder", "child").await;
    shell(&rig, child.turn, "child", "echo larger > a.bin; touch small").await.finish("Done").await;
    assert_eq!(outcomes(&rig, parent).await[0]["files_changed"], json!(["a.bin", "small"]));
    let turn = rig.spawn(parent, "reviewer", "reviewer").await.turn;
    assert_eq!(shell(&rig, turn, "reviewer", "git diff --numstat").await.result()["output"], "2\t2\ta.bin\n");
    assert_eq!(sh(&workspace, "find .git/lfs -type f"), stored);
}

#[tokio::test]
#[ignore = "needs git-lfs"]
async fn a_large_file_that_was_never_downloaded_stays_a_pointer() {
    let (rig, parent, workspace) = with_large_file().await;
    sh(&workspace, "rm -r .git/lfs/objects; git show HEAD:a.bin > a.bin");
    let (child, _) = spawn(&rig, parent, "child").await;
    shell(&rig, child.turn, "child", "grep 'oid sha256:' a.bin").await;
}
