//! Approvals and questions, answered over REST.

use serde_json::json;

use crate::rig::{Rig, pluck};

#[tokio::test]
async fn a_childs_approval_outlives_a_crash_and_the_first_decision_wins() {
    let mut rig = Rig::serving().await;
    let parent = rig.session_with(json!({"permissionLevel": "READ_ONLY"})).await;
    let child = rig.spawn(parent, "coder", "child").await;
    child.turn.call("write_file", json!({"path": "a.txt", "content": "approved"})).await;
    rig.phase(child.id, "WAITING_APPROVAL").await;
    let (prompts, file) = (format!("/sessions/{parent}/prompts"), rig.workspace(parent).await.join("a.txt"));
    let open = rig.get(&prompts).await;
    assert_eq!(pluck(&open, "sessionId"), json!([child.id]));

    rig.crash().await;
    assert_eq!(rig.get(&prompts).await, open);
    let request = &open[0]["requestId"];
    rig.watch(child.id).await.expect("approval_request", child.id, json!({"requestId": request})).await;
    assert!(!file.exists());
    for (approved, accepted) in [(true, true), (false, false)] {
        let decision = json!({"requestId": request, "approved": approved});
        assert_eq!(rig.post(&format!("/sessions/{}/approvals", child.id), decision).await["accepted"], accepted);
    }
    rig.model.next("child").await;
    assert_eq!(std::fs::read_to_string(file).unwrap(), "approved");
    assert_eq!(rig.get(&prompts).await, json!([]));
}

#[tokio::test]
async fn a_denial_reaches_the_model_with_its_reason() {
    let rig = Rig::serving().await;
    let session = rig.session_with(json!({"permissionLevel": "READ_ONLY"})).await;
    let mut socket = rig.watch(session).await;
    rig.begin(session, "parent").await.call("write_file", json!({"path": "a.txt", "content": ""})).await;
    let request = socket.expect("approval_request", session, json!({"toolName": "write_file"})).await;
    let denial = json!({"requestId": request["requestId"], "approved": false, "reason": "Not today"});
    rig.post(&format!("/sessions/{session}/approvals"), denial).await;
    assert!(rig.model.next("parent").await.result().to_string().contains("Not today"));
    assert!(!rig.workspace(session).await.join("a.txt").exists());
}

#[tokio::test]
async fn a_childs_question_is_counted_on_its_tree_and_answered() {
    let rig = Rig::serving().await;
    let (parent, mut socket) = (rig.session().await, rig.socket().await);
    let child = rig.spawn(parent, "researcher", "child").await;
    let question = json!({"question": "Which way?", "header": "Way", "options": [{"label": "L"}, {"label": "R"}]});
    child.turn.call("ask_user_questions", json!({"questions": [question]})).await;
    socket.expect("session_tree_status", parent, json!({"treePendingQuestionCount": 1})).await;

    let open = rig.get(&format!("/sessions/{parent}/prompts")).await;
    let answers = json!([{"question": "Which way?", "selectedLabels": ["R"]}]);
    let body = json!({"requestId": open[0]["requestId"], "answers": answers});
    rig.post(&format!("/sessions/{}/answers", child.id), body).await;
    assert_eq!(rig.model.next("child").await.result()["answers"], answers);
}
