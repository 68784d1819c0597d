//! What a worktree starts from, and how its work gets into the parent's files.

use std::path::Path;

use serde_json::{Value, json};

use super::{outcomes, repository, sh, shell, spawn};
use crate::rig::{Child, Rig, Turn, pluck};

const GIT: &str = "git -c user.name=Test -c user.email=test@localhost -c protocol.file.allow=always";

/// Has a new child run a command in its worktree, and finish.
async fn worked(rig: &Rig, parent: i64, tag: &str, command: &str) -> (i64, i64, Value) {
    let (Child { id, task_id, turn }, _) = spawn(rig, parent, tag).await;
    shell(rig, turn, tag, command).await.finish("Done").await;
    (id, task_id, outcomes(rig, parent).await[0].take())
}

async fn apply(rig: &Rig, turn: Turn, task_id: i64) -> Turn {
    turn.call("apply_changes", json!({"task_id": task_id})).await;
    rig.model.next("parent").await
}

fn files(workspace: &Path) -> String {
    sh(
        workspace,
        "find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -print | sort | xargs cat",
    )
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_worktree_starts_from_uncommitted_work_and_reads_but_cannot_change_the_parents_dependencies() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    sh(
        &workspace,
        "printf 'node_modules/\\ntarget/\\n.env\\n' >> .gitignore; echo staged > staged; git add staged; echo two >> src/file; \
         mkdir -p node_modules/dep node_modules/@own target/debug .venv/lib; echo dep > node_modules/dep/index.js; \
         ln -s ../../src node_modules/@own/src; echo K=1 > .env; echo '*' > .venv/.gitignore; echo venv > .venv/lib/a.py",
    );
    let before = (files(&workspace), sh(&workspace, "git status --porcelain; git rev-parse HEAD"));
    let command = "test \"$(cat src/file staged node_modules/dep/index.js .env .venv/lib/a.py | xargs)\" = 'one two staged dep K=1 venv' \
                   && test -z \"$(git status --porcelain)\" && test -L node_modules/dep && ! test -e target \
                   && ! touch node_modules/dep/new && ! rm node_modules/dep/index.js \
                   && echo three >> src/file && grep three node_modules/@own/src/file && mkdir node_modules/added";
    let (_, _, outcome) = worked(&rig, parent, "child", command).await;
    assert_eq!(outcome["diff"], json!({"files": 1, "lines_added": 1, "lines_deleted": 0}), "{outcome}");
    assert_eq!((files(&workspace), sh(&workspace, "git status --porcelain; git rev-parse HEAD")), before);
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn submodules_are_checked_out_and_only_a_change_in_one_is_reported() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    sh(rig.folder(), &format!("git clone -q {} library", workspace.display()));
    sh(
        &workspace,
        &format!("{GIT} submodule -q add {}/library 'a library'; {GIT} commit -qm Library", rig.folder().display()),
    );
    let (_, _, outcome) = worked(&rig, parent, "reader", "cp 'a library/src/file' copy").await;
    assert_eq!(outcome["diff"]["files"], 1, "{outcome}");
    let (_, _, outcome) = worked(&rig, parent, "writer", "echo two >> 'a library/src/file'").await;
    assert!(outcome["branch_error"].as_str().is_some_and(|error| error.contains("a library")), "{outcome}");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_repository_with_alternates_works_but_one_that_a_command_adds_cannot_be_read() {
    let (rig, _, workspace) = repository("READ_WRITE").await;
    let root = rig.folder();
    sh(
        root,
        &format!(
            "git clone -q {0} lender; git clone -q {0} other; git clone -q --shared lender project",
            workspace.display()
        ),
    );
    let parent = rig.session_with(json!({"workspace": root.join("project")})).await;
    let (_, _, outcome) = worked(&rig, parent, "child", "git log --oneline | grep First && echo two >> src/file").await;
    assert_eq!(outcome["diff"]["files"], 1, "{outcome}");

    let objects = root.join("other/.git/objects");
    let turn = rig.begin(parent, "parent").await;
    let turn =
        shell(&rig, turn, "parent", &format!("echo {} >> .git/objects/info/alternates", objects.display())).await;
    shell(&rig, turn, "parent", &format!("git show HEAD:src/file && ! ls {}", objects.display())).await;
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn work_is_applied_beside_uncommitted_changes_and_a_follow_up_can_rework_it() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    sh(&workspace, "seq 9 > lines; mkdir old; echo gone > old/gone; echo true > tool; chmod 640 tool lines");
    let command =
        "sed -i s/1/child/ lines; rm -r old; chmod +x tool; mkdir new; printf '\\0' > new/binary; ln -s lines link";
    let (child, task, outcome) = worked(&rig, parent, "child", command).await;
    sh(&workspace, "echo user >> lines");
    let turn = apply(&rig, rig.begin(parent, "parent").await, task).await;
    let changed = json!(["lines", "link", "new/binary", "old/gone", "tool"]);
    assert_eq!(turn.result(), json!({"success": true, "files_changed": changed}));
    assert_eq!(pluck(&rig.messages(parent).await[2]["fileChanges"], "path"), changed);
    assert_eq!(
        sh(&workspace, "echo $(ls) $(ls -l tool | cut -c1-10) $(cat link)"),
        "lines link new src tool -rwxr-x--- child 2 3 4 5 6 7 8 9 user"
    );
    assert_eq!(sh(&workspace, "git log --format=%s; git diff --cached"), "First");

    let next = rig.tool(parent, "subagent_followup", json!({"child_session_id": child, "task": "Rework it"})).await;
    let working = rig.model.next("child").await;
    let turn = apply(&rig, turn, task).await;
    assert!(turn.result()["error"].as_str().unwrap().contains("still running"), "{}", turn.result());
    shell(&rig, working, "child", "sed -i s/child/again/ lines").await.finish("Done").await;
    outcomes(&rig, parent).await;
    let turn = apply(&rig, turn, next["task_id"].as_i64().unwrap()).await;
    assert_eq!(
        (turn.result()["files_changed"].take(), sh(&workspace, "head -1 lines")),
        (json!(["lines"]), "again".into())
    );
    let titles = sh(&workspace, &format!("git log -2 --format=%s {}", outcome["branch"]));
    assert_eq!(titles, "Rework it\n[[child]] edit the file");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn a_conflict_applies_nothing_and_names_the_files() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    let (_, task, _) = worked(&rig, parent, "child", "echo child | tee src/file new > both").await;
    sh(&workspace, "echo user | tee src/file > both");
    let before = files(&workspace);
    let turn = apply(&rig, rig.begin(parent, "parent").await, task).await;
    assert_eq!((&turn.result()["code"], &turn.result()["files"]), (&json!("conflict"), &json!(["both", "src/file"])));
    assert_eq!(files(&workspace), before);
    assert_eq!(apply(&rig, turn, task + 1).await.result()["code"], "not_found");
}

#[tokio::test]
#[cfg_attr(no_sandbox, ignore = "this machine has no sandbox")]
async fn deleting_a_session_removes_applied_worktrees_and_names_the_others_of_side_tasks_too() {
    let (rig, parent, workspace) = repository("READ_WRITE").await;
    let side = rig.post(&format!("/sessions/{parent}/side-tasks"), json!({"content": "[[side]] Look"})).await;
    let side = side["id"].as_i64().unwrap();
    rig.model.next("side").await.finish("Done").await;
    let (mut folders, mut turn) = (Vec::new(), rig.begin(parent, "parent").await);
    for (owner, tag, command) in [
        (parent, "applied", "echo a > a"),
        (parent, "removed", "echo b > b"),
        (side, "idle", ":"),
        (side, "open", "echo c > c"),
    ] {
        let (child, task, _) = worked(&rig, owner, tag, command).await;
        folders.push(rig.workspace(child).await);
        if owner == parent {
            turn = apply(&rig, turn, task).await;
        }
    }
    sh(&workspace, "echo edited > a; rm b");
    let deleted = rig.data("DELETE", &format!("/sessions/{parent}"), Value::Null).await;
    assert_eq!(folders.iter().map(|folder| folder.exists()).collect::<Vec<_>>(), [false, true, false, true]);
    assert_eq!(pluck(&deleted["keptWorktrees"], "folder"), json!([folders[3], folders[1]]));
    assert_eq!(sh(&workspace, "git worktree list; git branch").lines().count(), 6);
}
