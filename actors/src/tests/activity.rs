//! What watchers are told of open calls, running children, and calls that did not end by themselves.

use std::time::Duration;

use protocol::wire::{ApprovalReason, AuditQuery, ClientKind, Decision, SessionQuery, Status};
use serde_json::{Value, json};

use super::rig::{Parent, test};

async fn codes(parent: &Parent) -> Vec<Value> {
    let messages = parent.messages(parent.id).await.into_iter().filter(|message| message.tool_call_id.is_some());
    messages.map(|message| serde_json::from_str::<Value>(&message.content).unwrap()["code"].clone()).collect()
}

#[test]
fn a_child_that_waits_for_an_executor_says_so_to_its_parent_and_to_late_watchers() {
    test(async |rig| {
        let parent = rig.session(json!({"executionMode": "LOCAL", "permissionLevel": "FULL"})).await;
        let mut steady = rig.socket(ClientKind::Browser);
        steady.subscribe(parent.id).await;
        let child = parent.spawn("child").await;
        child.turn.calls(&[("shell", json!({"command": "first"})), ("shell", json!({"command": "second"}))]);
        let progress = loop {
            let progress = steady.until("subagent_progress", parent.id).await;
            if progress["callWait"]["kind"] == "waiting_for_executor" {
                break progress;
            }
        };
        assert_eq!((&progress["rounds"], &progress["toolCalls"]), (&json!(1), &json!(2)));
        let activity = async || parent.tool("check_subagent", json!({})).await.to_string();
        assert!(activity().await.contains("waiting for an executor"));

        let mut late = rig.socket(ClientKind::Browser);
        late.subscribe(parent.id).await;
        assert_eq!(late.until("subagent_progress", parent.id).await["callWait"], progress["callWait"]);
        late.subscribe(child.id).await;
        let waiting = late.until("tool_call_activity", child.id).await;
        assert_eq!(waiting["activity"], progress["callWait"]);

        let _executor = rig.socket(ClientKind::Executor);
        let running = late.until("tool_call_activity", child.id).await;
        assert_eq!(
            (&running["tool_call_id"], &running["activity"]["kind"]),
            (&waiting["tool_call_id"], &json!("running"))
        );
        assert!(activity().await.contains("tool call: Run first"));
    });
}

#[test]
fn a_result_says_by_a_code_that_its_call_found_no_executor_or_was_stopped() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({"executionMode": "LOCAL"})).await;
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        turn.calls(&[("shell", json!({"command": "first"})), ("shell", json!({"command": "second"}))]);
        socket.until("tool_call_activity", parent.id).await;
        parent.settle().await;
        rig.pass(Duration::from_secs(61)).await;
        socket.until("tool_call_result", parent.id).await;
        rig.client.cancel(parent.id).await.unwrap();
        assert_eq!(codes(&parent).await, ["no_executor", "interrupted"]);
    });
}

#[test]
fn an_approval_shows_what_it_would_overwrite_and_a_denial_is_told_from_a_failure() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({"permissionLevel": "READ_ONLY"})).await;
        let file = std::path::Path::new(&rig.client.session(parent.id).await.unwrap().workspace).join("a.txt");
        std::fs::write(&file, "old\n").unwrap();
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        turn.calls(&[
            ("write_file", json!({"path": "a.txt", "content": "new\n"})),
            ("edit_file", json!({"path": "a.txt", "old_string": "old", "new_string": "new"})),
        ]);
        let stranger = rig.other_user().await;
        for _ in 0..2 {
            let request_id: String =
                socket.until("approval_request", parent.id).await["requestId"].as_str().unwrap().into();
            let details = rig.client.approval_details(parent.id, &request_id).await.unwrap();
            assert_eq!((details.reason, details.needs_admin), (Some(ApprovalReason::ReadOnly), false));
            assert!(details.change.unwrap().patch_content.ends_with("-old\n+new\n"));
            assert!(stranger.approval_details(parent.id, &request_id).await.is_err());
            rig.client
                .decide(parent.id, Decision { request_id, approved: false, reason: None, remember: None })
                .await
                .unwrap();
        }
        rig.model.next("parent").await;
        assert_eq!(codes(&parent).await, ["denied", "denied"]);
        assert_eq!(std::fs::read_to_string(file).unwrap(), "old\n");
    });
}

#[test]
fn a_new_session_is_announced_and_is_found_in_any_letter_case() {
    test(async |rig| {
        let mut socket = rig.socket(ClientKind::Browser);
        let parent = rig.session(json!({"title": "École ΟΔΟΣ 100%"})).await;
        assert_eq!(socket.until("session_created", parent.id).await["session"]["title"], "École ΟΔΟΣ 100%");
        for (keyword, found) in [("école", 1), ("ÉCOLE", 1), ("οδος", 1), ("0%", 1), ("e%o", 0)] {
            let query = SessionQuery { keyword: Some(keyword.into()), ..SessionQuery::default() };
            assert_eq!(rig.client.sessions(query).await.unwrap().len(), found, "{keyword}");
        }
    });
}

#[test]
fn the_audit_keeps_who_ran_what_and_when_of_a_deleted_session_but_no_text() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        parent.spawn("secret").await.turn.finish("a secret answer");
        parent.wait().await;
        rig.client.delete_session(parent.id).await.unwrap();
        let items = rig.client.audit_executions(AuditQuery::default()).await.unwrap().items;
        let [kept] = &items[..] else { panic!("{items:?}") };
        assert_eq!((kept.user_name.as_str(), kept.execution.status), ("admin", Status::Completed));
        assert!(kept.execution.agent_type.is_some() && kept.execution.completed_at.is_some());
        assert!(!json!(kept).to_string().contains("secret"));
    });
}
