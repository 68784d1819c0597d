//! Runs whose model calls have to wait.

use std::time::Duration;

use entity::Usage;
use llm::{Busy, Chunk, FailureKind};
use protocol::wire::ClientKind;
use serde_json::json;

use super::rig::{limits, test, test_with};

const MINUTE: Duration = Duration::from_secs(60);
const BUSY: FailureKind = FailureKind::Busy { cause: Busy::RateLimited, retry_after: Some(MINUTE) };

#[test]
fn a_wait_shows_in_the_activity_and_to_early_and_late_watchers_of_the_child_and_its_parent() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let [mut early, mut late] = [(); 2].map(|()| rig.socket(ClientKind::Browser));
        early.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        child.turn.fail(BUSY, "slow down");
        let wait = early.until("llm_wait", child.id).await["wait"].take();
        assert_eq!((&wait["reason"], &wait["detail"]), (&json!("provider_busy"), &json!("slow down")));
        assert!(wait["until"].as_str() > wait["since"].as_str());

        late.subscribe(parent.id).await;
        assert_eq!(late.until("subagent_llm_wait", parent.id).await, json!({"childSessionId": child.id, "wait": wait}));
        assert_eq!(late.subscribe(child.id).await["wait"], wait);
        let activity =
            async || parent.tool("check_subagent", json!({"task_id": child.task})).await["activity"].to_string();
        assert!(activity().await.contains("provider is busy (slow down)"));

        rig.pass(MINUTE + Duration::from_secs(1)).await;
        assert_eq!(late.until("subagent_llm_wait", parent.id).await["wait"], json!(null));
        assert!(activity().await.starts_with("\"model call"));
    });
}

#[test]
fn everyone_waits_out_a_pause_and_a_correction_then_goes_first() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let (refused, corrected) = (parent.spawn("refused").await, parent.spawn("corrected").await);
        refused.turn.fail(BUSY, "slow down");
        socket.until("llm_wait", refused.id).await;
        parent.tool("subagent_followup", json!({"child_session_id": corrected.id, "task": "turn"})).await;
        socket.until("llm_wait", corrected.id).await;

        rig.pass(MINUTE + Duration::from_secs(1)).await;
        let probe = rig.model.next("corrected").await;
        assert!(!rig.model.has_request("refused"));
        probe.finish("one");
        socket.until_phase("COMPLETED", corrected.id).await;
        rig.pass(Duration::from_secs(1)).await;
        rig.model.next("refused").await.finish("two");
        assert_eq!(parent.wait().await, ["one", "two"]);
    });
}

#[test]
fn a_correction_of_the_only_waiting_call_ends_the_wait() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        child.turn.fail(BUSY, "slow down");
        socket.until("llm_wait", child.id).await;
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"})).await;
        assert_eq!(socket.until("llm_wait", child.id).await["wait"], json!(null));
        assert!(rig.model.next("child").await.text().ends_with("turn"));
    });
}

#[test]
fn an_endpoint_that_has_answered_is_waited_for_until_patience_ends_and_any_other_gets_five_attempts() {
    for (has_answered, attempts, words) in [(true, 10, "model_patience_secs"), (false, 5, "after 5 attempts")] {
        test_with(limits(json!({"model_patience_secs": 105})), async |rig| {
            let (parent, turn) = rig.parent("parent", json!({})).await;
            let mut socket = rig.socket(ClientKind::Browser);
            socket.subscribe(parent.id).await;
            if has_answered {
                parent.spawn("child").await.turn.finish("done");
                parent.wait().await;
            }
            turn.fail(FailureKind::Unreached, "no route");
            for attempt in 1..=attempts {
                if attempt < attempts || has_answered {
                    while socket.until("llm_wait", parent.id).await["wait"].is_null() {}
                    rig.pass(Duration::from_secs(11)).await;
                }
                if attempt < attempts {
                    rig.model.next("parent").await.fail(FailureKind::Unreached, "no route");
                }
            }
            let error = socket.until_phase("FAILED", parent.id).await["error"].to_string();
            assert!(error.contains("no route") && error.contains(words), "{error}");
        });
    }
}

#[test]
fn a_wait_for_a_slot_shows_too() {
    test_with(limits(json!({"max_model_calls": 1})), async |rig| {
        let (parent, _turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let task =
            parent.tool("spawn_subagent", json!({"agent_type": "coder", "task": "child"})).await["task_id"].take();
        assert_eq!(socket.until("subagent_llm_wait", parent.id).await["wait"]["reason"], "slot");
        assert!(parent.tool("check_subagent", json!({"task_id": task})).await["activity"].to_string().contains("slot"));
    });
}

#[test]
fn the_tokens_of_a_failed_attempt_count_towards_the_usage_and_the_budget() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({"tokenBudget": 100})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        turn.send(Chunk::Usage(Usage { prompt_tokens: 120, ..Usage::default() }));
        turn.fail(FailureKind::Retryable { retry_after: Some(Duration::ZERO) }, "dropped");
        socket.until("llm_wait", parent.id).await;
        rig.pass(Duration::from_secs(1)).await;
        assert!(socket.until_phase("FAILED", parent.id).await["error"].to_string().contains("tokenBudget"));
        assert_eq!(rig.client.session(parent.id).await.unwrap().usage.total_tokens, 120);
    });
}
