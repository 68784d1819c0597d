//! How outcomes and the user's words reach a parent.

use std::time::Duration;

use llm::FailureKind;
use protocol::Refusal;
use protocol::wire::{ClientKind, Phase, Role};
use serde_json::json;

use super::rig::{GRACE, Stuck, test};

#[test]
fn a_parent_that_answers_early_is_held_until_all_its_children_finish() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let (one, two) = (parent.spawn("one").await, parent.spawn("two").await);
        turn.finish("I will wait.");
        one.turn.finish("FIRST");
        parent.settle().await;
        assert!(!rig.model.has_request("parent"));
        assert_eq!(rig.client.session(parent.id).await.unwrap().phase, Phase::Running);

        two.turn.finish("SECOND");
        let text = rig.model.next("parent").await.text();
        assert_eq!((text.matches("FIRST").count(), text.matches("SECOND").count()), (1, 1));
        let notice = parent.messages(parent.id).await.pop().unwrap();
        assert_eq!((notice.role, &notice.metadata["subagentOutcomes"][1]["taskId"]), (Role::System, &json!(two.task)));
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED"; 2]);
    });
}

#[test]
fn a_message_to_a_busy_parent_follows_the_reply_in_flight_and_its_results() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let _child = parent.spawn("child").await;
        parent.say("look elsewhere").await;
        assert_eq!(parent.messages(parent.id).await[1].metadata["queued"], true);

        turn.call("wait_subagents", json!({}));
        assert_eq!(rig.model.next("parent").await.results()[0]["interrupted_by_user"], true);
        let roles: Vec<_> = parent.messages(parent.id).await.iter().map(|message| message.role).collect();
        assert_eq!(roles, [Role::User, Role::Assistant, Role::Tool, Role::System, Role::User]);
    });
}

#[test]
fn a_wait_for_any_ends_at_the_first_outcome_and_a_timeout_at_none() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let (one, two) = (parent.spawn("one").await, parent.spawn("two").await);
        turn.call("wait_subagents", json!({"until": "any"}));
        one.turn.finish("first");
        let turn = rig.model.next("parent").await;
        let waited = turn.results().remove(0);
        assert_eq!((&waited["completed"], &waited["all_completed"]), (&json!(1), &json!(false)));
        assert_eq!(waited["background_subagents"][0]["task_id"], json!(two.task));

        turn.call("wait_subagents", json!({"timeout_seconds": 5}));
        parent.settle().await;
        rig.pass(Duration::from_secs(6)).await;
        let waited = rig.model.next("parent").await.results().remove(0);
        assert_eq!((&waited["timed_out"], &waited["results"]), (&json!(true), &json!([])));
    });
}

#[test]
fn a_program_only_reads_outcomes_while_the_parent_has_a_run() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        parent.spawn("child").await.turn.finish("REPORT");
        assert_eq!(parent.wait().await, ["REPORT"]);
        assert_eq!(parent.records().await, ["COMPLETED PENDING"]);
        turn.finish("Anything?");
        assert_eq!(rig.model.next("parent").await.text().matches("REPORT").count(), 1);
    });
}

#[test]
fn a_wait_whose_client_has_gone_claims_nothing() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        let wait = parent.begin("wait_subagents", json!({}));
        parent.settle().await;
        parent.settle().await;
        wait.abort();
        assert!(wait.await.unwrap_err().is_cancelled());
        child.turn.finish("kept");
        assert_eq!(parent.wait().await, ["kept"]);
    });
}

#[test]
fn the_repeat_of_an_abandoned_wait_does_not_queue_behind_it() {
    test(async |rig| {
        let mut parent = rig.session(json!({})).await;
        let (plain, _child) = (parent.clone(), parent.spawn("child").await);
        parent.client = parent.client.once(Some("key".into()));
        let abandoned = parent.begin("wait_subagents", json!({}));
        plain.settle().await;
        plain.settle().await;
        abandoned.abort();
        assert!(abandoned.await.unwrap_err().is_cancelled());
        assert_eq!(parent.try_tool("wait_subagents", json!({"until": "never"})).await, Err(Refusal::InvalidArguments));
    });
}

#[test]
fn a_parent_that_fails_leaves_its_children_running_for_its_next_run() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let child = parent.spawn("child").await;
        turn.fail(FailureKind::Permanent, "no credit");
        parent.settle().await;
        child.turn.finish("REPORT");
        parent.settle().await;
        assert!(!rig.model.has_request("parent"));
        assert_eq!(parent.records().await, ["COMPLETED PENDING"]);

        parent.say("try again").await;
        assert_eq!(rig.model.next("parent").await.text().matches("REPORT").count(), 1);
    });
}

#[test]
fn long_results_share_one_delivery_and_stay_whole_in_storage() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        for (name, chars) in [("a", 4_000), ("b", 20_000), ("c", 20_000), ("d", 20_000), ("e", 20_000)] {
            parent.spawn(name).await.turn.finish(&"é".repeat(chars));
        }
        let results = parent.tool("wait_subagents", json!({})).await["results"].as_array().unwrap().clone();
        let chars = |outcome: &serde_json::Value| outcome["result"].as_str().unwrap().chars().count();
        let share = chars(&results[1]);
        assert!((14_000..15_000).contains(&share));
        assert_eq!(results.iter().map(chars).collect::<Vec<_>>(), [4_000, share, share, share, share]);
        assert_eq!((&results[0]["truncated"], &results[1]["next_offset"]), (&json!(null), &json!(share)));

        let read = |offset| parent.tool("check_subagent", json!({"task_id": results[1]["task_id"], "offset": offset}));
        assert_eq!([chars(&read(0).await), chars(&read(15_000).await), chars(&read(99_000).await)], [16_000, 5_000, 0]);
    });
}

#[test]
fn a_stop_keeps_the_inbox_and_starts_no_run_for_it() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let child = parent.spawn("child").await;
        turn.say("So far");
        child.turn.say("suppressed");
        parent.say("by the way").await;
        assert_eq!(rig.client.cancel(parent.id).await.unwrap().phase, Phase::Cancelled);
        assert!(turn.is_closed() && child.turn.is_closed() && !rig.model.has_request("parent"));
        assert_eq!(parent.records().await, ["CANCELLED PARENT_STOPPED SUPPRESSED"]);
        let said = parent.messages(parent.id).await.into_iter().filter(|message| message.role != Role::System);
        assert_eq!(said.map(|message| message.content).collect::<Vec<_>>(), ["parent", "So far", "by the way"]);
        assert_eq!(parent.tool("check_subagent", json!({"task_id": child.task})).await["result"], "");
    });
}

#[test]
fn a_stop_waits_for_a_child_no_longer_than_the_grace_period() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(stuck.child.id).await;
        stuck.parent.say("parent").await;
        let (stopped, ()) = tokio::join!(rig.client.cancel(stuck.parent.id), async {
            stuck.executor.until("tool_cancel", stuck.child.id).await;
            rig.pass(GRACE * 2).await;
        });
        assert_eq!(stopped.unwrap().phase, Phase::Cancelled);
        assert_eq!(stuck.parent.records().await, ["RUNNING PENDING"]);
        stuck.let_stop().await;
        assert_eq!(socket.until_phase("CANCELLED", stuck.child.id).await["endReason"], "PARENT_STOPPED");
    });
}
