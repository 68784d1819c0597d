//! The tree and its log, after a few frames.

use serde_json::{Value, json};

use super::*;

pub const START: &str = "2030-01-01T00:00:00Z";

/// A frame's session, type and data. The parent is session 1.
pub type Frame = (i64, &'static str, Value);

pub fn execution(id: i64, child: i64, task: &str, status: &str, end_reason: Option<&str>) -> Frame {
    let ended = status != "RUNNING";
    let execution = json!({
        "id": id, "userId": 1, "parentSessionId": 1, "childSessionId": child, "agentType": "coder",
        "invocationType": "BACKGROUND", "taskDescription": task, "status": status, "endReason": end_reason,
        "deliveryStatus": "PENDING", "startedAt": START, "completedAt": ended.then_some("2030-01-01T00:00:03Z"),
        "totalRounds": 0, "totalToolCalls": 0, "totalPromptTokens": if ended { 600 } else { 0 },
        "totalCompletionTokens": 0, "totalCachedTokens": 0,
    });
    (1, "subagent_execution_updated", json!({ "execution": execution }))
}

pub fn delta(session: i64, text: &str) -> Frame {
    (session, "content_delta", json!({ "delta": text }))
}

pub fn reply(session: i64, content: &str, summaries: &[&str]) -> Frame {
    let function = json!({ "name": "shell", "arguments": "{}" });
    let call = |summary| json!({ "id": summary, "type": "function", "function": function, "summary": summary });
    let message = json!({
        "id": 1, "role": "ASSISTANT", "content": content, "toolCalls": Vec::from_iter(summaries.iter().map(call)),
        "metadata": {}, "fileChanges": [], "createdAt": START,
    });
    (session, "message_saved", json!({ "message": message }))
}

/// The tree after the frames, and the log that they gave.
pub fn play(frames: impl IntoIterator<Item = Frame>) -> (Tree, Vec<String>) {
    let mut tree = Tree::new(SessionId(1));
    let mut log = Vec::new();
    for (session, kind, data) in frames {
        let event = serde_json::from_value(json!({ "type": kind, "data": data })).unwrap();
        log.extend(tree.apply(SessionId(session), &event).iter().map(LogEntry::plain));
    }
    (tree, log)
}

#[test]
fn a_correction_is_logged_once_and_never_as_a_cancellation() {
    let (tree, log) = play([
        execution(1, 2, "look here", "RUNNING", None),
        execution(1, 2, "look here", "CANCELLED", Some("CORRECTED")),
        execution(2, 2, "look there", "RUNNING", None),
        execution(2, 2, "look there", "COMPLETED", None),
        execution(3, 2, "and more", "RUNNING", None),
    ]);
    let expected = [
        "coder #2 started: look here",
        "coder #2 corrected: look there",
        "coder #2 completed: 6s, 1.2k tokens",
        "coder #2 followed up: and more",
    ];
    assert_eq!(log, expected);
    assert_eq!(tree.children[&SessionId(2)].corrections(), 1);
}

#[test]
fn coming_back_logs_what_watching_would_have() {
    let stored = [execution(1, 2, "here", "CANCELLED", Some("CORRECTED")), execution(2, 2, "there", "FAILED", None)];
    let stored = stored.map(|(.., data)| serde_json::from_value(data["execution"].clone()).unwrap());
    let log = Vec::from_iter(Tree::new(SessionId(1)).replay(&stored).iter().map(|(_, entry)| entry.plain()));
    assert_eq!(log, ["coder #2 started: here", "coder #2 corrected: there", "coder #2 failed"]);
}

#[test]
fn a_child_is_found_by_its_short_number_and_by_the_id_that_the_model_knows() {
    let (tree, _) = play([execution(7, 2, "one", "RUNNING", None), execution(8, 5, "two", "RUNNING", None)]);
    let found = ["2", "[2]", "#5", "#2", "5", "#1", "0", "#"].map(|word| tree.task_of(word).map(|task| task.id.0));
    assert_eq!(found, [Some(8), Some(8), Some(8), Some(7), None, None, None, None]);
}

#[test]
fn records_that_come_again_after_a_reconnect_change_nothing() {
    let [started, ended] = ["RUNNING", "COMPLETED"].map(|status| execution(1, 2, "look", status, None));
    let (tree, log) = play([started.clone(), started.clone(), ended.clone(), started, ended]);
    assert_eq!((log.len(), tree.tokens(), tree.children[&SessionId(2)].is_running()), (2, 600, false));
}

#[test]
fn the_answer_stays_out_of_the_log_and_earlier_replies_go_in() {
    let (tree, log) =
        play([reply(1, "Looking.", &["ls"]), reply(1, "Waiting.", &[]), delta(1, "Done."), reply(1, "Done.", &[])]);
    assert_eq!(log, ["parent: Looking.", "parent: Waiting."]);
    assert_eq!(tree.held_reply, "Done.");
}

#[test]
fn a_reset_discards_the_streamed_text() {
    let reset = (1, "llm_stream_reset", json!({ "reason": "dropped", "attempt": 1, "delaySeconds": 0.5 }));
    assert_eq!(play([delta(1, "lost"), reset, delta(1, "kept")]).0.parent.text, "kept");
}

#[test]
fn only_the_end_of_a_childs_text_is_kept() {
    let (tree, _) = play([execution(1, 2, "talk", "RUNNING", None), delta(2, &"长".repeat(9_000)), delta(2, "end")]);
    let text = &tree.children[&SessionId(2)].activity.text;
    assert!(text.len() <= 2 * RECENT_BYTES && text.ends_with("长end"));
}
