//! Approvals and questions, answered over REST.

use serde_json::{Value, json};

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
async fn a_denial_reaches_the_model_with_its_reason_and_says_who_denied() {
    let rig = Rig::serving().await;
    let session = rig.session_with(json!({"permissionLevel": "READ_ONLY"})).await;
    let mut socket = rig.watch(session).await;
    let mut turn = rig.begin(session, "parent").await;
    for (unattended, who) in [(false, "The user denied"), (true, "nobody is there")] {
        turn.call("write_file", json!({"path": "a.txt", "content": ""})).await;
        let request = socket.expect("approval_request", session, json!({"toolName": "write_file"})).await;
        let denial = json!({"requestId": request["requestId"], "approved": false, "reason": "Not today", "unattended": unattended});
        rig.post(&format!("/sessions/{session}/approvals"), denial).await;
        turn = rig.model.next("parent").await;
        let error = turn.result()["error"].to_string();
        assert!(error.contains(who) && error.contains("Not today"), "{error}");
    }
    assert!(!rig.workspace(session).await.join("a.txt").exists());
}

/// Remembers an approval on the first server, and lists and removes it on the second.
pub async fn remember_and_remove(owner: &Rig, other: &Rig) {
    let parent = owner.session_with(json!({"permissionLevel": "READ_ONLY"})).await;
    let child = owner.spawn(parent, "coder", "child").await;
    let write = |path| json!({"path": path, "content": ""});
    child.turn.call("write_file", write("a")).await;
    owner.phase(child.id, "WAITING_APPROVAL").await;
    let request = owner.get(&format!("/sessions/{parent}/prompts")).await[0]["requestId"].take();
    let decision = json!({"requestId": request, "approved": true, "remember": "tool"});
    owner.post(&format!("/sessions/{}/approvals", child.id), decision).await;
    owner.model.next("child").await.call("write_file", write("b")).await;
    let turn = owner.model.next("child").await;

    let remembered = format!("/sessions/{parent}/approvals/remembered");
    let listed = other.get(&remembered).await;
    let id = listed[0]["id"].as_i64().unwrap();
    assert_eq!(
        listed,
        json!([{"id": id, "toolName": "write_file", "prefix": null, "network": false, "unsandboxed": false}])
    );
    assert_eq!(other.data("DELETE", &format!("{remembered}/{id}"), Value::Null).await, json!([]));
    assert_eq!(other.request("DELETE", &format!("{remembered}/{id}"), Value::Null).await.0, 404);
    assert_eq!(owner.get(&remembered).await, json!([]));
    turn.call("write_file", write("c")).await;
    owner.phase(child.id, "WAITING_APPROVAL").await;
}

#[tokio::test]
async fn a_remembered_approval_is_listed_and_once_removed_asks_again() {
    let rig = Rig::serving().await;
    remember_and_remove(&rig, &rig).await;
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
