//! Providers, commands and watchers that send without end, or that stall.

use std::process::Command;

use futures::future::join_all;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::rig::{Rig, within};

const TEXT: &str = r#"data: {"choices": [{"delta": {"content": "more and more "}}]}"#;

#[tokio::test]
async fn a_provider_that_stalls_anywhere_is_hung_up_on_and_asked_again() {
    let stall = async |begun: Option<(u16, &str)>| {
        let rig = Rig::serving_with(&[("model_idle_secs", "1")]).await;
        let parent = rig.session().await;
        let mut socket = rig.watch(parent).await;
        let mut turn = rig.begin(parent, "parent").await;
        if let Some((status, body)) = begun {
            turn.raw(status, body).await;
        }
        let retry = socket.expect("llm_retry", parent, json!({"attempt": 1})).await;
        assert!(retry["reason"].as_str().unwrap().contains("model_idle_secs"), "{begun:?}: {retry}");
        turn.hung_up().await;
        assert!(rig.model.next("parent").await.text().ends_with("begin"));
    };
    let after_text = format!("{TEXT}\n\n");
    let places = [(200, ""), (200, TEXT), (200, &after_text), (500, r#"{"error": "#)].map(Some);
    join_all([None].into_iter().chain(places).map(stall)).await;
}

#[tokio::test]
async fn a_provider_that_sends_endless_noise_is_hung_up_on_and_asked_again() {
    let rig = Rig::serving().await;
    for (status, start, repeated, says) in [
        (200, "data: ", "one endless line ", "8 MiB"),
        (200, "", ": a comment, to keep the connection alive\n\n", "8 MiB"),
        (200, "", "<p>This is a web page, and not a stream.</p>\n", "8 MiB"),
        (502, "", "An-endless-error-body. ", "502: An-endless-error-body."),
    ] {
        let parent = rig.session().await;
        let mut socket = rig.watch(parent).await;
        rig.begin(parent, "parent").await.flood(status, start, repeated).await;
        let retry = socket.expect("llm_retry", parent, json!({})).await;
        let reason = retry["reason"].as_str().unwrap();
        assert!(reason.contains(says) && reason.len() < 3_000, "{repeated}: {reason}");
        rig.model.next("parent").await.finish("Fine.").await;
        socket.expect("session_status", parent, json!({"phase": "COMPLETED"})).await;
    }
}

#[tokio::test]
async fn a_reply_without_end_fails_its_run_and_names_the_limit() {
    let rig = Rig::serving_with(&[("max_reply_bytes", "20000")]).await;
    let parent = rig.session().await;
    for delta in [
        json!({"content": "more and more "}),
        json!({"reasoning_content": "more and more "}),
        json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": "more and more "}]}),
        json!({"tool_calls": [{"index": 0, "function": {"name": "grep_search", "arguments": "[1, 2, 3, "}}]}),
    ] {
        let event = format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
        rig.spawn(parent, "researcher", "child").await.turn.flood(200, "", &event).await;
        let outcome = rig.tool(parent, "wait_subagents", json!({})).await["results"][0].take();
        assert!(outcome["error"].as_str().unwrap().contains("max_reply_bytes"), "{delta}: {outcome}");
    }
}

#[tokio::test]
async fn a_command_that_prints_a_gigabyte_and_goes_on_is_corrected_and_leaves_an_excerpt() {
    let rig = Rig::serving().await;
    let parent = rig.session_with(json!({"permissionLevel": "FULL"})).await;
    let (child, fifo) = (rig.spawn(parent, "coder", "child").await, rig.workspace(parent).await.join("printed"));
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let mut printed = pipe::OpenOptions::new().open_receiver(fifo).unwrap();
    let command = "echo first; dd if=/dev/zero bs=1048576 count=1024; echo >printed; yes";
    child.turn.call("shell", json!({"command": command})).await;
    within("a gigabyte of output", printed.read_u8()).await.unwrap();

    let correction = json!({"child_session_id": child.id, "task": "Print less."});
    assert_eq!(rig.tool(parent, "subagent_followup", correction).await["corrected"], true);
    let text = rig.model.next("child").await.text();
    let left_out = text.split_once("[Truncated: ").unwrap().1.split_once(' ').unwrap().0;
    assert!(text.contains("first") && left_out.parse::<u64>().unwrap() > 1_000_000_000, "{left_out}");
    assert!(text.len() < 250_000, "{}", text.len());
}

#[tokio::test]
async fn hundreds_of_stalled_watchers_are_dropped_and_hold_nobody_up() {
    let rig = Rig::serving_with(&[("max_backlog_bytes", "1000000")]).await;
    let parent = rig.session().await;
    let mut child = rig.spawn(parent, "researcher", "child").await;
    let mut stalled = join_all((0..200).map(|_| rig.watch(child.id))).await;
    let mut reading = rig.watch(child.id).await;
    // 10 MB in all, since the kernel's buffers take the first few.
    for _ in 0..40 {
        child.turn.say(&"x".repeat(250_000)).await;
        reading.expect("content_delta", child.id, json!({})).await;
    }
    // Reading them all to their ends would take long and prove no more.
    for watcher in stalled.iter_mut().step_by(99) {
        assert_eq!(watcher.closed().await, Some(1013));
    }
    let cancelled = rig.tool(parent, "cancel_subagent", json!({"task_id": child.task_id})).await;
    assert_eq!(cancelled["status"], "CANCELLED");
    reading.expect("session_status", child.id, json!({"phase": "CANCELLED"})).await;
}
