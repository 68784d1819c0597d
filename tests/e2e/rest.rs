//! The envelope, limits, paging, idempotency and the OpenAPI description.

use serde_json::{Value, json};

use crate::rig::{Api, Rig, pluck};

#[tokio::test]
async fn every_failure_is_the_envelope_with_its_true_status() {
    let rig = Rig::serving_with(&[("max_frame_bytes", "1000"), ("max_message_bytes", "100")]).await;
    let session = rig.session().await;
    let (over_a_message, over_a_body) = (json!({"content": "x".repeat(101)}).to_string(), " ".repeat(1001));
    let null_prefix = r#"{"requestId": "1", "approved": true, "remember": {"prefix": null}}"#;
    for (method, path, body, status, code, says) in [
        ("POST", "/sessions", "{", 400, 2001, "line 1"),
        ("POST", "/sessions", "[]", 400, 2001, "JSON object"),
        ("POST", "/sessions", r#"{"permissionLevel": "ROOT"}"#, 400, 2001, "READ_ONLY"),
        ("POST", "/sessions", r#"{"tokenBudget": 0.5}"#, 400, 2001, "integer"),
        ("POST", "/sessions", r#"{"tokenBudget": -1e6}"#, 400, 2001, "negative"),
        ("POST", "/sessions", &over_a_body, 413, 2003, "MAX_FRAME_BYTES"),
        ("GET", "/sessions?limit=many", "", 400, 2001, "digit"),
        ("GET", "/sessions/first", "", 400, 2001, "integer"),
        ("GET", "/sessions/999", "", 404, 3002, "999"),
        ("POST", "/sessions/ID/messages", "", 400, 2001, "content"),
        ("POST", "/sessions/ID/messages", &over_a_message, 413, 2003, "100"),
        ("POST", "/sessions/ID/approvals", null_prefix, 400, 2001, "Remember"),
        ("POST", "/sessions/ID/tools/delegate", "", 404, 3002, "delegate"),
        ("POST", "/sessions/ID/tools/spawn_subagent", "", 400, 2001, "invalid_arguments"),
        ("POST", "/sessions/ID/tools/check_subagent", r#"{"task_id": 999}"#, 404, 3002, "not_found"),
        ("PUT", "/sessions/ID", "", 405, 2002, "PATCH"),
        ("GET", "/nowhere", "", 404, 3002, "/api/v1/nowhere"),
    ] {
        let path = path.replace("ID", &session.to_string());
        let reply = Api::reply(rig.build(method, &path).body(body.to_owned())).await;
        assert_eq!((reply.0, &reply.1["code"]), (status, &json!(code)), "{method} {path}: {}", reply.1);
        assert!(reply.1.to_string().contains(says), "{method} {path}: {}", reply.1);
        let stranger = Api::reply(rig.with_token("wrong").build(method, &path).body(body.to_owned())).await;
        assert_eq!((stranger.0, &stranger.1["code"]), (401, &json!(1001)), "{method} {path}");
    }
}

#[tokio::test]
async fn a_spawn_past_the_limit_is_refused_until_a_child_finishes() {
    let rig = Rig::serving_with(&[("max_subagents", "1")]).await;
    let parent = rig.session().await;
    let first = rig.spawn(parent, "researcher", "first").await;
    let task = json!({"agent_type": "researcher", "task": "one too many"});
    let (status, reply) = rig.request("POST", &format!("/sessions/{parent}/tools/spawn_subagent"), task).await;
    assert_eq!((status, &reply["code"], &reply["reason"]), (429, &json!(3101), &json!("limit_reached")));
    first.turn.finish("done").await;
    rig.tool(parent, "wait_subagents", json!({})).await;
    rig.spawn(parent, "researcher", "second").await;
}

#[tokio::test]
async fn a_repeated_idempotency_key_gets_the_first_reply_even_after_a_crash() {
    async fn post(api: &Api, path: &str, body: Value) -> Value {
        let (status, mut reply) = Api::reply(api.build("POST", path).header("Idempotency-Key", "k").json(&body)).await;
        assert_eq!(status, 200, "{reply}");
        reply["data"].take()
    }
    let mut rig = Rig::serving().await;
    let (session, again) = tokio::join!(post(&rig, "/sessions", json!({})), post(&rig, "/sessions", json!({})));
    assert_eq!(session, again);
    assert_ne!(post(&rig.add_user("other").await, "/sessions", json!({})).await["id"], session["id"]);

    let path = format!("/sessions/{}/tools/spawn_subagent", session["id"]);
    let task = json!({"agent_type": "researcher", "task": "only once"});
    let spawned = post(&rig, &path, task.clone()).await;
    rig.crash().await;
    assert_eq!(post(&rig, &path, task).await, spawned);
    assert_eq!(pluck(&rig.executions(session["id"].as_i64().unwrap()).await, "id"), json!([spawned["task_id"]]));
}

#[tokio::test]
async fn a_transcript_is_read_backwards_in_whole_turns() {
    let rig = Rig::serving().await;
    let session = rig.session().await;
    for answer in ["one", "two", "three"] {
        rig.begin(session, "chat").await.finish(answer).await;
        rig.phase(session, "COMPLETED").await;
    }
    let path = format!("/sessions/{session}/messages?roundLimit=2");
    let newest = rig.get(&path).await;
    let oldest = rig.get(&format!("{path}&beforeMessageId={}", newest["nextBeforeMessageId"])).await;
    assert_eq!(pluck(&newest["messages"], "content"), json!(["[[chat]] begin", "two", "[[chat]] begin", "three"]));
    assert_eq!(pluck(&oldest["messages"], "content"), json!(["[[chat]] begin", "one"]));
    assert_eq!((&newest["hasMore"], &oldest["hasMore"]), (&json!(true), &json!(false)));
}

#[tokio::test]
async fn sessions_are_listed_renamed_and_deleted() {
    let rig = Rig::serving().await;
    let (old, new) = (rig.session().await, rig.session().await);
    rig.data("PATCH", &format!("/sessions/{old}"), json!({"title": "100% Login"})).await;
    for (query, ids) in [("", vec![new, old]), (&format!("before={new}"), vec![old]), ("keyword=%25+log", vec![old])] {
        assert_eq!(pluck(&rig.get(&format!("/sessions?{query}")).await, "id"), json!(ids), "{query}");
    }
    let child = rig.spawn(old, "researcher", "child").await;
    rig.data("DELETE", &format!("/sessions/{old}"), json!(null)).await;
    child.turn.hung_up().await;
    assert_eq!(rig.request("GET", &format!("/sessions/{}", child.id), json!(null)).await.0, 404);
    assert_eq!(pluck(&rig.get("/sessions").await, "id"), json!([new]));
}

#[tokio::test]
async fn the_description_needs_no_token_and_every_reference_in_it_resolves() {
    let rig = Rig::serving().await;
    let (status, served) = rig.with_token("wrong").request("GET", "/openapi.json", json!(null)).await;
    let printed = rig.run(&["openapi"]).await.unwrap();
    assert_eq!((status, &served), (200, &serde_json::from_str(&printed).unwrap()));
    let references = printed.split(r##""$ref": "#"##).skip(1).map(|rest| rest.split_once('"').unwrap().0);
    for pointer in references.chain(["/components/schemas/ServerFrame", "/components/schemas/ClientFrame"]) {
        assert!(served.pointer(pointer).is_some(), "{pointer}");
    }
    let body = &served["paths"]["/api/v1/sessions/{id}/tools/cancel_subagent"]["post"]["requestBody"];
    let task_id = &body["content"]["application/json"]["schema"]["properties"]["task_id"];
    assert_eq!((&body["required"], &task_id["type"]), (&json!(true), &json!(["integer", "string"])));
}

#[tokio::test]
async fn a_failure_does_not_quote_a_long_value_whole() {
    let rig = Rig::serving().await;
    let (wait, long) = (format!("/sessions/{}/tools/wait_subagents", rig.session().await), "x".repeat(100_000));
    for (path, key, limit) in [("/sessions", "executionMode", 17_000), (wait.as_str(), "until", 2_100)] {
        let (status, reply) = rig.request("POST", path, json!({key: long})).await;
        let message = reply["message"].as_str().unwrap();
        assert!(status == 400 && message.len() < limit && message.contains("expected"), "{status} {message:.200}");
    }
}
