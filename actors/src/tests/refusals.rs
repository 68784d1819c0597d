//! Requests that a provider refuses as they are, and that go on without some part.

use entity::Usage;
use entity::message::Replay;
use llm::{Chunk, Entry, FailureKind, RequestPart};
use protocol::wire::ClientKind;
use serde_json::{Value, json};

use super::mock::Turn;
use super::rig::{CONTEXT_WINDOW, Parent, test};

async fn left_out(parent: &Parent) -> Vec<Value> {
    parent.messages(parent.id).await.into_iter().filter_map(|mut each| each.metadata.remove("leftOut")).collect()
}

#[test]
fn refused_reasoning_stays_left_out_after_a_crash_while_later_reasoning_goes_back() {
    let think = |turn: Turn, thought: &str| {
        turn.request_call("read_file", &json!({"path": "missing"}));
        let replay = Some(Replay { provider: "mock".into(), data: json!({ "reasoning_content": thought }) });
        turn.send(Chunk::Done { usage: Usage::default(), replay, finish_reason: None });
    };
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        think(turn, "old");
        rig.model.next("parent").await.fail(FailureKind::Refused(RequestPart::Reasoning), "bad signature");
        think(rig.model.next("parent").await, "new");
        rig.model.next("parent").await;
        assert_eq!(left_out(&parent).await, [json!({"kind": "reasoning"})]);

        let turn = rig.crash().await.model.next("parent").await;
        let thoughts = turn.request.history.iter().filter_map(|entry| match &**entry {
            Entry::Assistant { replay, .. } => replay.as_ref()?.data["reasoning_content"].as_str(),
            _ => None,
        });
        assert_eq!(thoughts.collect::<Vec<_>>(), ["new"]);
    });
}

#[test]
fn a_message_over_the_window_is_sent_as_its_head_and_tail_and_stored_whole() {
    test(async |rig| {
        let log = format!("parent HEAD {} TAIL", "é line\n".repeat(70_000));
        let parent = rig.session(json!({})).await;
        parent.say(&log).await;
        let first = rig.model.next("parent").await;
        assert!(first.text().len() < 2 * CONTEXT_WINDOW && first.text().starts_with("parent HEAD"));
        // Its tokens may be shorter than was guessed.
        first.fail(FailureKind::Overflow, "too long");
        let second = rig.model.next("parent").await;
        assert!(second.text().len() <= first.text().len() / 2 && second.text().ends_with("TAIL"));
        assert_eq!((left_out(&parent).await.len(), &parent.messages(parent.id).await[0].content), (2, &log));
        assert_eq!(rig.crash().await.model.next("parent").await.text(), second.text());
    });
}

#[test]
fn a_request_that_nothing_makes_fit_fails_after_a_few_tries() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        parent.say(&"parent ".repeat(1_000)).await;
        for _ in 0..3 {
            rig.model.next("parent").await.fail(FailureKind::Overflow, "too long");
        }
        assert_eq!(socket.until_phase("FAILED", parent.id).await["error"], "too long");
    });
}

#[test]
fn a_built_in_tool_is_never_left_out() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        turn.fail(FailureKind::Refused(RequestPart::Tool(0)), "bad schema");
        assert_eq!(socket.until_phase("FAILED", parent.id).await["error"], "bad schema");
    });
}
