//! Children in Git worktrees.

use serde_json::{Value, json};

use super::{CHECKOUT, Gate, isolated, outcomes, refusal, repository, sh, shell, spawn};
use crate::rig::{Rig, pluck};

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn two_coders_edit_one_file_through_a_correction_and_a_crash_and_both_branches_are_whole() {
    let (mut rig, parent, workspace) = repository("READ_WRITE").await;
    let checkout = sh(&workspace, CHECKOUT);
    let ((a, branch_a), (b, branch_b)) = tokio::join!(spawn(&rig, parent, "a"), spawn(&rig, parent, "b"));
    a.turn.call("edit_file", json!({"path": "src/file", "old_string": "one", "new_string": "one\nA"})).await;
    let _corrected = rig.model.next("a").await;
    let _cut =
        shell(&rig, b.turn, "b", "echo B >> src/file; git status; git diff; git add -A && git commit -qm Mine").await;
    rig.tool(parent, "subagent_followup", json!({"child_session_id": a.id, "task": "Add a file too"})).await;
    let _cut = rig.model.next("a").await;

    rig.crash().await;
    sh(&workspace, "git gc -q");
    shell(&rig, rig.model.next("a").await, "a", "echo new > new").await.finish("A is done").await;
    rig.phase(a.id, "COMPLETED").await;
    shell(&rig, rig.model.next("b").await, "b", "echo more >> src/file").await.finish("B is done").await;
    let results = outcomes(&rig, parent).await;
    assert_eq!(pluck(&results, "branch"), json!([branch_a, branch_b]));
    assert_eq!(pluck(&results, "files_changed"), json!([["src/file", "new"], ["src/file"]]));
    let size = |files| json!({"files": files, "lines_added": 2, "lines_deleted": 0});
    assert_eq!(pluck(&results, "diff"), json!([size(2), size(1)]));
    let files = format!("git show {branch_a}:src/file {branch_a}:new {branch_b}:src/file");
    assert_eq!(sh(&workspace, &files), "one\nA\nnew\none\nB\nmore");
    assert_eq!(sh(&workspace, CHECKOUT), checkout);

    shell(&rig, rig.begin(parent, "parent").await, "parent", &format!("git merge -q --no-ff {branch_a}")).await;
    assert_eq!(sh(&workspace, "cat src/file"), "one\nA");
    let folders = [rig.workspace(a.id).await, rig.workspace(b.id).await];
    rig.data("DELETE", &format!("/sessions/{parent}"), Value::Null).await;
    assert_eq!(folders.map(|folder| folder.exists()), [false, true]);
    assert_eq!(sh(&workspace, "git branch --format='%(refname:short)'"), format!("main\n{branch_b}"));
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_child_cannot_change_its_parents_checkout_at_any_level() {
    let (rig, parent, workspace) = repository("FULL").await;
    let checkout = sh(&workspace, CHECKOUT);
    let (child, _) = spawn(&rig, parent, "child").await;
    child.turn.call("write_file", json!({"path": workspace.join("src/file"), "content": "x"})).await;
    let mut turn = shell(&rig, rig.model.next("child").await, "child", "git commit -q --allow-empty -m Mine").await;
    for command in [
        "echo x > $P/src/file",
        "touch $P/.git/hooks/pre-commit",
        "git config a.b c",
        "git update-ref refs/heads/main HEAD",
    ] {
        turn.call("shell", json!({"command": format!("P={}; {command}", workspace.display()), "unsandboxed": true}))
            .await;
        turn = rig.model.next("child").await;
        assert!(crate::sandbox::is_refused(&turn.result()), "{command}: {}", turn.result());
    }
    assert_eq!(sh(&workspace, CHECKOUT), checkout);
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_cancelled_childs_work_is_committed_without_hooks_and_a_follow_up_carries_on() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    let hooks = "for hook in pre-commit post-checkout reference-transaction; do \
                 printf '#!/bin/sh\\ntouch hooked; exit 1' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done; \
                 git config core.fsmonitor \"$PWD/.git/hooks/pre-commit\"";
    sh(&workspace, hooks);
    let (child, branch) = spawn(&rig, parent, "child").await;
    let killed_git = "echo kept > kept; touch \"$(cut -c9- .git)/index.lock\"";
    let _open = shell(&rig, child.turn, "child", killed_git).await;
    let cancelled = rig.tool(parent, "cancel_subagent", json!({"task_id": child.task_id})).await;
    assert_eq!((&cancelled["status"], &cancelled["diff"]["files"]), (&json!("CANCELLED"), &json!(1)), "{cancelled}");

    rig.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "Go on"})).await;
    shell(&rig, rig.model.next("child").await, "child", "cp kept copy").await.fail(400, "No").await;
    assert_eq!(pluck(&outcomes(&rig, parent).await, "status"), json!(["FAILED"]));
    assert_eq!(sh(&workspace, &format!("git diff-tree -r --name-only main {branch}")), "copy\nkept");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_repository_within_a_worktree_is_reported_and_kept_and_the_other_work_is_committed() {
    for more in [":", "git add work && git commit -qm Nested"] {
        let (rig, parent, workspace) = repository("READ_WRITE").await;
        let (child, branch) = spawn(&rig, parent, "child").await;
        let command = format!("echo other > other; git init -q nested; cd nested; echo work > work; {more}");
        shell(&rig, child.turn, "child", &command).await.finish("Done").await;
        let outcome = outcomes(&rig, parent).await[0].take();
        assert!(outcome["branch_error"].as_str().is_some_and(|error| error.contains("nested")), "{outcome}");
        assert_eq!(sh(&workspace, &format!("git merge -q {branch}; cat other")), "other");

        let folder = rig.workspace(child.id).await;
        rig.data("DELETE", &format!("/sessions/{parent}"), Value::Null).await;
        assert_eq!(sh(&folder, "cat nested/work"), "work");
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn what_the_user_ignores_in_every_repository_is_not_committed() {
    for setup in [
        "mkdir -p .config/git; echo .env > .config/git/ignore",
        "echo .env > ignored; git config -f .gitconfig core.excludesFile '~/ignored'",
    ] {
        let (rig, parent, workspace) = repository("READ_WRITE").await;
        sh(rig.folder(), setup);
        let (child, branch) = spawn(&rig, parent, "child").await;
        shell(&rig, child.turn, "child", "touch .env kept").await.finish("Done").await;
        assert_eq!(outcomes(&rig, parent).await[0]["files_changed"], json!(["kept"]));
        assert_eq!(sh(&workspace, &format!("git diff-tree -r --name-only main {branch}")), "kept");
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn git_reads_the_history_from_a_subfolder_and_a_linked_worktree() {
    let (rig, _, workspace) = repository("READ_WRITE").await;
    let root = rig.folder();
    sh(root, &format!("git clone -q {} project; git -C project worktree add -q ../linked", workspace.display()));
    sh(root, "echo two | tee -a project/src/file linked/src/file > project/beside");
    for (tag, folder) in [("a", "project/src"), ("b", "linked"), ("c", "linked/src")] {
        let parent = rig.session_with(json!({"workspace": root.join(folder)})).await;
        let turn = rig.spawn(parent, "reviewer", tag).await.turn;
        let turn = shell(&rig, turn, tag, "git log --format=%s; git diff --numstat .").await;
        assert_eq!(turn.result()["output"], "First\n1\t0\tsrc/file\n", "{folder}");
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_spawn_that_can_have_no_worktree_is_refused_with_the_cause() {
    let rig = Rig::serving().await;
    let (parent, local) = (rig.session().await, rig.session_with(json!({"executionMode": "LOCAL"})).await);
    let workspace = rig.workspace(parent).await;
    for (session, setup, cause) in
        [(local, ":", "LOCAL"), (parent, ":", "not in a Git repository"), (parent, "git init -q", "no commit")]
    {
        sh(&workspace, setup);
        let refusal = refusal(&rig, session).await;
        assert!(refusal["reason"] == "invalid_arguments" && refusal.to_string().contains(cause), "{refusal}");
        assert_eq!(rig.executions(session).await, json!([]));
    }
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn an_agent_file_can_ask_for_a_worktree_and_a_workspace_can_be_a_subfolder_of_one() {
    let (rig, _, workspace) = repository("READ_WRITE").await;
    let root = rig.folder();
    sh(root, &format!("git clone -q {} project; git -C project worktree add -q ../linked", workspace.display()));
    sh(
        root,
        "mkdir -p linked/src/.claude/agents; printf -- '---\\nisolation: worktree\\n---' > linked/src/.claude/agents/apart.md",
    );
    let parent = rig.session_with(json!({"workspace": root.join("linked/src")})).await;
    let child = rig.spawn(parent, "apart", "child").await;
    shell(&rig, child.turn, "child", "echo two >> file; git commit -qam Mine").await.finish("Done").await;
    let outcome = outcomes(&rig, parent).await[0].take();
    assert_eq!(outcome["files_changed"], json!(["file"]));
    assert_eq!(sh(&root.join("project"), &format!("git show {}:src/file", outcome["branch"])), "one\ntwo");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_crash_while_a_worktree_is_made_leaves_one_child_and_one_worktree() {
    let (mut rig, parent, workspace) = repository("READ_WRITE").await;
    let mut gate = Gate::in_filter(&workspace, "smudge");
    rig.begin(parent, "parent").await.call("spawn_subagent", isolated("child")).await;
    gate.reached().await;
    rig.crash().await;
    gate.reached().await;
    gate.open().await;
    assert_eq!(rig.model.next("parent").await.result()["status"], "RUNNING");
    shell(&rig, rig.model.next("child").await, "child", "grep one src/file").await;
    assert_eq!(pluck(&rig.executions(parent).await, "status"), json!(["RUNNING"]));
    assert_eq!(sh(&workspace, "git worktree list; git branch").lines().count(), 4);
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_child_that_is_being_spawned_holds_a_slot_and_is_stopped_with_its_parent() {
    let (mut rig, parent, workspace) = repository("READ_WRITE").await;
    rig.set("max_subagents", 1).crash().await;
    let mut gate = Gate::in_filter(&workspace, "smudge");
    let (stopped, ()) = tokio::join!(refusal(&rig, parent), async {
        gate.reached().await;
        assert_eq!(refusal(&rig, parent).await["reason"], "limit_reached");
        rig.post(&format!("/sessions/{parent}/cancel"), json!({})).await;
    });
    assert_eq!(stopped["reason"], "cancelled");
    gate.open().await;
    let (child, _) = spawn(&rig, parent, "next").await;
    assert_eq!(pluck(&rig.executions(parent).await, "id"), json!([child.task_id]));
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_crash_while_work_is_committed_commits_it_afterwards_with_no_model_call() {
    let (mut rig, parent, workspace) = repository("READ_WRITE").await;
    let (child, branch) = spawn(&rig, parent, "child").await;
    let mut gate = Gate::in_filter(&workspace, "clean");
    child.turn.call("write_file", json!({"path": "held", "content": "whole"})).await;
    rig.model.next("child").await.finish("Done").await;
    gate.reached().await;
    rig.crash().await;
    gate.reached().await;
    gate.open().await;
    assert_eq!(pluck(&outcomes(&rig, parent).await, "result"), json!(["Done"]));
    assert_eq!(sh(&workspace, &format!("git show {branch}:held")), "whole");
}
