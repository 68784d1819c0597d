//! The audit: an admin reads every user's executions and transcripts.

use serde_json::{Value, json};

use crate::rig::{Api, Rig, pluck};

/// Three executions, oldest first: the admin's completed one, and another user's corrected one and its correction.
async fn history() -> (Rig, Api, Vec<Value>) {
    let rig = Rig::serving().await;
    let parent = rig.session().await;
    let child = rig.spawn(parent, "researcher", "admins").await;
    child.turn.finish("Found it.").await;
    rig.phase(child.id, "COMPLETED").await;

    let other = rig.add_user("other").await;
    let theirs = other.session().await;
    let started = other.tool(theirs, "spawn_subagent", json!({"agent_type": "coder", "task": "[[theirs]] a"})).await;
    let child = rig.child(&started, "theirs").await;
    other.tool(theirs, "subagent_followup", json!({"child_session_id": child.id, "task": "b"})).await;

    let lists = [rig.executions(parent).await, other.executions(theirs).await];
    (rig, other, lists.iter().flat_map(|list| list.as_array().unwrap().clone()).collect())
}

#[tokio::test]
async fn each_filter_narrows_the_executions_of_all_users() {
    let (rig, _, executions) = history().await;
    let all = rig.get("/audit/executions").await;
    assert_eq!(pluck(&all["items"], "userName"), json!(["other", "other", "admin"]));
    assert_eq!((&all["items"][2]["result"], &all["nextCursor"]), (&json!("Found it."), &Value::Null));

    let (other, second_start) = (&executions[1]["userId"], executions[1]["startedAt"].as_str().unwrap());
    for (filters, expected) in [
        (format!("userId={other}"), vec![2, 1]),
        ("status=COMPLETED".into(), vec![0]),
        ("endReason=CORRECTED".into(), vec![1]),
        ("invocationType=BACKGROUND".into(), vec![1, 0]),
        (format!("invocationType=BACKGROUND&userId={other}"), vec![1]),
        (format!("from={second_start}"), vec![2, 1]),
        (format!("to={second_start}"), vec![1, 0]),
        ("invocationType=DELEGATE".into(), vec![]),
    ] {
        let expected: Value = expected.into_iter().map(|index: usize| executions[index]["id"].clone()).collect();
        assert_eq!(
            pluck(&rig.get(&format!("/audit/executions?{filters}")).await["items"], "id"),
            expected,
            "{filters}"
        );
    }
}

#[tokio::test]
async fn a_cursor_goes_on_after_its_execution_is_deleted() {
    let (rig, other, executions) = history().await;
    let first = rig.get("/audit/executions?limit=2").await;
    assert_eq!(pluck(&first["items"], "id"), json!([executions[2]["id"], executions[1]["id"]]));
    other.data("DELETE", &format!("/sessions/{}", executions[1]["parentSessionId"]), Value::Null).await;
    let second = rig.get(&format!("/audit/executions?limit=1&cursor={}", first["nextCursor"].as_str().unwrap())).await;
    assert_eq!((pluck(&second["items"], "id"), &second["nextCursor"]), (json!([executions[0]["id"]]), &Value::Null));
}

#[tokio::test]
async fn only_an_admin_reads_the_audit_and_only_with_sound_filters() {
    let (rig, other, executions) = history().await;
    let transcript = format!("/audit/sessions/{}/messages", executions[1]["childSessionId"]);
    assert_eq!(rig.get(&transcript).await["messages"][0]["content"], "[[theirs]] a");
    assert_eq!(pluck(&rig.get("/audit/users").await, "name"), json!(["admin", "other"]));
    assert_eq!(rig.request("GET", "/audit/sessions/999/messages", Value::Null).await.0, 404);

    let [runs, image] = ["executions", "images/any"].map(|part| transcript.replace("messages", part));
    for path in ["/audit/executions", "/audit/users", &transcript, &runs, &image] {
        assert_eq!(other.request("GET", path, Value::Null).await.0, 403, "{path}");
    }
    for filters in [
        "status=DONE",
        "userId=me",
        "endReason=1",
        "from=yesterday",
        "to=9999-12-31T23:59:59-01:00",
        "from=2026-02-01T00:00:00Z&to=2026-01-01T00:00:00Z",
        "cursor=12",
        "cursor=9223372036854775807_1",
        "limit=-1",
    ] {
        assert_eq!(rig.request("GET", &format!("/audit/executions?{filters}"), Value::Null).await.0, 400, "{filters}");
    }
}
