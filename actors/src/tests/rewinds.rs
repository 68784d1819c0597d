//! When changes are taken back, who is told, and what a crash in between leaves.

use std::fs;

use protocol::changes::Direction::{Redo, Undo};
use protocol::changes::{ChangesReply, NotRewoundReason, Rewound};
use protocol::wire::{ChangesQuery, ClientKind, UndoTurn};
use protocol::{Error, Refusal};
use serde_json::{Value, json};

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

/// Ends the stuck command with a record of one change, and returns the request that then comes to take it back.
async fn stop_with_a_change(stuck: &mut Stuck) -> Value {
    let versions = json!({"before": {"kind": "absent"}, "after": {"kind": "link", "target": "b"}});
    let output =
        json!({"text": "stopped", "isError": true, "record": {"recorded": [{"path": "a", "versions": versions}]}});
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
        assert_eq!(rewind(json!({}), Undo).await.unwrap().rewound, ["childs.txt", "second.txt"]);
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
fn changes_that_have_no_record_are_refused_with_that_reason() {
    test(async |rig| {
        let stuck = Stuck::start(&rig).await;
        let change = json!({"path": "a", "type": "CREATED", "linesAdded": 1, "linesDeleted": 0, "patchContent": ""});
        let result = json!({"type": "tool_result", "requestId": stuck.call["requestId"], "result": "ok", "fileChanges": [change]});
        stuck.executor.send(result).await;
        rig.model.next("child").await.finish("Done.");
        stuck.parent.wait().await;
        let refused = rig.client.rewind_task(stuck.parent.id, stuck.child.task, Undo).await;
        assert!(
            matches!(&refused, Err(Error::Refused(Refusal::NotRecorded, reason)) if reason.contains("kept no contents")),
            "{refused:?}"
        );
    });
}
