//! When changes are taken back, who is told, and what a crash in between leaves.

use std::fs;

use entity::agent::{self, Worktree};
use entity::execution::{Branch, BranchState};
use entity::rewind::{self, RewindScope};
use entity::{MessageId, recorded_change};
use protocol::changes::Direction::{Redo, Undo};
use protocol::changes::{ChangesReply, NotRewoundReason, Rewound};
use protocol::wire::{ChangesQuery, ClientKind, UndoTurn};
use protocol::{Error, Refusal};
use serde_json::{Value, json};
use store::Write;

use super::mock::Turn;
use super::rig::{Child, Parent, Rig, Socket, Stuck, test};

/// Returns the next request of the conversation with this name.
async fn write(rig: &Rig, name: &str, turn: &Turn, path: &str) -> Turn {
    turn.call("write_file", json!({"path": path, "content": "new\n"}));
    rig.model.next(name).await
}

async fn child_that_wrote(rig: &Rig, parent: &Parent, name: &str, path: &str) -> Child {
    let child = parent.spawn(name).await;
    Child { turn: write(rig, name, &child.turn, path).await, ..child }
}

fn files(parent: &Parent) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(&parent.workspace)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

async fn changed(parent: &Parent, query: Value) -> Vec<String> {
    let query: ChangesQuery = serde_json::from_value(query).unwrap();
    parent.client.changes(parent.id, query).await.unwrap().files.into_iter().map(|file| file.change.path).collect()
}

fn recorded_change() -> Value {
    json!({"path": "a", "versions": {"before": {"kind": "absent"}, "after": {"kind": "link", "target": "b"}}})
}

fn listed_change() -> Value {
    json!({"path": "a", "type": "CREATED", "linesAdded": 1, "linesDeleted": 0, "patchContent": ""})
}

/// Ends the stuck command with a record of one change, and returns the request that then comes to take it back.
async fn stop_with_a_change(stuck: &mut Stuck) -> Value {
    let output = json!({"text": "stopped", "isError": true, "record": {"recorded": [recorded_change()]}});
    stuck.executor.send(json!({"type": "tool_output", "requestId": stuck.call["requestId"], "output": output})).await;
    stuck.executor.until("tool_execute", stuck.parent.id).await
}

async fn answer_rewound(executor: &Socket, request: &Value) {
    let reply = ChangesReply::Rewound(Rewound { rewound: vec!["a".into()], ..Rewound::default() });
    executor.reply(request, "tool_result", &json!(reply).to_string()).await;
}

#[test]
fn a_rewind_takes_back_the_corrected_executions_too_and_no_other_childs_work() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = child_that_wrote(&rig, &parent, "child", "first.txt").await;
        child_that_wrote(&rig, &parent, "other", "other.txt").await;
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"})).await;
        write(&rig, "child", &rig.model.next("child").await, "second.txt").await;
        assert_eq!(changed(&parent, json!({"taskId": child.task})).await, ["first.txt", "second.txt"]);

        let reply = parent
            .tool("subagent_followup", json!({"child_session_id": child.id, "task": "again", "rewind": true}))
            .await;
        assert_eq!([&reply["rewound"], &reply["not_rewound"]], [&json!(["first.txt", "second.txt"]), &json!([])]);
        assert_eq!(
            (files(&parent), changed(&parent, json!({})).await),
            (vec!["other.txt".into()], vec!["other.txt".into()])
        );
        let turn = rig.model.next("child").await;
        assert!(turn.text().ends_with("[\"first.txt\",\"second.txt\"],\"not_rewound\":[]}\nagain"), "{}", turn.text());
        write(&rig, "child", &turn, "third.txt").await.finish("Done.");
        let waited = parent.tool("wait_subagents", json!({"until": "any"})).await;
        assert_eq!(waited["results"][0]["files_changed"], json!(["third.txt"]));
        assert_eq!(waited["background_subagents"][0]["files_changed"], json!(["other.txt"]));

        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "more"})).await;
        write(&rig, "child", &rig.model.next("child").await, "fourth.txt").await;
        assert_eq!(changed(&parent, json!({"childSessionId": child.id})).await, ["fourth.txt", "third.txt"]);
    });
}

#[test]
fn a_rewind_of_an_idle_child_takes_back_its_latest_task_alone() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = child_that_wrote(&rig, &parent, "child", "first.txt").await;
        child.turn.finish("Done.");
        parent.wait().await;
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "more"})).await;
        write(&rig, "child", &rig.model.next("child").await, "second.txt").await.finish("Done.");
        parent.wait().await;
        let reply =
            parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "no", "rewind": true})).await;
        assert_eq!([&reply["rewound"], &reply["corrected"]], [&json!(["second.txt"]), &json!(false)]);

        let reply = parent.tool("cancel_subagent", json!({"task_id": child.task, "rewind": true})).await;
        assert_eq!(
            [&reply["rewound"], &reply["files_changed"], &reply["status"]],
            [&json!(["first.txt"]), &json!([]), &json!("COMPLETED")]
        );
        assert_eq!(files(&parent), [""; 0]);
    });
}

#[test]
fn a_follow_up_does_not_report_the_rewind_of_an_earlier_cancel() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = child_that_wrote(&rig, &parent, "child", "a.txt").await;
        let reply = parent.tool("cancel_subagent", json!({"task_id": child.task, "rewind": true})).await;
        assert_eq!(reply["rewound"], json!(["a.txt"]));
        let reply = parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "more"})).await;
        assert_eq!((&reply["success"], reply.get("rewound")), (&json!(true), None));
    });
}

#[test]
fn only_a_finished_task_can_be_undone_and_a_redo_restores_it_and_its_outcome() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = child_that_wrote(&rig, &parent, "child", "a.txt").await;
        let rewind = async |direction| rig.client.rewind_task(parent.id, child.task, direction).await;
        assert!(matches!(rewind(Undo).await, Err(Error::Conflict(_))));
        assert!(matches!(rig.client.rewind_turn(parent.id, UndoTurn::default(), Undo).await, Err(Error::Conflict(_))));
        child.turn.finish("Done.");
        parent.wait().await;

        let listed =
            async || parent.tool("check_subagent", json!({"task_id": child.task})).await["files_changed"].clone();
        assert_eq!(rewind(Undo).await.unwrap().rewound, ["a.txt"]);
        assert_eq!((files(&parent), listed().await), (vec![], json!([])));
        assert_eq!(rewind(Undo).await, Ok(Rewound::default()));
        assert_eq!(rewind(Redo).await.unwrap().rewound, ["a.txt"]);
        assert_eq!((files(&parent), listed().await), (vec!["a.txt".into()], json!(["a.txt"])));

        fs::write(parent.workspace.join("a.txt"), "the user's\n").unwrap();
        assert_eq!(rewind(Undo).await.unwrap().not_rewound[0].reason, NotRewoundReason::ChangedSince);
        assert_eq!(listed().await, json!(["a.txt"]));
    });
}

#[test]
fn a_turns_undo_reaches_back_to_its_message_and_both_models_are_told() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let first = parent.say("parent").await;
        write(&rig, "parent", &rig.model.next("parent").await, "first.txt").await.finish("Done.");
        socket.until_phase("COMPLETED", parent.id).await;
        parent.say("More.").await;
        let turn = write(&rig, "parent", &rig.model.next("parent").await, "second.txt").await;
        let child = child_that_wrote(&rig, &parent, "child", "childs.txt").await;
        child.turn.finish("Done.");
        turn.finish("I will wait.");
        rig.model.next("parent").await.finish("Done.");
        socket.until_phase("COMPLETED", parent.id).await;

        let rewind = async |body, direction| {
            rig.client.rewind_turn(parent.id, serde_json::from_value(body).unwrap(), direction).await
        };
        let undone = rewind(json!({}), Undo).await.unwrap();
        assert_eq!((undone.rewound, undone.not_rewound), (vec!["childs.txt".into(), "second.txt".into()], vec![]));
        assert_eq!(rewind(json!({"messageId": first}), Undo).await.unwrap().rewound, ["first.txt"]);
        assert_eq!(rewind(json!({}), Redo).await.unwrap().rewound, ["first.txt"]);
        assert!(matches!(rewind(json!({"messageId": first.0 + 1}), Undo).await, Err(Error::NotFound(_))));
        assert_eq!(files(&parent), ["first.txt"]);
        assert!(!rig.model.has_request("parent"));

        parent.say("And now?").await;
        assert_eq!(rig.model.next("parent").await.text().matches("have been taken back").count(), 2);
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "again"})).await;
        assert!(rig.model.next("child").await.text().contains("have been taken back"));
    });
}

#[test]
fn the_new_run_waits_for_the_rewind_and_a_cancel_meanwhile_wins() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let (parent, child) = (stuck.parent.clone(), stuck.child.id);
        let correction =
            parent.begin("subagent_followup", json!({"child_session_id": child, "task": "turn", "rewind": true}));
        stuck.executor.until("tool_cancel", child).await;
        let request = stop_with_a_change(&mut stuck).await;
        assert_eq!(parent.records().await, ["RUNNING PENDING"]);

        let cancel = parent.begin("cancel_subagent", json!({"task_id": stuck.child.task}));
        assert_eq!(correction.await.unwrap(), Err(Refusal::Cancelled));
        answer_rewound(&stuck.executor, &request).await;
        assert_eq!(cancel.await.unwrap().unwrap()["undone"], true);
        assert_eq!(parent.records().await, ["CANCELLED CANCELLED DELIVERED"]);
        assert!(!rig.model.has_request("child"));
    });
}

#[test]
fn a_rewind_that_a_crash_cuts_short_is_finished_before_any_run_resumes() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let (parent, child) = (stuck.parent.clone(), stuck.child.id);
        parent.spawn("other").await;
        let (client, correction) =
            (rig.client.clone(), json!({"child_session_id": child, "task": "turn", "rewind": true}));
        actix::spawn(async move { client.call_tool(parent.id, "subagent_followup", correction).await });
        stuck.executor.until("tool_cancel", child).await;
        let first = stop_with_a_change(&mut stuck).await;

        let rig = rig.crash().await;
        let mut executor = rig.current_executor();
        let again = executor.until("tool_execute", stuck.parent.id).await;
        assert_eq!(again["arguments"], first["arguments"]);
        assert!(!rig.model.has_request("other") && !rig.model.has_request("child"));
        answer_rewound(&executor, &again).await;
        rig.model.next("other").await;
        assert!(rig.model.next("child").await.text().contains("Your changes have been taken back"));
    });
}

#[test]
fn a_rewind_that_cannot_be_finished_after_a_crash_says_so() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let (client, tree) = (rig.client.clone(), stuck.parent.id);
        let correction = json!({"child_session_id": stuck.child.id, "task": "turn", "rewind": true});
        actix::spawn(async move { client.call_tool(tree, "subagent_followup", correction).await });
        stuck.executor.until("tool_cancel", stuck.child.id).await;
        stop_with_a_change(&mut stuck).await;

        let rig = rig.crash().await;
        let _of_an_older_release = rig.socket(ClientKind::Executor);
        rig.model.next("child").await;
        let mut parent = stuck.parent;
        parent.client = rig.client.clone();
        parent.settle().await;
        let notice = parent.messages(tree).await.pop().unwrap();
        assert!(notice.content.contains("keeps no record of changes"), "{}", notice.content);
        assert_eq!(notice.metadata["rewindUnfinished"], true);
    });
}

#[test]
fn a_review_comes_in_pages() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = child_that_wrote(&rig, &parent, "child", "a").await;
        write(&rig, "child", &write(&rig, "child", &child.turn, "b").await, "c").await;
        for (offset, files, next_offset) in [(0, 2, Some(2)), (1, 2, None), (2, 1, None)] {
            let query = serde_json::from_value(json!({"offset": offset, "limit": 2})).unwrap();
            let page = rig.client.changes(parent.id, query).await.unwrap();
            assert_eq!((page.total, page.files.len(), page.next_offset), (3, files, next_offset));
        }
    });
}

#[test]
fn changes_that_have_no_record_are_refused_with_that_reason() {
    test(async |rig| {
        let stuck = Stuck::start(&rig).await;
        let result = json!({"type": "tool_result", "requestId": stuck.call["requestId"], "result": "ok", "fileChanges": [listed_change()]});
        stuck.executor.send(result).await;
        rig.model.next("child").await.finish("Done.");
        stuck.parent.wait().await;
        let query = serde_json::from_value(json!({"taskId": stuck.child.task})).unwrap();
        assert_eq!(rig.client.changes(stuck.parent.id, query).await.unwrap().not_recorded, 1);
        let refused = rig.client.rewind_task(stuck.parent.id, stuck.child.task, Undo).await;
        assert!(
            matches!(&refused, Err(Error::Refused(Refusal::NotRecorded, reason)) if reason.contains("kept no contents")),
            "{refused:?}"
        );
    });
}

#[test]
fn a_turn_whose_changes_have_no_record_is_refused_and_one_with_no_changes_is_not() {
    test(async |rig| {
        let mut executor = rig.current_executor();
        let parent = rig.session(json!({"executionMode": "LOCAL", "permissionLevel": "FULL"})).await;
        let undo = async || rig.client.rewind_turn(parent.id, UndoTurn::default(), Undo).await;
        assert_eq!(undo().await, Ok(Rewound::default()));

        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        parent.say("parent").await;
        rig.model.next("parent").await.call("shell", json!({"command": "make"}));
        let call = executor.until("tool_execute", parent.id).await;
        let result = json!({"type": "tool_result", "requestId": call["requestId"], "result": "ok", "fileChanges": [listed_change()]});
        executor.send(result).await;
        rig.model.next("parent").await.finish("Done.");
        socket.until_phase("COMPLETED", parent.id).await;
        assert!(matches!(undo().await, Err(Error::Refused(Refusal::NotRecorded, _))));
    });
}

#[test]
fn a_crash_takes_nothing_back_that_nobody_asked_for() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        child_that_wrote(&rig, &parent, "child", "a.txt").await;
        rig.crash().await.model.next("child").await;
        assert_eq!(files(&parent), ["a.txt"]);
    });
}

#[test]
fn a_cancel_that_a_crash_overtakes_still_takes_back_the_lost_call_which_is_recorded_once() {
    test(async |mut rig| {
        let mut stuck = Stuck::start_on(&rig, rig.executor_with_id(Some("laptop"))).await;
        let (tree, task) = (stuck.parent.id, stuck.child.task);
        let turn = stuck.parent.say("parent").await;
        rig.model.next("parent").await.call("cancel_subagent", json!({"task_id": task, "rewind": true}));
        stuck.executor.until("tool_cancel", stuck.child.id).await;
        // The intent of another rewind does not stand in for the cancel's.
        let (store, scope) = (&rig.runtime.services.store, RewindScope::Since(MessageId(i64::MAX)));
        let (id, created_at) = (store.ids.rewind(), chrono::Utc::now());
        let other = rewind::Model { id, tree_id: tree, scope, is_redo: false, is_finished: false, created_at };
        store.commit(vec![Write::Rewind(other)]).await.unwrap();

        let record = json!({"recorded": [recorded_change()]});
        let recovered = json!({"recovered": {"changes": [listed_change()], "record": record}}).to_string();
        let mut request = Value::Null;
        for _ in 0..2 {
            rig = rig.crash().await;
            stuck.executor = rig.executor_with_id(Some("laptop"));
            let recover = stuck.executor.until("tool_execute", tree).await;
            stuck.executor.reply(&recover, "tool_result", &recovered).await;
            request = stuck.executor.until("tool_execute", tree).await;
        }
        let store = &rig.runtime.services.store;
        let changes = store.recorded_changes(tree, RewindScope::Since(MessageId(0))).await.unwrap();
        assert_eq!(Vec::from_iter(changes.iter().map(|it| (it.first_task_id, it.turn_id))), [(Some(task), turn)]);
        assert_eq!(store.task(task).await.unwrap().unwrap().row.completed_at, None, "the tree has resumed too early");

        answer_rewound(&stuck.executor, &request).await;
        let outcome = rig.model.next("parent").await.results().remove(0);
        assert_eq!([&outcome["undone"], &outcome["files_changed"]], [&json!(true), &json!([])]);
    });
}

/// A finished child that wrote `a.txt`, whose outcome is undelivered. Returns the record of that change too.
async fn finished_child(rig: &Rig, parent: &Parent) -> (Child, recorded_change::Model) {
    let mut socket = rig.socket(ClientKind::Browser);
    let child = child_that_wrote(rig, parent, "child", "a.txt").await;
    socket.subscribe(child.id).await;
    child.turn.finish("Done.");
    socket.until_phase("COMPLETED", child.id).await;
    let changes = rig.runtime.services.store.recorded_changes(parent.id, RewindScope::Since(MessageId(0))).await;
    (child, changes.unwrap().remove(0))
}

/// The same, stored as if the parent had applied that change from the child's branch.
async fn applied_child(rig: &Rig, parent: &Parent) -> Child {
    let ((child, own), store) = (finished_child(rig, parent).await, &rig.runtime.services.store);
    let applied = recorded_change::Model { id: store.ids.recorded_change(), session_id: parent.id, ..own };
    let branch = Some(Branch { state: BranchState::Applied, ..Branch::default() });
    let work = Write::Work { task: child.task, is_undone: false, branch };
    store.commit(vec![Write::RecordedChange(Box::new(applied)), work]).await.unwrap();
    child
}

async fn give_missing_worktree(rig: &Rig, parent: &Parent, child: &Child) {
    let store = &rig.runtime.services.store;
    let (mut definition, folder) = (store.agent(child.id).await.unwrap(), parent.workspace.join("gone"));
    let worktree = Worktree { checkout: folder.clone(), shared: folder.clone(), folder, ..Worktree::default() };
    definition.restrictions.worktree = Some(Box::new(worktree));
    store.commit(vec![Write::Agent(agent::Model { session_id: child.id, definition })]).await.unwrap();
}

async fn branch(rig: &Rig, child: &Child) -> Branch {
    rig.runtime.services.store.task(child.task).await.unwrap().unwrap().row.branch.expect("a branch")
}

#[test]
fn an_undo_takes_back_the_applying_of_a_task_before_its_own_work() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = applied_child(&rig, &parent).await;
        give_missing_worktree(&rig, &parent, &child).await;
        let state_after = async |direction| {
            rig.client.rewind_task(parent.id, child.task, direction).await.unwrap();
            branch(&rig, &child).await.state
        };
        assert_eq!(state_after(Undo).await, BranchState::Open);
        let outcome = parent.tool("check_subagent", json!({"task_id": child.task})).await;
        assert_eq!([&outcome["undone"], &outcome["files_changed"]], [&json!(true), &json!(["a.txt"])]);
        let states = [state_after(Undo).await, state_after(Redo).await, state_after(Redo).await];
        assert_eq!(states, [BranchState::Open, BranchState::Open, BranchState::Applied]);
    });
}

#[test]
fn a_follow_up_with_a_rewind_leaves_what_the_parent_has_applied() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = applied_child(&rig, &parent).await;
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "no", "rewind": true})).await;
        assert_eq!(branch(&rig, &child).await.state, BranchState::Applied);
    });
}

#[test]
fn an_undo_in_the_worktree_of_an_idle_child_is_committed_there() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let ((child, own), store) = (finished_child(&rig, &parent).await, &rig.runtime.services.store);
        give_missing_worktree(&rig, &parent, &child).await;
        let change = recorded_change::Model { id: store.ids.recorded_change(), is_in_worktree: true, ..own };
        store.commit(vec![Write::RecordedChange(Box::new(change))]).await.unwrap();

        rig.client.rewind_task(parent.id, child.task, Undo).await.unwrap();
        // There is no repository, so the attempt shows by its failure.
        assert!(branch(&rig, &child).await.error.unwrap().contains("may not all be on the branch"));
    });
}
