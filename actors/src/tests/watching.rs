//! Snapshots, pages and subscribers.

use std::future::ready;
use std::time::Duration;

use entity::message::ToolCall;
use futures::StreamExt;
use llm::Chunk;
use protocol::wire::{ClientKind, MessageId, MessageQuery, NewSideTask, SessionQuery};
use serde_json::{Value, json};

use super::rig::{limits, test, test_with};
use crate::Closed;

#[test]
fn a_subscriber_that_stalls_or_leaves_affects_no_other() {
    test_with(limits(json!({"max_backlog_bytes": 8_000})), async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let [mut stalled, mut leaving, mut steady] = [(); 3].map(|()| rig.socket(ClientKind::Browser));
        for socket in [&mut stalled, &mut leaving, &mut steady] {
            socket.subscribe(parent.id).await;
        }
        drop(leaving);
        for round in 0..20 {
            turn.say(&format!("{round:500}"));
            assert_eq!(steady.until("content_delta", parent.id).await["delta"], format!("{round:500}"));
        }
        turn.finish(".");
        steady.until_phase("COMPLETED", parent.id).await;
        assert_eq!(stalled.frames.next().await, Some(Err(Closed::Behind)));
    });
}

#[test]
fn a_burst_of_deltas_goes_out_at_the_end_of_its_beat_or_with_the_next_other_event() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let [mut prompt, mut gathering] = [(); 2].map(|()| rig.socket(ClientKind::Browser));
        prompt.subscribe(parent.id).await;
        gathering.subscribe(parent.id).await;
        let (forward, mut received) = tokio::sync::mpsc::unbounded_channel();
        let frames = gathering.frames.gathering_deltas();
        actix::spawn(frames.for_each(move |frame| ready(_ = forward.send(frame.unwrap()))));
        let mut say = async |words: &[&str]| {
            for word in words {
                turn.say(word);
                prompt.until("content_delta", parent.id).await;
                parent.settle().await;
            }
        };
        let mut deltas = async |count| {
            let mut text = String::new();
            for _ in 0..count {
                let frame: Value = serde_json::from_str(&received.recv().await.unwrap()).unwrap();
                text += frame["data"]["delta"].as_str().unwrap_or("|");
            }
            (text, received.is_empty())
        };

        say(&["a", "b", "c", "d", "e"]).await;
        assert_eq!(deltas(3).await, ("abc".into(), true));
        rig.pass(Duration::from_millis(6)).await;
        assert_eq!(deltas(2).await, ("de".into(), true));

        say(&["f", "g", "h", "i"]).await;
        assert_eq!(deltas(3).await, ("fgh".into(), true));
        turn.request_call("shell", &json!({}));
        assert_eq!(deltas(2).await, ("i|".into(), true));
    });
}

#[test]
fn a_snapshot_holds_what_is_streamed_and_what_waits() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        turn.send(Chunk::Thinking("Hm.".into()));
        turn.say("Let me");
        turn.send(Chunk::Call(ToolCall { id: String::new(), name: "shell".into(), arguments: "{\"comm".into() }));
        let queued = parent.say("wait").await;

        let mut socket = rig.socket(ClientKind::Browser);
        let snapshot = socket.subscribe(parent.id).await;
        assert_eq!(snapshot["partial"], json!({"content": "Let me", "thinking": "Hm."}));
        assert_eq!(snapshot["inbox"][0]["id"], json!(queued));
        assert_eq!(socket.until("tool_call_start", parent.id).await["arguments"], "{\"comm");
        let query = MessageQuery {
            up_to_message_id: snapshot["lastMessageId"].as_i64().map(MessageId),
            ..MessageQuery::default()
        };
        assert_eq!(rig.client.messages(parent.id, query).await.unwrap().messages.len(), 1);

        rig.client.cancel(parent.id).await.unwrap();
        assert_eq!(socket.until("tool_call_result", parent.id).await["summary"], "Interrupted");
    });
}

#[test]
fn streamed_arguments_cost_linear_bytes_and_end_whole() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        turn.send(Chunk::Call(ToolCall { id: "a".into(), name: "read_file".into(), arguments: String::new() }));
        for _ in 0..5_000 {
            turn.send(Chunk::Arguments { index: 0, fragment: "x".into() });
        }
        turn.calls(&[]);
        socket.until("message_saved", parent.id).await;

        let deltas = socket.seen.iter().filter(|frame| frame["type"] == "tool_call_args_delta");
        let lengths: Vec<_> = deltas.map(|frame| frame["data"]["arguments"].as_str().unwrap().len()).collect();
        assert!(lengths.last() == Some(&5_000) && lengths.iter().sum::<usize>() < 15_000, "{lengths:?}");
        assert!(rig.model.next("parent").await.text().contains("JSON"));
    });
}

#[test]
fn pages_go_back_by_user_turns_without_gap_or_repeat() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        for turn in 0..7 {
            parent.say(&format!("parent {turn}")).await;
            rig.model.next("parent").await.finish("answer");
            parent.settle().await;
        }
        let (mut pages, mut before_message_id) = (Vec::new(), None);
        while pages.is_empty() || before_message_id.is_some() {
            let query = MessageQuery { round_limit: Some(3), before_message_id, up_to_message_id: None };
            let page = rig.client.messages(parent.id, query).await.unwrap();
            before_message_id = page.next_before_message_id;
            pages.insert(0, page.messages);
        }
        assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [2, 6, 6]);
        assert_eq!(pages.concat(), parent.messages(parent.id).await);
    });
}

#[test]
fn a_keyword_is_text_in_any_letter_case() {
    test(async |rig| {
        for title in ["Fix LOGIN", "100% done", "Überblick", "a_b"] {
            rig.session(json!({"title": title})).await;
        }
        for (keyword, expected) in [("login", "Fix LOGIN"), ("%", "100% done"), ("Über", "Überblick"), ("_", "a_b")] {
            let found =
                rig.client.sessions(SessionQuery { keyword: Some(keyword.into()), ..SessionQuery::default() }).await;
            assert_eq!(found.unwrap().iter().map(|session| &session.title).collect::<Vec<_>>(), [expected]);
        }
    });
}

#[test]
fn a_side_task_copies_whole_rounds_and_outlives_its_parents_stop() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let _child = parent.spawn("child").await;
        turn.call("wait_subagents", json!({}));
        parent.settle().await;
        let new = NewSideTask { content: "a question".into(), inherit_context: Some(true) };
        let side = rig.client.create_side_task(parent.id, new).await.unwrap();
        let side_turn = rig.model.next("parent").await;
        assert_eq!(side_turn.text(), "parent\na question");

        rig.client.cancel(parent.id).await.unwrap();
        assert!(!side_turn.is_closed());
        rig.client.delete_session(parent.id).await.unwrap();
        assert!(side_turn.is_closed() && rig.client.session(side.id).await.is_err());
    });
}
