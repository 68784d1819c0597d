//! The WebSocket: snapshots, framing, and clients that send or read badly.

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::rig::{Rig, Socket, pluck};

/// One text message in frames of at most `size` bytes.
fn fragments(text: &str, size: usize) -> Vec<Message> {
    let last = text.len().div_ceil(size) - 1;
    let frame = |(place, piece): (usize, &[u8])| {
        let kind = if place == 0 { Data::Text } else { Data::Continue };
        Message::Frame(Frame::message(piece.to_vec(), OpCode::Data(kind), place == last))
    };
    text.as_bytes().chunks(size).enumerate().map(frame).collect()
}

#[tokio::test]
async fn a_late_watcher_gets_the_whole_transcript_with_no_gap_or_repeat() {
    let rig = Rig::serving().await;
    let mut child = rig.spawn(rig.session().await, "researcher", "child").await;
    let (mut early, mut late) = (rig.watch(child.id).await, rig.socket().await);
    child.turn.say("Before, ").await;
    early.expect_text(child.id, "Before, ").await;
    let snapshot = late.subscribe(child.id).await;
    child.turn.finish("after.").await;
    late.expect("session_status", child.id, json!({"phase": "COMPLETED"})).await;

    let stored = rig.get(&format!("/sessions/{}/messages?upToMessageId={}", child.id, snapshot["lastMessageId"])).await;
    assert_eq!(pluck(&stored["messages"], "content"), json!(["[[child]] first task"]));
    assert_eq!((&snapshot["partial"]["content"], &*late.streamed(child.id)), (&json!("Before, "), "after."));
}

#[tokio::test]
async fn a_message_in_fragments_is_joined_even_inside_a_character() {
    let rig = Rig::serving().await;
    let (session, mut socket) = (rig.session().await, rig.socket().await);
    let content = format!("[[parent]] {}", "纠偏".repeat(50_000));
    let frame = json!({"type": "send_message", "sessionId": session, "data": {"content": content}});
    for fragment in fragments(&frame.to_string(), 100_000) {
        socket.send_raw(fragment).await;
        socket.send_raw(Message::Ping("between".into())).await;
    }
    assert!(rig.model.next("parent").await.text().ends_with(&content));
}

#[tokio::test]
async fn a_long_event_arrives_whole_and_in_its_place() {
    let rig = Rig::serving().await;
    let mut child = rig.spawn(rig.session().await, "researcher", "child").await;
    let (mut socket, long) = (rig.watch(child.id).await, "纠偏".repeat(150_000));
    child.turn.say(&long).await;
    child.turn.finish("!").await;
    let saved = socket.expect("message_saved", child.id, json!({})).await;
    assert!(socket.streamed(child.id) == long + "!" && saved["message"]["content"] == socket.streamed(child.id));
}

#[tokio::test]
async fn a_bad_frame_gets_an_error_and_the_connection_stays_open() {
    let rig = Rig::serving_with(&[("max_frame_bytes", "1000")]).await;
    assert_eq!(Socket::open(&rig, "client=toaster").await.err(), Some(400));
    let (mut socket, long) = (rig.socket().await, " ".repeat(200_000));
    for (frames, session, says) in [
        (vec![Message::text("{")], None, ""),
        (vec![Message::text(r#"{"type": "dance", "sessionId": 7}"#)], Some(7), "dance"),
        (vec![Message::binary(r#"{"type": "ping"}"#)], None, "text"),
        (vec![Message::text(&long)], None, "MAX_FRAME_BYTES"),
        (fragments(&long, 900), None, "MAX_FRAME_BYTES"),
    ] {
        for frame in frames {
            socket.send_raw(frame).await;
        }
        let error = socket.expect("error", session, json!({})).await;
        assert!(error["message"].as_str().unwrap().contains(says), "{error}");
        socket.send(json!({"type": "ping"})).await;
        socket.expect("pong", None, json!({})).await;
    }
}

#[tokio::test]
async fn a_burst_of_frames_is_carried_out_in_order_even_if_the_client_then_closes() {
    let rig = Rig::serving().await;
    let session = rig.session().await;
    let (mut sender, mut watcher) = (rig.socket().await, rig.watch(session).await);
    for number in 0..40 {
        let data = json!({"content": "x".repeat(8000), "eventId": number.to_string()});
        sender.send(json!({"type": "send_message", "sessionId": session, "data": data})).await;
    }
    sender.send_raw(Message::Close(None)).await;
    sender.closed().await;
    for number in 0..40 {
        assert_eq!(watcher.expect("user_message_saved", session, json!({})).await["tempEventId"], number.to_string());
    }
}

#[tokio::test]
async fn a_stalled_watcher_is_dropped_and_holds_nobody_up() {
    let rig = Rig::serving_with(&[("max_backlog_bytes", "1000000")]).await;
    let mut child = rig.spawn(rig.session().await, "researcher", "child").await;
    let (mut stalled, mut reading) = (rig.watch(child.id).await, rig.watch(child.id).await);
    // 12 MB in all, since the kernel's buffers take the first few.
    let (chunk, chunks) = ("x".repeat(250_000), 48);
    for _ in 0..chunks {
        child.turn.say(&chunk).await;
        reading.expect("content_delta", child.id, json!({})).await;
    }
    assert_eq!(stalled.closed().await, Some(1013));
    assert!(stalled.streamed(child.id).len() < chunk.len() * chunks);
    child.turn.say("!").await;
    reading.expect("content_delta", child.id, json!({"delta": "!"})).await;
}
