//! The background server, the commands around it, and `chat` without a terminal.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;

use crate::rig::{Api, MODEL_KEY, Rig, pluck, within};
use crate::run::end;

fn start(rig: &Rig, arguments: &[&str]) -> Child {
    rig.command_in_project(arguments).spawn().unwrap()
}

async fn json_of(rig: &Rig, arguments: &[&str]) -> Value {
    let (code, printed, error) = end(start(rig, &[arguments, &["--json"]].concat())).await;
    assert_eq!(code, Some(0), "{error}");
    serde_json::from_str(&printed).unwrap()
}

/// A conversation of one turn.
async fn converse(rig: &Rig, tag: &str, answer: &str) {
    let chat = start(rig, &["chat", &format!("[[{tag}]] go")]);
    rig.model.next(tag).await.finish(answer).await;
    assert_eq!(end(chat).await.0, Some(0));
}

#[tokio::test]
async fn clients_that_start_at_once_share_one_server_on_a_free_port_until_it_is_stopped() {
    let (mut rig, taken) = (Rig::new().await, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    rig.set("listen", taken.local_addr().unwrap());
    assert_eq!(json_of(&rig, &["status"]).await, json!({"running": false}));
    let lists = futures::future::join_all((0..4).map(|_| json_of(&rig, &["sessions"]))).await;
    assert_eq!(json!(lists), json!([[], [], [], []]));
    let log = std::fs::read_to_string(rig.folder().join("data/server.log")).unwrap();
    assert!(!log.contains("error"), "{log}");

    let admin = rig.background().await;
    assert_eq!(admin.with_token("a guess").request("GET", "/sessions", Value::Null).await.0, 401);
    assert_eq!(admin.request("POST", "/auth/sign-in-codes", json!({})).await.0, 403);
    assert_eq!(rig.folder().join("data/server.json").metadata().unwrap().permissions().mode() & 0o077, 0);
    rig.run(&["stop"]).await.unwrap();
    assert_eq!(json_of(&rig, &["status"]).await, json!({"running": false}));
}

#[tokio::test]
async fn an_idle_server_of_another_version_is_replaced_and_a_busy_one_is_kept() {
    let rig = Rig::new().await;
    let chat = start(&rig, &["chat", "[[parent]] go"]);
    let turn = rig.model.next("parent").await;
    let path = rig.folder().join("data/server.json");
    let mut file: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    file["version"] = "0.0.1".into();
    std::fs::write(&path, file.to_string()).unwrap();
    let said = end(start(&rig, &["sessions"])).await.2;
    assert!(said.contains("version 0.0.1") && said.contains("it stays"), "{said}");

    turn.finish("Done").await;
    end(chat).await;
    within("a replacement", async { while !end(start(&rig, &["sessions"])).await.2.contains("replaced") {} }).await;
    assert_ne!(json_of(&rig, &["status"]).await["pid"], file["pid"]);
}

#[tokio::test]
async fn each_piped_line_is_a_message_and_only_answers_are_printed() {
    let rig = Rig::new().await;
    let mut chat = rig.command_in_project(&[]).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = chat.stdin.take().unwrap();
    input.write_all("\u{feff}[[parent]] one\r\n\r\n".as_bytes()).await.unwrap();
    crate::run::spawn_and_wait(&rig).await;
    rig.model.next("child").await.finish("The report").await;
    let turn = rig.model.next("parent").await;
    input.write_all(b"two").await.unwrap();
    drop(input);
    turn.finish("**First**").await;
    let turn = rig.model.next("parent").await;
    assert!(turn.text().ends_with("two"));
    turn.finish("Second").await;
    let (code, answers, log) = end(chat).await;
    assert_eq!((code, answers.as_str()), (Some(0), "**First**\nSecond\n"), "{log}");

    let chat = start(&rig, &["chat", "--continue", "three"]);
    rig.model.next("parent").await.fail(400, "No such luck").await;
    let (code, answers, log) = end(chat).await;
    assert!(code == Some(1) && answers.is_empty() && log.contains("No such luck"), "{log}");
}

#[tokio::test]
async fn sessions_are_listed_by_folder_and_opened_signed_in() {
    let mut rig = Rig::new().await;
    converse(&rig, "parent", "Done").await;
    let id = json_of(&rig, &["sessions"]).await[0]["id"].to_string();
    assert_eq!(rig.run(&["sessions", "--json"]).await.unwrap(), "[]");
    assert!(rig.run(&["sessions", "--all"]).await.unwrap().contains("[[parent]] go"));

    let link = rig.set_variable("BROWSER", "true").run(&["open", &id]).await.unwrap();
    let code = link.split_once("#signin=").unwrap().1.strip_suffix(&format!("&session={id}")).unwrap();
    let stranger = rig.background().await.with_token("none");
    for expected in [200, 401] {
        assert_eq!(stranger.request("POST", "/auth/sign-in", json!({"code": code})).await.0, expected);
    }
    assert!(rig.run(&["open", "999"]).await.unwrap_err().contains("no session 999"));
}

#[tokio::test]
async fn a_session_has_its_own_clients_variables_and_model_and_no_other_users_does() {
    let mut rig = Rig::new().await;
    for (name, environment, expected) in [("one", "/first", "[/first][]"), ("two", "", "[][]")] {
        rig.set("model", name).set_variable("A_SECRET", "hidden");
        let mut command = rig.command_in_project(&["chat", "--permission", "full", &format!("[[{name}]] go")]);
        let chat =
            command.envs([("VIRTUAL_ENV", environment)].into_iter().filter(|(_, path)| !path.is_empty())).spawn();
        let turn = rig.model.next(name).await;
        assert_eq!(turn.body["model"], name);
        turn.call("shell", json!({"command": "printf [$VIRTUAL_ENV][$A_SECRET]"})).await;
        let turn = rig.model.next(name).await;
        assert_eq!(turn.result()["output"], expected);
        turn.finish("Done").await;
        end(chat.unwrap()).await;
    }
    let admin = rig.background().await;
    let member = admin.with_token(&rig.run(&["user", "add", "member"]).await.unwrap());
    for (user, expected) in [(admin, "two"), (member, "demo")] {
        assert_eq!(user.post("/sessions", json!({})).await["modelName"], expected);
    }
}

#[tokio::test]
async fn the_keys_of_the_client_that_started_the_server_go_with_no_other_users_request() {
    let mut rig = Rig::new().await;
    let file = rig.folder().join("config.toml");
    let table = "key_env = 'OWN_KEY'\nheaders = { x-secret = '${OWN_KEY}', x-team = 'core' }";
    std::fs::write(&file, format!("[models.own]\nurl = '{}'\n{table}", rig.model.url)).unwrap();
    rig.set("model", "").set("model_url", "").set("model_key", "").set("config", file.display());
    rig.set_variable("OWN_KEY", MODEL_KEY);
    let chat = start(&rig, &["chat", "[[owner]] go"]);
    let owners = rig.model.next("owner").await;
    assert_eq!(owners.head.matches(MODEL_KEY).count(), 2);

    let member = rig.background().await.with_token(&rig.run(&["user", "add", "member"]).await.unwrap());
    let session = member.post("/sessions", json!({})).await["id"].clone();
    member.post(&format!("/sessions/{session}/messages"), json!({"content": "[[member]] go"})).await;
    let head = rig.model.next("member").await.head;
    assert!(head.contains("x-team: core") && !head.contains(MODEL_KEY), "{head}");
    owners.finish("Done").await;
    end(chat).await;
}

#[tokio::test]
async fn after_a_restart_a_run_waits_for_its_key_which_is_stored_nowhere() {
    let mut rig = Rig::new().await;
    let chat = start(&rig, &["chat", "[[parent]] go"]);
    let _unanswered = rig.model.next("parent").await;
    rig.run(&["stop"]).await.unwrap();
    assert_eq!(end(chat).await.0, Some(1));
    let grep = std::process::Command::new("grep").args(["-r", MODEL_KEY]).arg(rig.folder()).output().unwrap();
    assert_eq!(grep.status.code(), Some(1), "{grep:?}");

    let url = rig.model.url.clone();
    rig.set("model", "").set("model_url", "").set("model_key", "");
    let mut chat = start(&rig, &["--continue"]);
    let mut log = BufReader::new(chat.stderr.take().unwrap()).lines();
    within("the notice", async { while !log.next_line().await.unwrap().unwrap().contains("to bring its key") {} })
        .await;

    rig.set("model", "fake").set("model_url", url).set("model_key", MODEL_KEY);
    json_of(&rig, &["sessions"]).await;
    rig.model.next("parent").await.finish("Resumed").await;
    assert_eq!(end(chat).await.1, "Resumed\n");
}

#[tokio::test]
async fn a_model_is_changed_only_between_runs() {
    let mut rig = Rig::new().await;
    let file = rig.folder().join("config.toml");
    std::fs::write(&file, format!("[models.other]\nurl = '{}'", rig.model.url)).unwrap();
    rig.set("config", file.display()).serve().await;
    let session = rig.session().await;
    let path = format!("/sessions/{session}");
    let change = async |name: &str| rig.request("PATCH", &path, json!({"modelName": name, "title": name})).await.0;
    let turn = rig.begin(session, "parent").await;
    assert_eq!((change("other").await, change("absent").await), (409, 400));
    assert_eq!(rig.get(&path).await["title"], "[[parent]] begin");
    turn.finish("Done").await;
    rig.phase(session, "COMPLETED").await;
    assert_eq!(change("other").await, 200);
    rig.crash().await;
    assert_eq!(rig.begin(session, "parent").await.body["model"], "other");
}

#[tokio::test]
async fn a_compaction_on_request_makes_one_model_call_and_fails_visibly() {
    let rig = Rig::serving().await;
    let session = rig.session().await;
    let (api, path): (&Api, _) = (&rig, format!("/sessions/{session}/compact"));
    assert_eq!(api.request("POST", &path, json!({})).await.0, 409);
    let turn = rig.begin(session, "parent").await;
    assert_eq!(api.request("POST", &path, json!({})).await.0, 409);
    turn.finish(&"A long answer. ".repeat(200)).await;
    rig.phase(session, "COMPLETED").await;
    for (summary, phase) in [("", "FAILED"), ("THE-SUMMARY", "COMPLETED")] {
        api.post(&path, json!({})).await;
        rig.model.next("parent").await.finish(summary).await;
        rig.phase(session, phase).await;
    }
    let text = rig.begin(session, "parent").await.text();
    assert!(text.contains("THE-SUMMARY") && !text.contains("A long answer") && text.ends_with("begin"), "{text}");
}

#[tokio::test]
async fn pruning_removes_old_runs_but_none_with_a_worktree() {
    let rig = Rig::new().await;
    let stores = ["plain", "unmerged"].map(|name| rig.folder().join("data/runs/folder").join(name));
    for (store, file) in stores.iter().zip(["midcourse.db", "worktrees/1/abc/work.txt"]) {
        std::fs::create_dir_all(store.join(file).parent().unwrap()).unwrap();
        std::fs::write(store.join(file), "").unwrap();
    }
    for (flags, expected) in
        [(&[][..], [true, true]), (&["--days=0", "--dry-run"], [true, true]), (&["--days=0"], [false, true])]
    {
        let printed = rig.run(&[&["prune"], flags].concat()).await.unwrap();
        assert_eq!(stores.each_ref().map(|store| store.exists()), expected, "{printed}");
    }
}

#[tokio::test]
async fn a_worktree_is_applied_from_the_shell_and_only_then_pruned() {
    let rig = Rig::new().await;
    let init = "git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m First";
    assert!(std::process::Command::new("sh").args(["-c", init]).current_dir(rig.project()).status().unwrap().success());
    let chat = start(&rig, &["chat", "[[parent]] go"]);
    let task = json!({"agent_type": "coder", "task": "[[child]] work", "isolation": "worktree"});
    rig.model.next("parent").await.call("spawn_subagent", task).await;
    rig.model.next("parent").await.call("wait_subagents", json!({})).await;
    rig.model.next("child").await.call("write_file", json!({"path": "a.txt", "content": "made"})).await;
    rig.model.next("child").await.finish("Made.").await;
    rig.model.next("parent").await.finish("Done").await;
    end(chat).await;

    for (command, expected) in [
        ("prune", "nothing to remove"),
        ("apply", "Applied"),
        ("prune", "and 1 worktree."),
        ("prune", "nothing to remove"),
    ] {
        let (_, printed, error) = end(start(&rig, &[command])).await;
        assert!(printed.contains(expected), "{printed}{error}");
    }
    assert!(rig.project().join("a.txt").exists());
    assert_eq!(pluck(&json_of(&rig, &["sessions"]).await, "phase"), json!(["COMPLETED"]));
}

#[tokio::test]
async fn setup_saves_only_a_model_that_answers_and_keeps_its_key_private() {
    let mut rig = Rig::new().await;
    let (url, file) = (rig.model.url.clone(), rig.folder().join("settings/config.toml"));
    std::fs::create_dir(file.parent().unwrap()).unwrap();
    let before = "\u{feff}# Mine\r\n[limits]\r\nmax_rounds = 7\r\n";
    std::fs::write(&file, before).unwrap();
    rig.set("model", "").set("model_url", "").set("config", file.display());
    let arguments = ["setup", "--model-url", &url, "--model", "org/big.1"];
    let setup = start(&rig, &arguments);
    rig.model.next("untagged").await.fail(401, "Wrong key").await;
    assert_eq!((end(setup).await.0, std::fs::read_to_string(&file).unwrap()), (Some(1), before.into()));

    let setup = start(&rig, &arguments);
    rig.model.next("untagged").await.finish("OK").await;
    assert_eq!(end(setup).await.0, Some(0));
    let (saved, keys) = (std::fs::read_to_string(&file).unwrap(), file.with_file_name("keys.toml"));
    assert!(saved.contains("# Mine") && saved.contains("max_rounds = 7") && !saved.contains(MODEL_KEY), "{saved}");
    assert!(std::fs::read_to_string(&keys).unwrap().contains(MODEL_KEY));
    assert_eq!(keys.metadata().unwrap().permissions().mode() & 0o077, 0);

    let chat = start(rig.set("model_key", ""), &["chat", "[[parent]] go"]);
    let turn = rig.model.next("parent").await;
    assert_eq!(turn.body["model"], "org/big.1");
    turn.finish("Hello").await;
    assert_eq!(end(chat).await.1, "Hello\n");
}
