//! Long runs in a small context.

use entity::metadata::FinishReason;
use llm::FailureKind;
use protocol::wire::{ClientKind, Role};
use serde_json::json;

use super::mock::Turn;
use super::rig::{CONTEXT_WINDOW, Rig, limits, test, test_with};

/// Plays rounds that read a missing file, and returns the request after them.
async fn work(rig: &Rig, name: &str, mut turn: Turn, rounds: usize) -> Turn {
    for round in 0..rounds {
        turn.say(&format!("round-{round} {:200}", ""));
        turn.call("read_file", json!({ "path": format!("missing-{round}") }));
        turn = rig.model.next(name).await;
    }
    turn
}

#[test]
fn three_hundred_rounds_in_a_small_window_keep_the_task_and_the_correction() {
    test_with(limits(json!({"max_rounds": 400})), async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "THE CORRECTION"})).await;
        let (mut rounds, mut summaries) = (0, 0);
        let last = loop {
            let turn = rig.model.next("child").await;
            let tokens = turn.request.history.iter().map(|entry| entry.bytes()).sum::<usize>() / 4;
            assert!(tokens < CONTEXT_WINDOW, "{tokens} tokens in round {rounds}");
            if turn.tools().is_empty() {
                summaries += 1;
                turn.finish(&format!("SUMMARY-{summaries}"));
            } else if rounds < 300 {
                rounds += 1;
                turn.say(&format!("round-{rounds}. {:400}", ""));
                turn.request_call("read_file", &json!({ "path": format!("missing-{rounds}") }));
                turn.end(tokens as i64);
            } else {
                break turn;
            }
        };
        let text = last.text();
        assert!(text.starts_with("child\nTHE CORRECTION\n") && text.contains("round-300."), "{text}");
        assert!(summaries > 1 && text.matches("SUMMARY-").count() == 1 && !text.contains("round-1."));
        last.finish("done");
        assert_eq!(parent.wait().await, ["done"]);
        assert_eq!(parent.messages(child.id).await.iter().filter(|message| message.role == Role::Tool).count(), 300);
    });
}

#[test]
fn an_overflow_is_compacted_for_once_and_the_summary_outlives_a_crash() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let child = parent.spawn("child").await;
        work(&rig, "parent", turn, 8).await.fail(FailureKind::Overflow, "too long");
        let first = rig.model.next("parent").await;
        first.fail(FailureKind::Overflow, "too long");
        let halved = rig.model.next("parent").await;
        assert!(halved.text().len() < first.text().len());
        halved.finish("SUMMARY");
        let before = rig.model.next("parent").await;
        assert!(before.text().contains(&format!(r#""task_id":{},"child_session_id":{}"#, child.task, child.id)));

        let rig = rig.crash().await;
        let after = rig.model.next("parent").await;
        assert_eq!(after.request.history, before.request.history);
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        work(&rig, "parent", after, 8).await.fail(FailureKind::Overflow, "too long");
        rig.model.next("parent").await.finish("SUMMARY");
        rig.model.next("parent").await.fail(FailureKind::Overflow, "still too long");
        assert_eq!(socket.until_phase("FAILED", parent.id).await["error"], "still too long");
    });
}

#[test]
fn a_compaction_that_is_stopped_or_fails_loses_nothing() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        let turn = work(&rig, "child", child.turn, 8).await;
        turn.request_call("read_file", &json!({"path": "missing"}));
        turn.end(CONTEXT_WINDOW as i64);
        let summary = rig.model.next("child").await;
        summary.say("HALF A SUMMARY");
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"})).await;
        assert!(summary.is_closed());
        assert_eq!(socket.until("compaction_end", child.id).await["success"], false);

        rig.model.next("child").await.fail(FailureKind::Permanent, "refused");
        assert_eq!(socket.until("compaction_end", child.id).await["error"], "refused");
        let text = rig.model.next("child").await.text();
        assert!(text.contains("round-0") && text.ends_with("turn") && !text.contains("SUMMARY"));
    });
}

#[test]
fn a_report_that_the_model_has_not_read_survives_word_for_word() {
    for is_asked_for in [false, true] {
        test(async |rig| {
            let (parent, turn) = rig.parent("parent", json!({})).await;
            let turn = work(&rig, "parent", turn, 8).await;
            let mut socket = rig.socket(ClientKind::Browser);
            socket.subscribe(parent.id).await;
            // Far more than the latest quarter of the history.
            let report = "finding ".repeat(1_000) + "end";
            let child = parent.spawn("child").await;
            child.turn.finish(&report);
            socket.until_phase("COMPLETED", child.id).await;
            parent.settle().await;
            if is_asked_for {
                turn.request_call("wait_subagents", &json!({}));
            }
            turn.request_call("read_file", &json!({"path": "missing"}));
            turn.end(CONTEXT_WINDOW as i64);
            rig.model.next("parent").await.finish("SUMMARY");
            let text = rig.model.next("parent").await.text();
            assert!(text.contains("SUMMARY") && !text.contains("round-0") && text.contains(&report), "{text}");
        });
    }
}

#[test]
fn the_latest_correction_survives_however_many_hints_follow_it() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        let correction = "THE CORRECTION ".repeat(40);
        parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": correction})).await;
        let turn = rig.model.next("child").await;
        for _ in 0..3 {
            parent
                .tool("subagent_followup", json!({"child_session_id": child.id, "task": "also", "interrupt": false}))
                .await;
        }
        work(&rig, "child", turn, 8).await.fail(FailureKind::Overflow, "too long");
        rig.model.next("child").await.finish("SUMMARY");
        let text = rig.model.next("child").await.text();
        assert!(text.contains("SUMMARY") && text.contains(correction.trim()), "{text}");
    });
}

#[test]
fn a_summary_that_is_cut_off_or_empty_replaces_nothing_and_leaves_a_warning() {
    for is_cut in [true, false] {
        test(async |rig| {
            let (parent, turn) = rig.parent("parent", json!({})).await;
            let mut turn = work(&rig, "parent", turn, 8).await;
            for is_first in [true, false] {
                turn.request_call("read_file", &json!({"path": "missing"}));
                turn.end(CONTEXT_WINDOW as i64);
                if is_first {
                    let summary = rig.model.next("parent").await;
                    if is_cut { summary.end_with("HALF", FinishReason::Length) } else { summary.finish(" ") }
                }
                turn = rig.model.next("parent").await;
                assert!(!turn.tools().is_empty() && turn.text().contains("round-0") && !turn.text().contains("HALF"));
            }
            let messages = parent.messages(parent.id).await;
            assert_eq!(messages.iter().filter(|each| each.metadata.contains_key("compactionFailed")).count(), 1);
        });
    }
}

#[test]
fn cost_adds_up_per_execution_and_per_tree() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        for name in ["one", "two"] {
            parent.spawn(name).await.turn.finish("done");
        }
        parent.wait().await;
        // 100 tokens in at 2 a million, and 10 out at 5.
        assert_eq!(rig.client.executions(parent.id).await.unwrap()[0].total_cost, Some(0.000_25));
        let tree = rig.client.session(parent.id).await.unwrap().tree_usage.unwrap();
        assert_eq!((tree.total_tokens, tree.cost), (220, Some(0.000_5)));
    });
}

#[test]
fn a_compaction_that_a_client_asks_for_is_a_run_that_only_sums_up() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        work(&rig, "parent", turn, 30).await.finish("Done.");
        socket.until_phase("COMPLETED", parent.id).await;

        rig.client.compact(parent.id).await.unwrap();
        rig.model.next("parent").await.finish("SUMMARY");
        socket.until_phase("COMPLETED", parent.id).await;
        parent.say("Go on.").await;
        let text = rig.model.next("parent").await.text();
        assert!(text.contains("SUMMARY") && !text.contains("round-0 "), "{text}");
    });
}
