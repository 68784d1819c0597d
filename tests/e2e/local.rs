//! A real `midcourse local` process, running the tools of a real server's LOCAL sessions.

use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::json;
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Lines};
use tokio::process::{self, ChildStderr};

use crate::images::{GIF, GIF_URL, images_in};
use crate::rig::{Child, Rig, TOKEN, Turn, pluck, within};
use crate::run::signal;

pub struct Executor {
    process: process::Child,
    log: Lines<BufReader<ChildStderr>>,
    pub root: PathBuf,
}

/// A command that runs until it is ended, and holds a pipe open for as long as it lives.
struct Endless {
    pid: Pid,
    pipe: BufReader<File>,
}

impl Executor {
    pub async fn start(rig: &Rig) -> Self {
        let root = rig.folder().join("root");
        std::fs::create_dir_all(&root).unwrap();
        let mut command = rig.command(&["local", "--server", &format!("http://{}", rig.address), "--root", "root"]);
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(process.stderr.take().unwrap()).lines();
        let mut executor = Self { process, log, root };
        executor.expect("Connected").await;
        executor
    }

    async fn expect(&mut self, text: &str) {
        loop {
            let line = within(text, self.log.next_line()).await.unwrap().expect("the executor exited");
            assert!(!line.contains(TOKEN), "{line}");
            if line.contains(text) {
                return;
            }
        }
    }

    async fn run_endless(&self, turn: Turn) -> Endless {
        let path = self.root.join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        turn.call("shell", json!({"command": "exec 3>pipe; rm pipe; echo $$ >&3; exec sleep 600"})).await;
        let mut pipe = BufReader::new(within("the command's start", File::open(path)).await.unwrap());
        let mut pid = String::new();
        pipe.read_line(&mut pid).await.unwrap();
        Endless { pid: Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), pipe }
    }
}

impl Endless {
    async fn ended(mut self) {
        assert_eq!(within("the command's end", self.pipe.read(&mut [0])).await.unwrap(), 0);
    }
}

/// A LOCAL parent, and its coder.
async fn local_child(rig: &Rig, level: &str, workspace: &str) -> (i64, Child) {
    let parent = json!({"executionMode": "LOCAL", "permissionLevel": level, "workspace": workspace});
    let parent = rig.session_with(parent).await;
    (parent, rig.spawn(parent, "coder", "child").await)
}

#[tokio::test]
async fn a_childs_command_is_approved_and_run_under_the_root() {
    let rig = Rig::serving().await;
    let mut executor = Executor::start(&rig).await;
    let (_, child) = local_child(&rig, "READ_WRITE", executor.root.to_str().unwrap()).await;
    let mut socket = rig.watch(child.id).await;
    child.turn.call("shell", json!({"command": "echo ran $MIDCOURSE_TOKEN | tee proof"})).await;
    let request = socket.expect("approval_request", child.id, json!({"toolName": "shell"})).await;
    assert!(!executor.root.join("proof").exists());

    let decision = json!({"requestId": request["requestId"], "approved": true});
    socket.send(json!({"type": "approval_result", "sessionId": child.id, "data": decision})).await;
    assert_eq!(rig.model.next("child").await.result()["output"], "ran\n");
    assert!(executor.root.join("proof").exists());
    executor.expect("tee proof → exit 0").await;
}

#[tokio::test]
async fn a_workspaces_instructions_come_from_its_executor() {
    let rig = Rig::serving().await;
    assert!(
        local_child(&rig, "FULL", "").await.1.turn.text().contains("has an AGENTS.md, or else a CLAUDE.md, read it")
    );

    let (rig, files) = (Rig::serving().await, [("AGENTS.md", ""), ("CLAUDE.md", "\u{feff}One\r\nTwo\r\n")]);
    let executor = Executor::start(&rig).await;
    for (name, text) in files {
        std::fs::write(executor.root.join(name), text).unwrap();
    }
    // A call that has been answered shows that the server knows the executor.
    let (_, first) = local_child(&rig, "FULL", "").await;
    first.turn.call("glob_search", json!({"pattern": "*"})).await;
    let _open = rig.model.next("child").await;
    assert!(local_child(&rig, "FULL", "").await.1.turn.text().contains("from its CLAUDE.md:\n\nOne\nTwo\n\n"));
}

#[tokio::test]
async fn what_a_corrected_command_had_changed_is_listed() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    let (parent, child) = local_child(&rig, "FULL", "").await;
    let path = executor.root.join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    child.turn.call("shell", json!({"command": "echo half > written; exec sleep 600 > pipe"})).await;
    let _pipe = within("the command's start", File::open(path)).await.unwrap();
    rig.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "Stop there"})).await;
    rig.model.next("child").await.finish("Done").await;
    assert_eq!(rig.tool(parent, "wait_subagents", json!({})).await["results"][0]["files_changed"], json!(["written"]));
}

#[tokio::test]
async fn file_changes_and_what_was_read_travel_with_the_results() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    let (parent, child) = local_child(&rig, "READ_WRITE", "").await;
    child.turn.call("write_file", json!({"path": "a.txt", "content": "one\n"})).await;
    let turn = rig.model.next("child").await;
    std::fs::write(executor.root.join("a.txt"), "the user's edit\n").unwrap();
    turn.call("write_file", json!({"path": "a.txt", "content": "two\n"})).await;
    rig.model.next("child").await.finish("Done.").await;

    let results = rig.tool(parent, "wait_subagents", json!({})).await["results"].take();
    assert_eq!(pluck(&results, "files_changed"), json!([["a.txt"]]));
    assert_eq!(std::fs::read_to_string(executor.root.join("a.txt")).unwrap(), "the user's edit\n");
}

#[tokio::test]
async fn a_workspace_that_leads_out_of_the_root_is_refused() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    std::os::unix::fs::symlink(rig.folder(), executor.root.join("out")).unwrap();
    let (_, child) = local_child(&rig, "FULL", "out").await;
    child.turn.call("write_file", json!({"path": "escaped", "content": ""})).await;
    assert!(rig.model.next("child").await.text().contains("not a folder under this executor's root"));
    assert!(!rig.folder().join("escaped").exists());
}

#[tokio::test]
async fn a_correction_cuts_a_command_short_and_leaves_no_process() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    let (parent, child) = local_child(&rig, "FULL", "").await;
    let command = executor.run_endless(child.turn).await;
    let followup = rig.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "Turn"})).await;
    assert_eq!(followup["corrected"], true);
    assert!(test_kill_process(command.pid).is_err());
    assert!(rig.model.next("child").await.text().ends_with("Turn"));
}

#[tokio::test]
async fn killing_the_executor_in_mid_call_gives_outcome_unknown_and_the_run_carries_on() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    let (_, child) = local_child(&rig, "FULL", "").await;
    let command = executor.run_endless(child.turn).await;
    signal(&executor.process, Signal::KILL);
    command.ended().await;
    let turn = rig.model.next("child").await;
    assert!(turn.text().to_lowercase().contains("outcome unknown"), "{}", turn.text());

    let _restarted = Executor::start(&rig).await;
    turn.call("shell", json!({"command": "echo again"})).await;
    assert_eq!(rig.model.next("child").await.result()["output"], "again\n");
}

#[tokio::test]
async fn an_executor_that_loses_the_server_ends_its_calls_and_comes_back() {
    let mut rig = Rig::serving().await;
    let mut executor = Executor::start(&rig).await;
    let (_, child) = local_child(&rig, "FULL", "").await;
    let command = executor.run_endless(child.turn).await;
    let address = rig.address.clone();
    rig.set("listen", address).crash().await;
    command.ended().await;
    executor.expect("Connected").await;
    rig.model.next("child").await.call("shell", json!({"command": "echo again"})).await;
    assert_eq!(rig.model.next("child").await.result()["output"], "again\n");
}

#[tokio::test]
async fn a_refused_token_ends_the_executor_and_is_not_printed() {
    let rig = Rig::serving().await;
    let error =
        rig.run(&["local", "--server", &format!("ws://{}", rig.address), "--token", "WRONG"]).await.unwrap_err();
    assert!(error.contains("refused the token") && !error.contains("WRONG"), "{error}");
    assert!(!rig.run(&["local", "--help"]).await.unwrap().contains(TOKEN));
}

#[tokio::test]
async fn the_project_is_read_through_the_executor_and_its_agent_files_again_after_a_restart() {
    let mut rig = Rig::serving().await;
    let mut executor = Executor::start(&rig).await;
    crate::agents::make_project(&executor.root);
    let (parent, child) = local_child(&rig, "FULL", "api").await;
    crate::agents::assert_told_of_project(&child.turn, &executor.root);
    assert!(child.turn.text().contains("OWN CODER"));

    let address = rig.address.clone();
    rig.set("listen", address).crash().await;
    executor.expect("Connected").await;
    assert!(rig.spawn(parent, "coder", "later").await.turn.text().contains("OWN CODER"));
}

#[tokio::test]
async fn an_image_travels_with_its_result() {
    let rig = Rig::serving().await;
    let executor = Executor::start(&rig).await;
    std::fs::write(executor.root.join("shot.gif"), GIF).unwrap();
    let (_, child) = local_child(&rig, "READ_WRITE", "").await;
    child.turn.call("read_file", json!({"path": "shot.gif"})).await;
    assert_eq!(images_in(&rig.model.next("child").await), [GIF_URL]);
}
