//! A real model as the child, on each of the three APIs. `.ci/real-model` provides it.

use serde_json::json;

use crate::rig::{Rig, pluck};

async fn correct_in_mid_sentence(api: &str) {
    let url = std::env::var("MIDCOURSE_TEST_LLAMA_URL").expect("run this through .ci/real-model");
    let rig = Rig::serving_with(&[("model_url", &url), ("model_api", api)]).await;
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
    assert!(answer.contains("Paris"), "{api}: {answer}");
}

// One test for all three, since the server takes one request at a time.
#[tokio::test]
#[ignore = "needs .ci/real-model"]
async fn a_child_is_corrected_in_mid_sentence_and_only_its_new_answer_is_delivered() {
    for api in ["chat", "responses", "anthropic"] {
        correct_in_mid_sentence(api).await;
    }
}
