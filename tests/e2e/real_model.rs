//! A real model as the child, on each of the three APIs. `.ci/real-model` provides it.

use serde_json::json;

use crate::rig::{Rig, pluck, stalling};

/// A request's own limit overrides llama.cpp's, and Anthropic's format always has one.
/// The model seldom ends by itself, and a reply that is cut off is no answer, so the server ends it at `stop`.
fn use_model(rig: &mut Rig, url: &str, api: &str, stop: &str, more: &str) {
    let settings =
        format!("[models.fake]\nmax_tokens = 120\nbody = {{ stop = [{stop:?}], stop_sequences = [{stop:?}] }}\n{more}");
    std::fs::write(rig.folder().join("config.toml"), settings).unwrap();
    rig.set("config", "config.toml").set("model_url", url).set("model_api", api);
}

async fn correct_in_mid_sentence(url: &str, api: &str) {
    let mut rig = Rig::new().await;
    // The first reply stops after a few words, so the correction cannot come too late. With the window set, no request
    // for the list of models takes the connection that stalls.
    use_model(&mut rig, &stalling(url, 3_000).await, api, "Paris", "context_window = 4096");
    rig.serve().await;
    let parent = rig.session().await;
    let mut socket = rig.watch(parent).await;
    let task = json!({"agent_type": "researcher", "task": "Write a long story about a lighthouse keeper."});
    let child = rig.tool(parent, "spawn_subagent", task).await["child_session_id"].as_i64().unwrap();
    socket.expect_text(child, " ").await;

    let correction = json!({"child_session_id": child, "task": "What is the capital of France?"});
    let corrected = rig.tool(parent, "subagent_followup", correction).await;
    assert_eq!(corrected["corrected"], true, "{api}");
    socket.expect("session_status", child, json!({"phase": "COMPLETED"})).await;
    let results = rig.tool(parent, "wait_subagents", json!({})).await["results"].take();
    assert_eq!(pluck(&results, "task_id"), json!([corrected["task_id"]]), "{api}");
    assert_eq!(pluck(&rig.executions(parent).await, "deliveryStatus"), json!(["SUPPRESSED", "DELIVERED"]));
    assert!(results[0]["usage"]["completion_tokens"].as_i64() > Some(0), "{api}: {results}");

    let messages = rig.messages(child).await;
    let replies = messages.as_array().unwrap().iter().filter(|message| message["role"] == "ASSISTANT");
    let replies: Vec<_> = replies.map(|message| message["content"].as_str().unwrap()).collect();
    let [broken_off, answer] = replies[..] else { panic!("{api}: not two replies: {messages}") };
    assert_eq!(socket.streamed(child), format!("{broken_off}{answer}"), "{api}");
    assert_eq!(results[0]["result"], answer, "{api}");
    assert!(answer.contains("France"), "{api}: {answer}");
}

/// No `context_window` is set, and the digits are more tokens than is guessed, so the server's refusal starts the compaction.
async fn compact_on_overflow(url: &str, api: &str) {
    let mut rig = Rig::serving().await;
    let parent = rig.session().await;
    let child = rig.spawn(parent, "researcher", "child").await;
    // Each digit is a token. The summary's request, once halved, holds only the words, and so is quickly read.
    let words = " information".repeat(250);
    child.turn.finish(&format!("{words} {} {words}", "1234567890".repeat(500))).await;
    rig.tool(parent, "wait_subagents", json!({})).await;

    use_model(&mut rig, url, api, " ", "");
    rig.crash().await;
    let mut socket = rig.watch(child.id).await;
    rig.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "Say hello."})).await;
    assert_eq!(socket.expect("compaction_end", child.id, json!({})).await["success"], true, "{api}");
    socket.expect("message_end", child.id, json!({})).await;
    assert_eq!(pluck(&rig.executions(parent).await, "status"), json!(["COMPLETED", "COMPLETED"]), "{api}");
}

// One test for everything, since the server takes one request at a time.
#[tokio::test]
#[ignore = "needs .ci/real-model"]
async fn a_child_is_corrected_in_mid_sentence_and_a_history_that_overflows_is_compacted() {
    let url = std::env::var("MIDCOURSE_TEST_LLAMA_URL").expect("run this through .ci/real-model");
    for api in ["chat", "responses", "anthropic"] {
        correct_in_mid_sentence(&url, api).await;
        compact_on_overflow(&url, api).await;
    }
}
