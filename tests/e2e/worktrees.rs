//! Children in Git worktrees, and what commands change in a Git workspace.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use crate::rig::{Child, Rig, Turn, pluck, within};
use crate::shell::Machine;

/// Runs shell lines as the user would, outside the server.
fn sh(folder: &Path, lines: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", lines]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{lines}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

const REPOSITORY: &str = "git init -q -b main; mkdir src; echo one > src/file; echo '*.log' > .gitignore; git add .; \
                          git -c user.name=Test -c user.email=test@localhost commit -qm First";
const CHECKOUT: &str = "git status --porcelain; git symbolic-ref HEAD; git rev-parse HEAD; cat src/file .git/config";

/// A session whose workspace is a repository. Absent where there is no sandbox, so that each command would ask.
async fn repository(level: &str) -> Option<(Rig, i64, PathBuf)> {
    Machine::new().await.toolbox.sandbox().inspect_err(|why| eprintln!("worktrees are not tested here: {why}")).ok()?;
    let rig = Rig::serving().await;
    let parent = rig.session_with(json!({"permissionLevel": level})).await;
    let workspace = rig.workspace(parent).await;
    sh(&workspace, REPOSITORY);
    Some((rig, parent, workspace))
}

fn isolated(tag: &str) -> Value {
    json!({"agent_type": "coder", "task": format!("[[{tag}]] edit the file"), "isolation": "worktree"})
}

async fn spawn(rig: &Rig, parent: i64, tag: &str) -> (Child, String) {
    let started = rig.tool(parent, "spawn_subagent", isolated(tag)).await;
    (rig.child(&started, tag).await, started["branch"].as_str().unwrap().into())
}

async fn shell(rig: &Rig, turn: Turn, tag: &str, command: &str) -> Turn {
    turn.call("shell", json!({"command": command})).await;
    let turn = rig.model.next(tag).await;
    assert_eq!(turn.result()["exit_code"], 0, "{command}: {}", turn.result());
    turn
}

async fn outcomes(rig: &Rig, parent: i64) -> Value {
    rig.tool(parent, "wait_subagents", json!({})).await["results"].take()
}

async fn refusal(rig: &Rig, parent: i64) -> Value {
    rig.request("POST", &format!("/sessions/{parent}/tools/spawn_subagent"), isolated("refused")).await.1
}

/// Two FIFOs, by which a command says that it has got somewhere and is then let go on.
struct Gate {
    arrived: pipe::Receiver,
    go: pipe::Sender,
    lines: String,
}

impl Gate {
    fn new(folder: &Path) -> Self {
        sh(folder, "mkfifo arrived go");
        let mut options = pipe::OpenOptions::new();
        #[cfg(target_os = "linux")]
        options.read_write(true);
        Self {
            arrived: options.open_receiver(folder.join("arrived")).unwrap(),
            go: options.open_sender(folder.join("go")).unwrap(),
            lines: format!("echo > {0}/arrived; read _ < {0}/go", folder.display()),
        }
    }

    /// Holds Git whenever it stores (`clean`) or checks out (`smudge`) a file.
    fn in_filter(workspace: &Path, kind: &str) -> Self {
        let gate = Self::new(&workspace.join(".git/objects"));
        sh(workspace, &format!("git config filter.gate.{kind} '{}; cat'", gate.lines));
        fs::write(
            workspace.join(".git/info/attributes"),
            format!("{} filter=gate", if kind == "clean" { "held" } else { "file" }),
        )
        .unwrap();
        gate
    }

    async fn reached(&mut self) {
        within("a command at its gate", self.arrived.read_u8()).await.unwrap();
    }

    /// For the command that waits there, and for the next few.
    async fn open(&mut self) {
        self.go.write_all(&[b'\n'; 16]).await.unwrap();
    }
}

#[tokio::test]
async fn two_coders_edit_one_file_through_a_correction_and_a_crash_and_both_branches_are_whole() {
    let Some((mut rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
async fn a_child_cannot_change_its_parents_checkout_at_any_level() {
    let Some((rig, parent, workspace)) = repository("FULL").await else { return };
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
        assert!(turn.result()["output"].to_string().contains("Permission denied"), "{command}: {}", turn.result());
    }
    assert_eq!(sh(&workspace, CHECKOUT), checkout);
}

#[tokio::test]
async fn a_cancelled_childs_work_is_committed_without_hooks_and_a_follow_up_carries_on() {
    let Some((rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
async fn a_repository_within_a_worktree_is_reported_and_kept_and_the_other_work_is_committed() {
    for more in [":", "git add work && git commit -qm Nested"] {
        let Some((rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
async fn what_the_user_ignores_in_every_repository_is_not_committed() {
    for setup in [
        "mkdir -p .config/git; echo .env > .config/git/ignore",
        "echo .env > ignored; git config -f .gitconfig core.excludesFile '~/ignored'",
    ] {
        let Some((rig, parent, workspace)) = repository("READ_WRITE").await else { return };
        sh(rig.folder(), setup);
        let (child, branch) = spawn(&rig, parent, "child").await;
        shell(&rig, child.turn, "child", "touch .env kept").await.finish("Done").await;
        assert_eq!(outcomes(&rig, parent).await[0]["files_changed"], json!(["kept"]));
        assert_eq!(sh(&workspace, &format!("git diff-tree -r --name-only main {branch}")), "kept");
    }
}

#[tokio::test]
async fn git_reads_the_history_from_a_subfolder_and_a_linked_worktree_and_changes_nothing_there() {
    let Some((rig, _, workspace)) = repository("READ_WRITE").await else { return };
    let root = rig.folder();
    sh(root, &format!("git clone -q {} project; git -C project worktree add -q ../linked", workspace.display()));
    sh(root, "echo two | tee -a project/src/file linked/src/file > project/beside");
    for (tag, folder) in [("a", "project/src"), ("b", "linked"), ("c", "linked/src")] {
        let parent = rig.session_with(json!({"workspace": root.join(folder)})).await;
        let turn = rig.spawn(parent, "reviewer", tag).await.turn;
        let turn = shell(&rig, turn, tag, "git log --format=%s; git diff --numstat .").await;
        assert_eq!(turn.result()["output"], "First\n1\t0\tsrc/file\n", "{folder}");
        let denied = format!("cd {}/project && ! cat beside && ! touch .git/hooks/pre-commit", root.display());
        let tag = format!("parent-{tag}");
        shell(&rig, rig.begin(parent, &tag).await, &tag, &denied).await;
    }
}

#[tokio::test]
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
async fn an_agent_file_can_ask_for_a_worktree_and_a_workspace_can_be_a_subfolder_of_one() {
    let Some((rig, _, workspace)) = repository("READ_WRITE").await else { return };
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
async fn a_crash_while_a_worktree_is_made_leaves_one_child_and_one_worktree() {
    let Some((mut rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
async fn a_child_that_is_being_spawned_holds_a_slot_and_is_stopped_with_its_parent() {
    let Some((mut rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
async fn a_crash_while_work_is_committed_commits_it_afterwards_with_no_model_call() {
    let Some((mut rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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

#[tokio::test]
async fn a_commands_changes_are_listed_but_not_earlier_or_ignored_ones() {
    let Some((rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
async fn what_others_change_during_a_command_is_not_counted_as_its_own() {
    let Some((rig, parent, workspace)) = repository("READ_WRITE").await else { return };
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
