//! Taking back what commands did, and deciding about a worktree, as a client asks for it.

use serde_json::{Value, json};

use super::{outcomes, repository, sh, shell, spawn};
use crate::local::Executor;
use crate::rig::{Rig, pluck};

const FILES: &str = "git status --porcelain; cat src/file";

async fn rewind(rig: &Rig, parent: i64, child: i64) -> Value {
    rig.tool(parent, "subagent_followup", json!({"child_session_id": child, "task": "again", "rewind": true})).await
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_commands_changes_are_taken_back_after_a_kill_and_the_users_stay() {
    let (mut rig, parent, workspace) = repository("READ_WRITE").await;
    let child = rig.spawn(parent, "coder", "child").await;
    let _open = shell(&rig, child.turn, "child", "mv src/file moved; echo child > shared; mkdir a; echo b > a/b").await;
    sh(&workspace, "echo user > shared; echo user > own");
    rig.crash().await;
    let _resumed = rig.model.next("child").await;

    let reply = rewind(&rig, parent, child.id).await;
    assert_eq!(reply["rewound"], json!(["a/b", "moved", "src/file"]), "{reply}");
    assert_eq!(pluck(&reply["not_rewound"], "path"), json!(["shared"]));
    assert_eq!(sh(&workspace, &format!("{FILES} shared; ls")), "?? own\n?? shared\none\nuser\nown\nshared\nsrc");
    let told = rig.model.next("child").await.text();
    assert!(told.contains("moved") && told.contains("shared"), "{told}");
}

#[tokio::test]
async fn an_executor_takes_back_what_its_command_changed() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    sh(&executor.root, super::REPOSITORY);
    let parent = rig.session_with(json!({"executionMode": "LOCAL", "permissionLevel": "FULL"})).await;
    let child = rig.spawn(parent, "coder", "child").await;
    let _open = shell(&rig, child.turn, "child", "echo two >> src/file; echo new > new").await;

    assert_eq!(rewind(&rig, parent, child.id).await["rewound"], json!(["new", "src/file"]));
    assert_eq!(sh(&executor.root, FILES), "one");
    rig.model.next("child").await.finish("Done").await;
    outcomes(&rig, parent).await;
    rig.post(&format!("/sessions/{parent}/executions/{}/redo", child.task_id), json!({})).await;
    assert_eq!(sh(&executor.root, FILES), " M src/file\n?? new\none\ntwo");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_worktree_is_applied_taken_back_and_discarded() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    let (child, branch) = spawn(&rig, parent, "child").await;
    let route = |action: &str| format!("/sessions/{parent}/executions/{}/{action}", child.task_id);
    let branch_state = async || rig.executions(parent).await[0]["branchState"].take();
    let turn = shell(&rig, child.turn, "child", "echo two >> src/file").await;
    assert_eq!(rig.request("POST", &route("apply"), json!({})).await.0, 409);
    turn.finish("Done").await;
    outcomes(&rig, parent).await;

    rig.post(&route("apply"), json!({})).await;
    assert_eq!((sh(&workspace, FILES), branch_state().await), (" M src/file\none\ntwo".into(), json!("applied")));
    assert_eq!(rig.post(&route("undo"), json!({})).await["rewound"], json!(["src/file"]));
    assert_eq!(sh(&workspace, FILES), "one");
    assert_ne!(branch_state().await, "applied");

    rig.post(&route("discard"), json!({})).await;
    assert_eq!(sh(&workspace, &format!("git branch --list {branch}")), "");
    assert_eq!(branch_state().await, "discarded");
    let followup = json!({"child_session_id": child.id, "task": "more"});
    let (status, refusal) = rig.request("POST", &format!("/sessions/{parent}/tools/subagent_followup"), followup).await;
    assert!(status == 400 && refusal.to_string().contains("discarded"), "{status} {refusal}");
}
