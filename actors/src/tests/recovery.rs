//! Loading a tree again: after a crash, after a failed commit, and after it was unloaded.

use std::time::Duration;

use futures::StreamExt;
use llm::{Api, Model, Models};
use protocol::Error;
use protocol::wire::{ClientKind, NewMessage, Phase};
use sea_orm::ConnectionTrait;
use serde_json::json;
use store::Database;

use super::rig::{Parent, Rig, Stuck, test};
use crate::Closed;

async fn crash(rig: Rig, parent: &mut Parent) -> Rig {
    parent.settle().await;
    let rig = rig.crash().await;
    parent.client = rig.client.clone();
    rig
}

#[test]
fn a_held_parent_is_held_again_and_its_child_resumes_without_its_streamed_text() {
    test(async |rig| {
        let (mut parent, turn) = rig.parent("parent", json!({})).await;
        parent.spawn("child").await.turn.say("lost");
        turn.finish("I will wait.");
        let rig = crash(rig, &mut parent).await;

        let resumed = rig.model.next("child").await;
        assert_eq!(resumed.text(), "child");
        assert!(!rig.model.has_request("parent"));
        resumed.finish("REPORT");
        assert_eq!(rig.model.next("parent").await.text().matches("REPORT").count(), 1);
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED"]);
    });
}

#[test]
fn a_stored_cancel_is_settled_and_its_started_call_is_not_repeated() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        stuck.parent.begin("cancel_subagent", json!({"task_id": stuck.child.task}));
        stuck.executor.until("tool_cancel", stuck.child.id).await;
        let rig = crash(rig, &mut stuck.parent).await;

        assert_eq!(stuck.parent.wait().await, ["old words"]);
        assert!(stuck.parent.messages(stuck.child.id).await[2].content.contains("outcome unknown"));
        assert!(!rig.model.has_request("child"));
    });
}

#[test]
fn a_correction_cut_short_by_a_crash_is_made_again_once() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        stuck.parent.say("parent").await;
        rig.model
            .next("parent")
            .await
            .call("subagent_followup", json!({"child_session_id": stuck.child.id, "task": "turn"}));
        stuck.executor.until("tool_cancel", stuck.child.id).await;
        let rig = crash(rig, &mut stuck.parent).await;

        assert_eq!(rig.model.next("parent").await.results()[0]["corrected"], true);
        assert_eq!(rig.model.next("child").await.text().matches("turn").count(), 1);
        assert_eq!(stuck.parent.records().await, ["CANCELLED CORRECTED SUPPRESSED", "RUNNING PENDING"]);
    });
}

#[test]
fn a_model_call_cut_short_by_five_crashes_fails() {
    test(async |mut rig| {
        let (mut parent, _) = rig.parent("parent", json!({})).await;
        for _ in 0..4 {
            rig = crash(rig, &mut parent).await;
            rig.model.next("parent").await;
        }
        rig = crash(rig, &mut parent).await;
        parent.settle().await;
        assert_eq!(rig.client.session(parent.id).await.unwrap().phase, Phase::Failed);
        assert!(!rig.model.has_request("parent"));
    });
}

#[test]
fn a_run_whose_model_is_no_longer_configured_goes_on_with_the_default() {
    test(async |mut rig| {
        let (mut parent, _) = rig.parent("parent", json!({})).await;
        rig.config.models = Models::new(Model::new("newer", Api::Chat, ""), Vec::new());
        let rig = crash(rig, &mut parent).await;
        assert_eq!(rig.model.next("parent").await.request.model, "newer");
        assert_eq!(rig.client.session(parent.id).await.unwrap().model_name, "newer");
    });
}

#[test]
fn a_spent_budget_stays_spent() {
    test(async |rig| {
        let mut parent = rig.session(json!({"tokenBudget": 100})).await;
        parent.spawn("child").await.turn.finish("done");
        parent.wait().await;
        let _rig = crash(rig, &mut parent).await;
        parent.say("parent").await;
        assert!(parent.messages(parent.id).await[1].content.contains("budget is spent"));
    });
}

#[test]
fn an_unloaded_tree_keeps_its_watchers_its_outcomes_and_what_it_has_read() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        std::fs::write(parent.workspace.join("a.txt"), "old").unwrap();
        turn.call("read_file", json!({"path": "a.txt"}));
        rig.model.next("parent").await.finish("Read.");
        socket.until_phase("COMPLETED", parent.id).await;
        parent.spawn("child").await.turn.finish("REPORT");
        parent.settle().await;
        rig.pass(Duration::from_secs(10)).await;

        std::fs::write(parent.workspace.join("a.txt"), "someone else's").unwrap();
        parent.say("now write").await;
        let turn = rig.model.next("parent").await;
        assert_eq!(turn.text().matches("REPORT").count(), 1);
        turn.call("write_file", json!({"path": "a.txt", "content": "mine"}));
        assert_eq!(socket.until("tool_call_result", parent.id).await["status"], "error");
    });
}

#[test]
fn a_bad_write_fails_only_its_own_tree_which_is_loaded_again() {
    test(async |rig| {
        let ((unlucky, turn), (other, _)) =
            (rig.parent("unlucky", json!({})).await, rig.parent("other", json!({})).await);
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(unlucky.id).await;
        let trap = "CREATE UNIQUE INDEX trap ON message (content)";
        let database = Database::open(&rig.config.data_dir, rig.config.database_url.as_deref()).await.unwrap();
        database.writer.execute_unprepared(trap).await.unwrap();

        let repeated = rig.client.send(unlucky.id, NewMessage { content: "other".into(), event_id: None });
        let (refused, _) = tokio::join!(repeated, other.say("fine"));
        assert!(matches!(refused, Err(Error::Unavailable(_))));
        assert_eq!(
            socket.frames.by_ref().filter_map(async |frame| frame.err()).collect::<Vec<_>>().await,
            [Closed::Resync]
        );
        assert_eq!((rig.runtime.health(), other.messages(other.id).await.len()), (Ok(()), 2));

        assert_eq!(unlucky.messages(unlucky.id).await.len(), 1);
        assert!(turn.is_closed());
        rig.pass(Duration::from_secs(1)).await;
        assert_eq!(rig.model.next("unlucky").await.text(), "unlucky");
    });
}

#[test]
fn no_model_is_asked_about_a_message_that_was_not_stored() {
    test(async |rig| {
        let (_first, second) = (rig.parent("same", json!({})).await, rig.session(json!({})).await);
        let database = Database::open(&rig.config.data_dir, rig.config.database_url.as_deref()).await.unwrap();
        database.writer.execute_unprepared("CREATE UNIQUE INDEX trap ON message (content)").await.unwrap();

        let refused = rig.client.send(second.id, NewMessage { content: "same".into(), event_id: None }).await;
        assert!(matches!(refused, Err(Error::Unavailable(_))));
        assert!(!rig.model.has_request("same"));
    });
}

#[test]
fn a_deleted_sessions_ids_are_not_given_out_again() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        rig.client.delete_session(parent.id).await.unwrap();
        assert!(child.turn.is_closed());
        let rig = rig.crash().await;
        assert!(matches!(rig.client.session(child.id).await, Err(Error::NotFound(_))));
        assert!(rig.session(json!({})).await.id > child.id);
    });
}
