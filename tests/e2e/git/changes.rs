//! What commands change in a Git workspace.

use serde_json::json;

use super::{Gate, outcomes, repository, sh, shell};
use crate::rig::pluck;

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_commands_changes_are_listed_but_not_earlier_or_ignored_ones() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    sh(&workspace, "echo dirty >> src/file; echo old > untouched; echo old > gone; echo old > linked");
    let child = rig.spawn(parent, "coder", "child").await;
    let command = "echo two >> src/file; rm gone; ln -sf src linked; printf '\\0' > binary; echo new > 'naïve file'; touch build.log";
    shell(&rig, child.turn, "child", command).await.finish("Done").await;
    let paths = json!(["binary", "gone", "linked", "naïve file", "src/file"]);
    assert_eq!(outcomes(&rig, parent).await[0]["files_changed"], paths);
    let changes = rig.messages(child.id).await[2]["fileChanges"].take();
    assert_eq!(pluck(&changes, "type"), json!(["CREATED", "DELETED", "MODIFIED", "CREATED", "MODIFIED"]));
    assert_eq!(pluck(&changes, "linesAdded"), json!([0, 0, 1, 1, 1]));
    assert_eq!(changes[4]["patchContent"], "--- a/src/file\n+++ b/src/file\n@@ -1,2 +1,3 @@\n one\n dirty\n+two\n");
    assert_eq!(sh(&workspace, "git diff --cached"), "");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn what_others_change_during_a_command_is_not_counted_as_its_own() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    let (slow, quick) = (rig.spawn(parent, "coder", "slow").await, rig.spawn(parent, "coder", "quick").await);
    let mut gate = Gate::new(&workspace.join(".git"));
    slow.turn.call("shell", json!({"command": format!("touch first.txt; {}; touch last.txt", gate.lines)})).await;
    gate.reached().await;
    quick.turn.call("write_file", json!({"path": "written.txt", "content": "x"})).await;
    shell(&rig, rig.model.next("quick").await, "quick", "touch touched.txt").await.finish("Done").await;
    rig.phase(quick.id, "COMPLETED").await;
    gate.open().await;
    rig.model.next("slow").await.finish("Done").await;
    let files = pluck(&outcomes(&rig, parent).await, "files_changed");
    assert_eq!(files, json!([["written.txt", "touched.txt"], ["first.txt", "last.txt"]]));
}
