//! Whole replies that are no answer.

use entity::metadata::FinishReason::{ContentFilter, Length, Refusal};
use serde_json::{Value, json};

use super::rig::{Parent, test};

async fn outcome(parent: &Parent) -> Value {
    parent.tool("wait_subagents", json!({})).await["results"][0].take()
}

#[test]
fn a_reply_cut_at_the_token_limit_is_continued_three_times_across_a_crash_and_its_pieces_are_joined() {
    for is_cut_again in [false, true] {
        test(async |rig| {
            let mut parent = rig.session(json!({})).await;
            let child = parent.spawn("child").await;
            child.turn.end_with("one ", Length);
            rig.model.next("child").await.end_with("two ", Length);
            rig.model.next("child").await;
            let rig = rig.crash().await;
            parent.client = rig.client.clone();
            let turn = rig.model.next("child").await;
            assert_eq!(turn.text().matches("Go on from exactly").count(), 2);
            turn.end_with("three ", Length);
            let last = rig.model.next("child").await;
            if is_cut_again {
                last.end_with("four", Length)
            } else {
                last.finish("four")
            }

            let outcome = outcome(&parent).await;
            assert_eq!(
                (&outcome["result"], &outcome["success"]),
                (&json!("one two three four"), &json!(!is_cut_again))
            );
            assert_eq!(outcome["error"].as_str().is_some_and(|error| error.contains("max_tokens")), is_cut_again);
            assert_eq!(parent.messages(child.id).await[1].metadata["finishReason"], "length");
        });
    }
}

#[test]
fn whole_calls_of_a_cut_reply_run_and_begin_a_new_answer() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        parent.spawn("child").await.turn.end_with("Let me ", Length);
        let turn = rig.model.next("child").await;
        turn.request_call("read_file", &json!({"path": "missing"}));
        turn.end_with("look.", Length);
        let turn = rig.model.next("child").await;
        assert_eq!(turn.results().len(), 1);
        turn.finish("Not there.");
        assert_eq!(parent.wait().await, ["Not there."]);
    });
}

#[test]
fn a_refused_or_filtered_reply_fails_its_run_without_its_calls_and_the_child_can_go_on() {
    for (reason, stored, words) in [(ContentFilter, "content_filter", "filter"), (Refusal, "refusal", "refused")] {
        test(async |rig| {
            let parent = rig.session(json!({})).await;
            let child = parent.spawn("child").await;
            child.turn.request_call("write_file", &json!({"path": "a", "content": "a"}));
            child.turn.end_with("I will", reason);
            assert!(outcome(&parent).await["error"].as_str().unwrap().contains(words));
            assert!(!parent.workspace.join("a").exists());
            assert_eq!(parent.messages(child.id).await[1].metadata["finishReason"], stored);

            parent.tool("subagent_followup", json!({"child_session_id": child.id, "task": "again"})).await;
            let turn = rig.model.next("child").await;
            assert_eq!(turn.text(), "child\nI will\nagain");
        });
    }
}

#[test]
fn an_empty_reply_is_asked_for_once_more() {
    for (second, status) in [("The answer.", "COMPLETED"), ("\n", "FAILED")] {
        test(async |rig| {
            let parent = rig.session(json!({})).await;
            let child = parent.spawn("child").await;
            child.turn.send(llm::Chunk::Thinking("Hm.".into()));
            child.turn.finish("");
            rig.model.next("child").await.finish(second);
            assert_eq!(outcome(&parent).await["status"], status);
            assert_eq!(parent.messages(child.id).await[1].metadata["finishReason"], "empty");
        });
    }
}
