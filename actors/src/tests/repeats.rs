//! An agent that makes the same call again and again.

use serde_json::{Value, json};

use super::rig::test;

const TOLD: &str = "The same call of read_file has given the same result";

fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({ "path": path }))
}

#[test]
fn a_model_is_told_after_three_equal_results_and_its_run_fails_after_ten_even_across_a_crash() {
    test(async |mut rig| {
        let parent = rig.session(json!({})).await;
        let mut turn = parent.spawn("child").await.turn;
        for count in 1..10 {
            turn.calls(&[read("missing")]);
            turn = rig.model.next("child").await;
            assert_eq!(turn.text().matches(TOLD).count(), usize::from(count >= 3), "after {count}");
        }
        rig = rig.crash().await;
        rig.model.next("child").await.calls(&[read("missing")]);
        let waited = rig.client.call_tool(parent.id, "wait_subagents", json!({})).await.unwrap();
        let error = "The agent is stuck: the same call of read_file gave the same result 10 times in a row.";
        assert_eq!(
            (&waited["results"][0]["status"], &waited["results"][0]["error"]),
            (&json!("FAILED"), &json!(error))
        );
    });
}

#[test]
fn waits_and_checks_do_not_count_and_another_call_or_a_message_starts_the_count_again() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let (check, wait) = (("check_subagent", json!({})), ("wait_subagents", json!({})));
        turn.calls(&[vec![check.clone(); 3], vec![wait; 3], vec![read("a"), read("a"), read("b"), read("b")]].concat());
        let turn = rig.model.next("parent").await;
        parent.say("Once more").await;
        turn.call("check_subagent", json!({}));
        rig.model.next("parent").await.calls(&[read("b"), check.clone(), read("b"), check]);
        let turn = rig.model.next("parent").await;
        assert!(!turn.text().contains("The same call"));
        turn.calls(&[read("b")]);
        assert!(rig.model.next("parent").await.text().contains(TOLD));
    });
}

#[test]
fn no_run_fails_before_its_model_was_told() {
    test(async |rig| {
        let (_parent, turn) = rig.parent("parent", json!({})).await;
        turn.calls(&vec![read("missing"); 12]);
        assert!(rig.model.next("parent").await.text().contains(TOLD));
    });
}
