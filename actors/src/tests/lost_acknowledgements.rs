//! Commits that are stored although the database reports an error, as when a connection drops at that moment.

use futures::StreamExt;
use protocol::Error;
use protocol::wire::{ClientKind, NewMessage, SessionPatch};
use serde_json::json;

use super::rig::{Parent, Rig, test};

/// Loses the acknowledgement of what `cause` sets off, and returns once the tree has been loaded again.
async fn lose<T>(rig: &Rig, parent: &Parent, cause: impl AsyncFnOnce() -> T) -> T {
    let mut socket = rig.socket(ClientKind::Browser);
    socket.subscribe(parent.id).await;
    store::test_support::lose_next_acknowledgement();
    let result = cause().await;
    while socket.frames.next().await.is_some() {}
    while rig.client.call_tool(parent.id, "check_subagent", json!({})).await.is_err() {}
    result
}

#[test]
fn a_client_that_repeats_its_request_gets_the_reply_that_it_missed() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let call = async |key: &str, name, arguments| {
            rig.client.clone().once(Some(key.into())).call_tool(parent.id, name, arguments).await
        };
        let spawn = async || call("spawn", "spawn_subagent", json!({"agent_type": "coder", "task": "child"})).await;
        assert!(matches!(lose(&rig, &parent, spawn).await, Err(Error::Unavailable(_))));
        assert_eq!(spawn().await.unwrap()["status"], "RUNNING");

        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        rig.model.next("child").await.finish("REPORT");
        socket.until("subagent_execution_updated", parent.id).await;
        let wait = async || call("wait", "wait_subagents", json!({})).await;
        assert!(matches!(lose(&rig, &parent, wait).await, Err(Error::Unavailable(_))));
        assert_eq!(wait().await.unwrap()["results"][0]["result"], "REPORT");
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED"]);
    });
}

#[test]
fn a_run_goes_on_from_what_was_stored_and_repeats_nothing() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let message = NewMessage { content: "parent".into(), event_id: Some("first".into()) };
        let send = async || rig.client.send(parent.id, message.clone()).await;
        assert!(matches!(lose(&rig, &parent, send).await, Err(Error::Unavailable(_))));
        send().await.unwrap();
        let turn = rig.model.next("parent").await;
        assert_eq!(turn.text(), "parent");

        let task = json!({"agent_type": "coder", "task": "child"});
        lose(&rig, &parent, async || turn.call("spawn_subagent", task)).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        rig.model.next("parent").await.finish("I will wait.");
        socket.until("message_saved", parent.id).await;

        let turn = rig.model.next("child").await;
        lose(&rig, &parent, async || turn.finish("REPORT")).await;
        assert_eq!(rig.model.next("parent").await.text().matches("REPORT").count(), 1);
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED"]);
    });
}

#[test]
fn storage_that_fails_again_and_again_during_a_model_call_is_no_crash_loop() {
    test(async |rig| {
        let (parent, _turn) = rig.parent("parent", json!({})).await;
        let mut child = parent.spawn("child").await;
        for _ in 0..8 {
            let rename = SessionPatch { title: Some("renamed".into()), ..SessionPatch::default() };
            lose(&rig, &parent, async || rig.client.update_session(parent.id, rename).await).await.unwrap_err();
            assert_eq!(parent.records().await, ["RUNNING PENDING"]);
            child.turn = rig.model.next("child").await;
        }
        child.turn.finish("REPORT");
        assert_eq!(parent.wait().await, ["REPORT"]);
        assert!(rig.client.session(parent.id).await.unwrap().running);
    });
}
