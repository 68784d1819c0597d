//! Runs that fail: models, limits and panics.

use std::time::Duration;

use llm::{Chunk, FailureKind};
use protocol::wire::{ClientKind, Role};
use serde_json::json;

use super::rig::{limits, test, test_with};

const PASSING: FailureKind = FailureKind::Retryable { retry_after: None };

#[test]
fn a_run_that_panics_fails_and_its_child_can_run_again() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        child.turn.panic();
        let outcome = &parent.tool("wait_subagents", json!({})).await["results"][0];
        assert_eq!(outcome["status"], "FAILED");
        assert!(outcome["error"].as_str().unwrap().contains("internal error"));

        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "again"})).await;
        rig.model.next("child").await.finish("fine");
        assert_eq!(parent.wait().await, ["fine"]);
    });
}

#[test]
fn a_passing_failure_is_tried_five_times_with_growing_waits() {
    test(async |rig| {
        let (parent, mut turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        for shortest in [0.5, 1.0, 2.0, 4.0] {
            turn.say("discarded");
            turn.fail(PASSING, "overloaded");
            let delay = socket.until("llm_stream_reset", parent.id).await["delaySeconds"].as_f64().unwrap();
            assert!((shortest..2.0 * shortest).contains(&delay), "{delay}");
            rig.pass(Duration::from_secs_f64(delay + 0.01)).await;
            turn = rig.model.next("parent").await;
            assert_eq!(turn.text(), "parent");
        }
        turn.fail(PASSING, "overloaded");
        assert_eq!(socket.until_phase("FAILED", parent.id).await["error"], "overloaded (after 5 attempts)");
        assert_eq!(
            parent.messages(parent.id).await.iter().map(|each| each.role).collect::<Vec<_>>(),
            [Role::User, Role::System]
        );
    });
}

#[test]
fn keep_alives_do_not_hold_a_call_open_for_ever() {
    test_with(limits(json!({"model_call_secs": 150.0})), async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        for _ in 0..2 {
            assert!(!turn.is_closed());
            rig.pass(Duration::from_secs(100)).await;
            turn.send(Chunk::Alive(8));
            parent.settle().await;
        }
        assert!(socket.until_phase("FAILED", parent.id).await["error"].as_str().unwrap().contains("model_call_secs"));
    });
}

#[test]
fn a_silent_model_is_dropped_and_a_stop_ends_the_wait_for_a_retry() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        rig.pass(Duration::from_secs(301)).await;
        assert!(socket.until("llm_retry", parent.id).await["reason"].as_str().unwrap().contains("model_idle_secs"));
        assert!(turn.is_closed());
        assert!(!rig.client.cancel(parent.id).await.unwrap().running);
    });
}

#[test]
fn a_run_that_passes_a_limit_fails_and_names_it() {
    for (limits, settings, name) in [
        (limits(json!({"max_rounds": 1})), json!({}), "max_rounds"),
        (limits(json!({"max_reply_bytes": 10})), json!({}), "max_reply_bytes"),
        (limits(json!({"max_tool_calls": 1})), json!({}), "max_tool_calls"),
        (limits(json!({})), json!({"tokenBudget": 110}), "tokenBudget"),
    ] {
        test_with(limits, async |rig| {
            let parent = rig.session(settings).await;
            parent
                .spawn("child")
                .await
                .turn
                .calls(&[("read_file", json!({"path": "a"})), ("read_file", json!({"path": "b"}))]);
            let outcome = &parent.tool("wait_subagents", json!({})).await["results"][0];
            assert!(outcome["error"].as_str().unwrap().contains(name), "{outcome}");
        });
    }
}

#[test]
fn a_call_that_waited_for_its_turn_does_not_start_on_a_spent_budget() {
    test_with(limits(json!({"max_model_calls": 1})), async |rig| {
        let parent = rig.session(json!({"tokenBudget": 100})).await;
        let first = parent.spawn("first").await;
        parent.tool("spawn_subagent", json!({"agent_type": "coder", "task": "second"})).await;
        first.turn.finish("done");
        parent.wait().await;
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED", "FAILED DELIVERED"]);
        assert!(!rig.model.has_request("second"));
    });
}

#[test]
fn a_model_that_never_pauses_can_be_cancelled() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        let flood = actix::spawn(async move {
            while !child.turn.is_closed() {
                for _ in 0..1_000 {
                    child.turn.say("x");
                }
                tokio::task::yield_now().await;
            }
        });
        assert_eq!(parent.tool("cancel_subagent", json!({"task_id": child.task})).await["status"], "CANCELLED");
        flood.await.unwrap();
    });
}

#[test]
fn a_held_parent_takes_no_slot_from_its_child() {
    test_with(limits(json!({"max_model_calls": 1})), async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        parent.tool("spawn_subagent", json!({"agent_type": "coder", "task": "child"})).await;
        parent.settle().await;
        assert!(!rig.model.has_request("child"));
        turn.finish("I will wait.");
        rig.model.next("child").await.finish("REPORT");
        assert!(rig.model.next("parent").await.text().contains("REPORT"));
    });
}
