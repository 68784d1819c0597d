//! Every row of the correction table.

use protocol::Refusal;
use protocol::wire::{ClientKind, Role};
use serde_json::json;

use super::rig::{GRACE, Stuck, test};

#[test]
fn a_correction_suppresses_the_old_run_and_delivers_only_the_new_one() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        child.turn.call("write_file", json!({"path": "old.txt", "content": "x"}));
        let wrong = rig.model.next("child").await;
        wrong.say("wrong way");
        let corrected = parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"})).await;
        assert_eq!(corrected["corrected"], true);
        assert!(wrong.is_closed());

        rig.model.next("child").await.finish("right way");
        let results = &parent.tool("wait_subagents", json!({})).await["results"];
        assert_eq!((&results[0]["result"], &results[0]["files_changed"]), (&json!("right way"), &json!(["old.txt"])));
        assert!(results[1].is_null());
        assert_eq!(parent.records().await, ["CANCELLED CORRECTED SUPPRESSED", "COMPLETED DELIVERED"]);

        let messages = parent.messages(child.id).await;
        let tail: Vec<_> = messages[3..].iter().map(|message| (message.role, message.content.as_str())).collect();
        let notice = "Interrupted by a correction (因纠偏中断)";
        let expected = [
            (Role::Assistant, "wrong way"),
            (Role::System, notice),
            (Role::User, "turn"),
            (Role::Assistant, "right way"),
        ];
        assert_eq!(tail, expected);
        let executions = rig.client.executions(parent.id).await.unwrap();
        assert_eq!(executions[0].result.as_deref(), Some(notice));
        assert_eq!(executions[1].execution_start_message_id, Some(messages[5].id));
    });
}

#[test]
fn the_new_run_starts_only_once_the_old_runs_tool_has_ended() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let correction = stuck.correct().await;
        stuck.parent.settle().await;
        assert!(!rig.model.has_request("child"));

        stuck.let_stop().await;
        assert_eq!(correction.await.unwrap().unwrap()["corrected"], true);
        assert!(rig.model.next("child").await.results()[0].to_string().contains("Interrupted"));
    });
}

#[test]
fn a_correction_that_outlasts_the_grace_period_creates_nothing() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let correction = stuck.correct().await;
        rig.pass(GRACE - std::time::Duration::from_secs(1)).await;
        stuck.parent.settle().await;
        assert!(!correction.is_finished());
        rig.pass(std::time::Duration::from_secs(2)).await;
        assert_eq!(correction.await.unwrap(), Err(Refusal::CorrectionTimeout));
        assert_eq!(stuck.parent.records().await, ["RUNNING PENDING"]);

        stuck.let_stop().await;
        assert_eq!(stuck.parent.wait().await, ["old words"]);
        assert_eq!(stuck.parent.records().await, ["CANCELLED CANCELLED DELIVERED"]);
        assert!(stuck.parent.messages(stuck.child.id).await.iter().all(|message| message.content != "turn"));
        assert!(!rig.model.has_request("child"));
    });
}

#[test]
fn a_second_correction_is_refused_while_the_first_waits() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let first = stuck.correct().await;
        let second = json!({"child_session_id": stuck.child.id, "task": "again"});
        assert_eq!(stuck.parent.try_tool("subagent_followup", second).await, Err(Refusal::CorrectionInProgress));
        stuck.let_stop().await;
        assert_eq!(first.await.unwrap().unwrap()["corrected"], true);
        assert!(rig.model.next("child").await.text().ends_with("turn"));
    });
}

#[test]
fn a_cancel_wins_over_a_waiting_correction() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let correction = stuck.correct().await;
        let cancel = stuck.parent.begin("cancel_subagent", json!({"task_id": stuck.child.task}));
        assert_eq!(correction.await.unwrap(), Err(Refusal::Cancelled));
        stuck.let_stop().await;
        assert_eq!(cancel.await.unwrap().unwrap()["status"], "CANCELLED");
        assert_eq!(stuck.parent.records().await, ["CANCELLED CANCELLED DELIVERED"]);
    });
}

#[test]
fn a_parents_stop_wins_over_a_waiting_correction() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let correction = stuck.correct().await;
        let (stopped, ()) = tokio::join!(rig.client.cancel(stuck.parent.id), async {
            assert_eq!(correction.await.unwrap(), Err(Refusal::Cancelled));
            stuck.let_stop().await;
        });
        stopped.unwrap();
        assert_eq!(stuck.parent.records().await, ["CANCELLED PARENT_STOPPED SUPPRESSED"]);
    });
}

#[test]
fn a_cancel_that_outlasts_the_grace_period_says_so_and_stands() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let cancel = stuck.parent.begin("cancel_subagent", json!({"task_id": stuck.child.task}));
        stuck.executor.until("tool_cancel", stuck.child.id).await;
        rig.pass(GRACE * 2).await;
        assert_eq!(cancel.await.unwrap(), Err(Refusal::StopTimeout));
        stuck.let_stop().await;
        assert_eq!(stuck.parent.wait().await, ["old words"]);
    });
}

#[test]
fn a_run_that_finishes_as_it_is_corrected_keeps_its_status_and_is_delivered() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let child = parent.spawn("child").await;
        // Both replies are cued before either is read, so the child's answer and the correction cross.
        turn.call("subagent_followup", json!({"child_session_id": child.id, "task": "turn"}));
        child.turn.finish("just in time");

        let turn = rig.model.next("parent").await;
        assert_eq!(turn.results()[0]["corrected"], false);
        assert_eq!(turn.text().matches("just in time").count(), 1);
        assert_eq!(rig.model.next("child").await.text(), "child\njust in time\nturn");
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED", "RUNNING PENDING"]);
    });
}

#[test]
fn watchers_see_a_correction_as_two_runs_and_the_tree_never_at_rest() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"})).await;
        let old = socket.until_phase("CANCELLED", child.id).await;
        let new = socket.until("session_status", child.id).await;
        assert_eq!((&old["endReason"], &new["phase"]), (&json!("CORRECTED"), &json!("RUNNING")));
        assert_ne!(old["executionId"], new["executionId"]);

        rig.model.next("child").await.finish("done");
        socket.until_phase("COMPLETED", child.id).await;
        assert_eq!(socket.seen.iter().filter(|frame| frame["type"] == "session_tree_status").count(), 1);
        assert_eq!(socket.until("session_tree_status", parent.id).await["treeRunning"], false);
    });
}
