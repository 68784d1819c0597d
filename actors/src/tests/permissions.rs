//! Approvals, questions and what a remembered approval covers.

use protocol::Error;
use protocol::wire::{Answer, Answers, ClientKind, Decision, Peer, SessionId};
use serde_json::{Value, json};

use super::rig::{Parent, Socket, test};
use crate::Client;

async fn decide(
    client: &Client,
    session: SessionId,
    request: &Value,
    approved: bool,
    remember: Value,
) -> Result<bool, Error> {
    let decision = json!({"requestId": request["requestId"], "approved": approved, "remember": remember});
    Ok(client.decide(session, serde_json::from_value::<Decision>(decision).unwrap()).await?.accepted)
}

#[test]
fn the_first_answer_wins_and_a_denial_is_a_tool_error() {
    test(async |rig| {
        let parent = rig.session(json!({"permissionLevel": "READ_ONLY"})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        child.turn.call("write_file", json!({"path": "a.txt", "content": "x"}));
        let request = socket.until("approval_request", child.id).await;
        let status = socket.until("session_tree_status", parent.id).await;
        assert_eq!((&status["treePendingApprovalCount"], &status["askingSessionIds"]), (&json!(1), &json!([child.id])));

        assert_eq!(decide(&rig.client, child.id, &request, false, json!(null)).await, Ok(true));
        assert_eq!(decide(&rig.client, child.id, &request, true, json!(null)).await, Ok(false));
        assert!(rig.model.next("child").await.text().contains("denied"));
        assert!(!parent.workspace.join("a.txt").exists());
    });
}

#[test]
fn an_answer_that_is_waiting_for_its_turn_outlives_a_crash() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        let ask = |question| ("ask_user_questions", json!({"questions": [{"question": question}]}));
        turn.calls(&[ask("First?"), ask("Second?")]);
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let first = socket.until("ask_user_questions", parent.id).await;
        let second = socket.until("ask_user_questions", parent.id).await;
        let answers = |asked: &Value, text: &str| Answers {
            request_id: asked["requestId"].as_str().unwrap().into(),
            answers: vec![Answer {
                question: String::new(),
                selected_labels: Vec::new(),
                custom_input: Some(text.into()),
            }],
        };
        rig.client.answer(parent.id, answers(&second, "two")).await.unwrap();

        let rig = rig.crash().await;
        assert_eq!(rig.client.prompts(parent.id).await.unwrap().len(), 1);
        rig.client.answer(parent.id, answers(&first, "one")).await.unwrap();
        let results = rig.model.next("parent").await.results();
        assert_eq!(
            results.iter().map(|result| &result["answers"][0]["customInput"]).collect::<Vec<_>>(),
            ["one", "two"]
        );
    });
}

#[test]
fn a_remembered_prefix_covers_the_tree_but_no_chained_command() {
    test(async |rig| {
        let parent = rig.session(json!({"executionMode": "LOCAL"})).await;
        let mut executor = rig.socket(ClientKind::Executor);
        executor.subscribe(parent.id).await;
        let first = parent.spawn("first").await;
        first.turn.call("shell", json!({"command": "cargo test --lib"}));
        let request = executor.until("approval_request", first.id).await;
        assert_eq!(request["prefix"], "cargo test");
        decide(&rig.client, first.id, &request, true, json!(true)).await.unwrap();

        for (index, (command, event)) in [
            ("cargo test -q 'a; b'", "tool_execute"),
            ("cargo testing", "approval_request"),
            ("cargo publish", "approval_request"),
            ("cargo test; touch x", "approval_request"),
            ("cargo test && touch x", "approval_request"),
            ("cargo test | tee x", "approval_request"),
            ("cargo test\ntouch x", "approval_request"),
            ("cargo test $(touch x)", "approval_request"),
            ("cargo test \"`touch x`\"", "approval_request"),
            ("cargo test > x", "approval_request"),
        ]
        .into_iter()
        .enumerate()
        {
            let child = parent.spawn(&format!("child{index}")).await;
            child.turn.call("shell", json!({"command": command}));
            executor.until(event, child.id).await;
        }
    });
}

#[test]
fn only_an_admin_approves_a_command_outside_the_sandbox() {
    test(async |rig| {
        let user = rig.other_user().await;
        let parent = Parent::create(&user, &rig.model, json!({})).await;
        let mut socket = Socket::open(&user, Peer::default());
        socket.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        child.turn.call("shell", json!({"command": "true", "unsandboxed": true}));
        let request = socket.until("approval_request", child.id).await;
        assert!(matches!(decide(&user, child.id, &request, true, json!("tool")).await, Err(Error::Forbidden(_))));
        assert_eq!(decide(&user, child.id, &request, false, json!(null)).await, Ok(true));
    });
}

#[test]
fn lowering_the_level_clears_remembered_approvals_and_raising_it_does_not() {
    test(async |rig| {
        let parent = rig.session(json!({"executionMode": "LOCAL"})).await;
        let mut executor = rig.socket(ClientKind::Executor);
        executor.subscribe(parent.id).await;
        let first = parent.spawn("first").await;
        first.turn.call("shell", json!({"command": "make"}));
        let request = executor.until("approval_request", first.id).await;
        decide(&rig.client, first.id, &request, true, json!("tool")).await.unwrap();

        let set = async |level| {
            let patch = serde_json::from_value(json!({ "permissionLevel": level })).unwrap();
            rig.client.update_session(parent.id, patch).await.unwrap();
            rig.client.remembered_approvals(parent.id).await.unwrap().len()
        };
        assert_eq!([set("READ_WRITE").await, set("FULL").await, set("READ_ONLY").await], [1, 1, 0]);
        let second = parent.spawn("second").await;
        second.turn.call("shell", json!({"command": "make"}));
        executor.until("approval_request", second.id).await;
    });
}
