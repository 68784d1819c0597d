//! Users, tokens, ownership, and what only an admin may do.

use serde_json::json;

use crate::rig::{MODEL_KEY, Rig, Socket, TOKEN, pluck};

#[tokio::test]
async fn another_user_can_neither_see_nor_touch_a_tree() {
    let rig = Rig::serving().await;
    let parent = rig.session().await;
    let (child, other) = (rig.spawn(parent, "researcher", "child").await, rig.add_user("other").await);
    let body = json!({"content": "hello", "requestId": "r", "approved": true, "answers": []});
    let mut socket = other.socket().await;
    for session in [parent, child.id] {
        for (method, routes) in [
            ("GET", &["", "/messages", "/subagents", "/side-tasks", "/executions", "/prompts"][..]),
            ("POST", &["/messages", "/cancel", "/side-tasks", "/approvals", "/answers", "/tools/check_subagent"]),
            ("PATCH", &[""]),
            ("DELETE", &[""]),
        ] {
            for path in routes.iter().map(|route| format!("/sessions/{session}{route}")) {
                let body = if method == "POST" { body.clone() } else { json!(null) };
                assert_eq!(other.request(method, &path, body).await.0, 403, "{method} {path}");
            }
        }
        for kind in ["subscribe", "send_message", "cancel", "create_side_session", "approval_result"] {
            socket.send(json!({"type": kind, "sessionId": session, "data": body})).await;
            socket.expect("error", session, json!({})).await;
        }
    }
    child.turn.finish("private").await;
    rig.phase(child.id, "COMPLETED").await;
    socket.send(json!({"type": "ping"})).await;
    socket.expect("pong", None, json!({})).await;
    assert!(
        socket.events.iter().all(|event| ["connected", "error", "pong"].contains(&event["type"].as_str().unwrap()))
    );
    assert_eq!(other.get("/sessions").await, json!([]));
}

#[tokio::test]
async fn only_an_admin_gets_an_unsandboxed_command_onto_the_server() {
    let rig = Rig::serving().await;
    let user = rig.add_user("user").await;
    let session = user.session().await;
    for (method, path, body) in [
        ("POST", "/sessions".into(), json!({"permissionLevel": "FULL"})),
        ("POST", "/sessions".into(), json!({"workspace": user.workspace(session).await})),
        ("PATCH", format!("/sessions/{session}"), json!({"permissionLevel": "FULL"})),
    ] {
        assert_eq!(user.request(method, &path, body.clone()).await.0, 403, "{body}");
    }

    let (mut socket, outside) = (user.watch(session).await, rig.folder().join("outside"));
    user.say(session, "[[user]] begin").await;
    let command = json!({"command": format!("touch '{}'", outside.display()), "unsandboxed": true});
    rig.model.next("user").await.call("shell", command).await;
    let request = socket.expect("approval_request", session, json!({})).await["requestId"].take();
    let decision = |approved| json!({"requestId": request, "approved": approved});
    let path = format!("/sessions/{session}/approvals");
    assert_eq!(user.request("POST", &path, decision(true)).await.0, 403);
    socket.send(json!({"type": "approval_result", "sessionId": session, "data": decision(true)})).await;
    socket.expect("error", session, json!({})).await;
    user.post(&path, decision(false)).await;
    socket.expect("tool_call_result", session, json!({"status": "error"})).await;
    assert!(!outside.exists());
}

#[tokio::test]
async fn revoking_a_token_closes_its_sockets_and_no_others() {
    let rig = Rig::serving().await;
    let (other, mut survivor) = (rig.add_user("other").await, rig.socket().await);
    for from_another_process in [false, true] {
        let issued = rig.post("/tokens", json!({"label": "laptop"})).await;
        let (laptop, id) = (rig.with_token(issued["token"].as_str().unwrap()), issued["id"].to_string());
        let (mut socket, path) = (laptop.socket().await, format!("/tokens/{id}"));
        assert_eq!(pluck(&laptop.get("/tokens").await, "label"), json!(["MIDCOURSE_TOKEN", "laptop"]));
        assert_eq!(other.request("DELETE", &path, json!(null)).await.0, 404);
        match from_another_process {
            true => drop(rig.run(&["token", "revoke", &id]).await.unwrap()),
            false => drop(rig.data("DELETE", &path, json!(null)).await),
        }
        assert_eq!(socket.closed().await, Some(1008));
        assert_eq!(laptop.request("GET", "/users/me", json!(null)).await.0, 401);
        assert_eq!(Socket::open(&laptop, "").await.err(), Some(401));
    }
    survivor.subscribe(rig.session().await).await;
}

#[tokio::test]
async fn users_and_tokens_are_managed_from_the_command_line() {
    let mut rig = Rig::new().await;
    rig.run(&["user", "add", "ops", "--admin"]).await.unwrap();
    rig.serve().await;
    rig.add_user("bot").await;
    assert_eq!(rig.run(&["user", "list"]).await.unwrap(), "1\tadmin\tadmin\n2\tops\tadmin\n3\tbot\tuser");
    assert!(rig.run(&["user", "add", "bot"]).await.unwrap_err().contains("already"));
    assert!(rig.run(&["token", "add", "nobody"]).await.unwrap_err().contains("no user named"));

    let token = rig.run(&["token", "add", "bot", "--label", "nightly"]).await.unwrap();
    assert_eq!(rig.with_token(&token).get("/users/me").await, json!({"id": 3, "name": "bot", "isAdmin": false}));
    let listed = rig.run(&["token", "list", "bot"]).await.unwrap();
    assert!(listed.lines().count() == 2 && listed.ends_with("\tnightly") && !listed.contains(&token), "{listed}");
}

#[tokio::test]
async fn changing_the_configured_token_replaces_the_old_one() {
    let mut rig = Rig::serving().await;
    let session = rig.session().await;
    rig.set("token", "0012345").crash().await;
    assert_eq!(rig.request("GET", "/sessions", json!(null)).await.0, 401);
    assert_eq!(pluck(&rig.with_token("0012345").get("/sessions").await, "id"), json!([session]));
}

#[tokio::test]
async fn with_no_settings_the_server_names_the_demo_and_prints_a_link_that_works_once_and_until_sign_out() {
    let mut rig = Rig::serving_with(&[("token", ""), ("model", ""), ("model_url", ""), ("model_key", "")]).await;
    assert!(rig.printed().await.contains("a script and not a model"));
    let link = rig.printed().await;
    let (_, code) = link.split_once(&format!("http://{}/#signin=", rig.address)).unwrap();
    assert_eq!(rig.request("POST", "/auth/sign-in", json!({"code": "guess"})).await.0, 401);
    let signed_in = rig.post("/auth/sign-in", json!({"code": code})).await;
    assert_eq!(rig.request("POST", "/auth/sign-in", json!({"code": code})).await.0, 401);
    let admin = rig.with_token(signed_in["token"].as_str().unwrap());
    assert_eq!(admin.get("/users/me").await["isAdmin"], true);
    assert_eq!(pluck(&admin.get("/models/active").await, "scripted"), json!([true]));

    let pasted = rig.with_token(admin.post("/tokens", json!({})).await["token"].as_str().unwrap());
    for (caller, revoked, status) in [(&pasted, false, 200), (&admin, true, 401)] {
        assert_eq!(caller.post("/auth/sign-out", json!({})).await["revoked"], revoked);
        assert_eq!(caller.request("GET", "/users/me", json!({})).await.0, status);
    }
}

#[tokio::test]
async fn no_token_or_key_is_logged_stored_or_shown() {
    let rig = Rig::serving_with(&[("log", "trace")]).await;
    let session = rig.session().await;
    rig.begin(session, "parent").await.finish("done").await;
    rig.phase(session, "COMPLETED").await;
    assert!(rig.log().contains("GET /api/ws/stream 101"));
    let mut texts = vec![rig.log(), rig.get("/models/active").await.to_string(), rig.get("/tokens").await.to_string()];
    let files = std::fs::read_dir(rig.folder().join("data")).unwrap().map(|entry| entry.unwrap().path());
    texts.extend(files.flat_map(std::fs::read).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    assert!(!texts.iter().any(|text| text.contains(TOKEN) || text.contains(MODEL_KEY)));
}
