//! Hints, and the user's own hand on a child.

use protocol::Refusal;
use protocol::wire::{ClientKind, Initiator, Role};
use serde_json::{Value, json};

use super::rig::{Child, Parent, Stuck, limits, test, test_with};

async fn hint(parent: &Parent, child: &Child, words: &str) -> Result<Value, Refusal> {
    parent.try_tool("subagent_followup", json!({"child_session_id": child.id, "task": words, "interrupt": false})).await
}

async fn initiators(parent: &Parent) -> Vec<(Option<Initiator>, Option<Initiator>)> {
    let executions = parent.client.execution_details(parent.id).await.unwrap();
    executions.iter().map(|each| (each.started_by, each.stopped_by)).collect()
}

#[test]
fn a_hint_stops_nothing_and_is_read_once_before_the_run_may_end_even_after_a_crash() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        let reply = hint(&parent, &child, "THE-HINT").await.unwrap();
        assert_eq!(
            (&reply["task_id"], &reply["hinted"], &reply["corrected"]),
            (&json!(child.task), &json!(true), &json!(false))
        );
        assert!(!child.turn.is_closed());

        child.turn.finish("Too early.");
        assert_eq!(rig.model.next("child").await.text(), "child\nToo early.\nTHE-HINT");
        hint(&parent, &child, "ANOTHER").await.unwrap();
        let rig = rig.crash().await;
        let turn = rig.model.next("child").await;
        assert_eq!(turn.text(), "child\nToo early.\nTHE-HINT\nANOTHER");
        turn.finish("Done.");
        let waited = rig.client.call_tool(parent.id, "wait_subagents", json!({})).await.unwrap();
        assert_eq!(
            (&waited["results"][0]["task_id"], &waited["results"][0]["result"]),
            (&json!(child.task), &json!("Done."))
        );
    });
}

#[test]
fn a_correction_puts_hints_before_itself_and_a_cancel_keeps_them_and_starts_nothing() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        hint(&parent, &child, "FIRST").await.unwrap();
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"})).await;
        let turn = rig.model.next("child").await;
        assert_eq!(turn.text(), "child\nInterrupted by a correction\nFIRST\nturn");

        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(child.id).await;
        turn.say("So far");
        socket.until("content_delta", child.id).await;
        hint(&parent, &child, "SECOND").await.unwrap();
        // The id is that of the execution before the correction.
        let outcome = parent.tool("cancel_subagent", json!({"task_id": child.task})).await;
        assert_eq!([&outcome["result"], &outcome["task"], &outcome["original_task"]], ["So far", "turn", "child"]);
        let last = parent.messages(child.id).await.pop().unwrap();
        assert_eq!((last.content.as_str(), last.metadata.get("queued")), ("SECOND", None));
        assert!(turn.is_closed() && !rig.model.has_request("child"));
        let old = parent.tool("check_subagent", json!({"task_id": child.task})).await;
        assert_eq!(old["superseded_by"], outcome["task_id"]);
    });
}

#[test]
fn a_hint_is_refused_with_a_rewind_to_a_stopping_child_and_past_the_inboxs_limit() {
    test_with(limits(json!({"max_inbox": 1})), async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let both = json!({"child_session_id": stuck.child.id, "task": "x", "interrupt": false, "rewind": true});
        assert_eq!(stuck.parent.try_tool("subagent_followup", both).await, Err(Refusal::InvalidArguments));
        hint(&stuck.parent, &stuck.child, "one").await.unwrap();
        assert_eq!(hint(&stuck.parent, &stuck.child, "two").await, Err(Refusal::LimitReached));
        stuck.correct().await;
        assert_eq!(hint(&stuck.parent, &stuck.child, "three").await, Err(Refusal::CorrectionInProgress));
    });
}

#[test]
fn a_cancel_that_a_correction_overtakes_stops_the_new_run() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        let correction = parent.try_tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"}));
        let (_, outcome) = tokio::join!(correction, parent.tool("cancel_subagent", json!({"task_id": child.task})));
        assert_eq!([&outcome["status"], &outcome["error"]], ["CANCELLED", "The task was cancelled."]);
        assert_eq!(parent.records().await.last().unwrap(), "CANCELLED CANCELLED DELIVERED");
    });
}

#[test]
fn a_held_parent_is_told_what_the_user_did_and_is_not_woken_by_it() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        turn.call("spawn_subagent", json!({"agent_type": "coder", "task": "child"}));
        rig.model.next("child").await;
        let mut socket = rig.socket(ClientKind::Browser);
        let turn = rig.model.next("parent").await;
        socket.subscribe(parent.id).await;
        let child = turn.results()[0]["child_session_id"].clone();
        turn.finish("I will wait.");
        socket.until("message_saved", parent.id).await;

        let new = parent.tool("subagent_followup", json!({"child_session_id": child, "task": "THE-WORDS"})).await;
        rig.model.next("child").await;
        assert!(!rig.model.has_request("parent"));
        parent.tool("cancel_subagent", json!({"task_id": new["task_id"]})).await;
        let text = rig.model.next("parent").await.text();
        let told = format!("its task_id is now {}. Their words: \"THE-WORDS\"", new["task_id"]);
        assert!(text.contains(&told) && text.contains(r#""stopped_by":"user""#) && text.is_ascii(), "{text}");
        let (by_parent, by_user) = (Some(Initiator::Parent), Some(Initiator::User));
        assert_eq!(initiators(&parent).await, [(by_parent, by_user), (by_user, by_user)]);
    });
}

#[test]
fn the_user_leaves_a_cancelled_outcome_to_the_program_that_is_the_parent() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        let user = rig.client.clone().steered_by_user();
        user.call_tool(parent.id, "cancel_subagent", json!({"task_id": child.task})).await.unwrap();
        assert_eq!(parent.tool("wait_subagents", json!({})).await["results"][0]["stopped_by"], "user");
        assert_eq!(initiators(&parent).await, [(Some(Initiator::Program), Some(Initiator::User))]);
        assert_eq!(parent.messages(parent.id).await, []);
    });
}

#[test]
fn a_stopped_parent_is_told_at_its_next_run_which_children_stopped_with_it() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        turn.call("spawn_subagent", json!({"agent_type": "coder", "task": "child THE-TASK"}));
        rig.model.next("parent").await;
        rig.client.cancel(parent.id).await.unwrap();
        assert_eq!(parent.messages(parent.id).await.last().unwrap().role, Role::System);
        parent.say("Go on.").await;
        let text = rig.model.next("parent").await.text();
        assert!(text.split_once("which send no report").unwrap().1.contains("THE-TASK"), "{text}");
    });
}
