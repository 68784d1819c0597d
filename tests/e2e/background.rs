//! Background commands and live output, on the server and on an executor alike.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::net::unix::pipe;

use crate::local::Executor;
use crate::rig::{Rig, Socket, Turn};

/// Holds the FIFO `alive` open, from a process that has left its session too.
const SERVER: &str = "exec 3>alive; echo x > made; (setsid sleep 600 &); echo READY; sleep 600";

struct Place {
    rig: Rig,
    parent: i64,
    workspace: PathBuf,
    _executor: Option<Executor>,
}

impl Place {
    async fn new(mode: &str) -> Self {
        let rig = Rig::serving().await;
        let executor = if mode == "LOCAL" { Some(Executor::start(&rig).await) } else { None };
        let level = if mode == "LOCAL" || cfg!(no_sandbox) { "FULL" } else { "READ_WRITE" };
        let parent = rig.session_with(json!({"executionMode": mode, "permissionLevel": level})).await;
        let workspace = match &executor {
            Some(executor) => executor.root.clone(),
            None => rig.workspace(parent).await,
        };
        assert!(std::process::Command::new("mkfifo").arg(workspace.join("alive")).status().unwrap().success());
        Self { rig, parent, workspace, _executor: executor }
    }

    async fn call(&self, turn: Turn, tool: &str, arguments: Value) -> Turn {
        turn.call(tool, arguments).await;
        self.rig.model.next("agent").await
    }

    /// Returns the process's id, and the FIFO's reading end, once the server is under way.
    async fn start_server(&self, turn: Turn) -> (Turn, Value, File) {
        let alive = pipe::OpenOptions::new().open_receiver(self.workspace.join("alive")).unwrap();
        let turn = self.call(turn, "shell", json!({"command": SERVER, "background": true})).await;
        let id = turn.result()["process_id"].clone();
        let turn = self.call(turn, "check_process", json!({"process_id": id, "until": "READY"})).await;
        assert_eq!(turn.result(), json!({"output": "READY\n", "running": true, "found": true}));
        let mut alive = File::from(alive.into_nonblocking_fd().unwrap());
        assert!(!has_ended(&mut alive));
        (turn, id, alive)
    }
}

/// Does not wait.
fn has_ended(alive: &mut File) -> bool {
    alive.read_to_end(&mut Vec::new()).is_ok()
}

#[tokio::test]
async fn a_background_command_is_checked_waited_for_and_stopped() {
    for mode in ["CLOUD", "LOCAL"] {
        let place = Place::new(mode).await;
        let (turn, id, mut alive) = place.start_server(place.rig.begin(place.parent, "agent").await).await;
        let turn = place.call(turn, "check_process", json!({"process_id": id.to_string()})).await;
        assert_eq!(turn.result(), json!({"output": "", "running": true}));
        let turn = place.call(turn, "stop_process", json!({"process_id": id})).await;
        assert_eq!((&turn.result()["running"], has_ended(&mut alive)), (&json!(false), true));

        let turn = place.call(turn, "shell", json!({"command": "echo built; exit 3", "background": true})).await;
        let wait = json!({"process_id": turn.result()["process_id"], "wait_seconds": 600});
        let turn = place.call(turn, "check_process", wait).await;
        assert_eq!(turn.result(), json!({"exit_code": 3, "output": "built\n", "running": false}));
        let turn = place.call(turn, "stop_process", json!({"process_id": 999})).await;
        assert!(turn.result().to_string().contains("no process 999"), "{}", turn.result());
    }
}

#[tokio::test]
async fn a_childs_background_commands_have_ended_when_its_run_has_however_that_ends() {
    for mode in ["CLOUD", "LOCAL"] {
        let place = Place::new(mode).await;
        let (rig, parent) = (&place.rig, place.parent);
        let child = rig.spawn(parent, "coder", "agent").await;
        let follow_up =
            || rig.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "again"}));
        let outcome = async || rig.tool(parent, "wait_subagents", json!({})).await["results"][0].take();

        let (_open, old_id, mut alive) = place.start_server(child.turn).await;
        follow_up().await;
        assert!(has_ended(&mut alive), "{mode}: a correction");
        let turn = place.call(rig.model.next("agent").await, "check_process", json!({"process_id": old_id})).await;
        assert!(turn.result().to_string().contains("no process"), "{}", turn.result());

        let (turn, _, mut alive) = place.start_server(turn).await;
        turn.finish("Done").await;
        let completed = outcome().await;
        assert_eq!((&completed["result"], has_ended(&mut alive)), (&json!("Done"), true), "{mode}");
        assert_eq!(completed["files_changed"], json!(["made"]), "{mode}");

        follow_up().await;
        let (turn, _, mut alive) = place.start_server(rig.model.next("agent").await).await;
        turn.fail(400, "No such model").await;
        assert_eq!((&outcome().await["status"], has_ended(&mut alive)), (&json!("FAILED"), true), "{mode}");

        let task_id = follow_up().await["task_id"].take();
        let (_open, _, mut alive) = place.start_server(rig.model.next("agent").await).await;
        rig.tool(parent, "cancel_subagent", json!({"task_id": task_id})).await;
        assert!(has_ended(&mut alive), "{mode}: a cancel");
    }
}

#[tokio::test]
async fn a_parents_background_commands_end_with_a_crash_and_with_its_answer() {
    let mut place = Place::new("CLOUD").await;
    let (_open, _, mut alive) = place.start_server(place.rig.begin(place.parent, "agent").await).await;
    place.rig.crash().await;
    assert!(has_ended(&mut alive));

    let (turn, _, mut alive) = place.start_server(place.rig.model.next("agent").await).await;
    turn.finish("Done").await;
    place.rig.phase(place.parent, "COMPLETED").await;
    assert!(has_ended(&mut alive));
}

#[tokio::test]
async fn the_seventeenth_background_command_is_refused() {
    let place = Place::new("CLOUD").await;
    let calls = vec![("shell", json!({"command": "sleep 600", "background": true})); 17];
    place.rig.begin(place.parent, "agent").await.calls(&calls).await;
    let turn = place.rig.model.next("agent").await;
    assert_eq!(turn.text().matches(r#""running":true"#).count(), 16);
    assert!(turn.result().to_string().contains("16 are running"), "{}", turn.result());
}

#[tokio::test]
async fn output_reaches_watchers_late_ones_and_the_parent_and_outlasts_a_correction() {
    for mode in ["CLOUD", "LOCAL"] {
        let place = Place::new(mode).await;
        let (rig, child) = (&place.rig, place.rig.spawn(place.parent, "coder", "agent").await);
        let mut early = rig.watch(child.id).await;
        child.turn.call("shell", json!({"command": "echo $((6 * 7)) passed; sleep 600"})).await;
        let delta = early.expect("tool_output_delta", child.id, json!({"delta": "42 passed\n"})).await;
        rig.watch(child.id).await.expect("tool_output_delta", child.id, delta).await;
        let progress = rig.tool(place.parent, "check_subagent", json!({"task_id": child.task_id})).await;
        assert_eq!(progress["recent_output"], "42 passed\n");

        rig.tool(place.parent, "subagent_followup", json!({"child_session_id": child.id, "task": "again"})).await;
        assert_eq!(rig.model.next("agent").await.result()["output"], "42 passed\n");
    }
}

#[tokio::test]
async fn an_older_executor_is_sent_no_argument_that_it_would_drop() {
    let rig = Rig::serving().await;
    let mut executor = Socket::open(&rig, "client=executor").await.unwrap();
    let parent = rig.session_with(json!({"executionMode": "LOCAL", "permissionLevel": "FULL"})).await;
    let mut turn = rig.begin(parent, "agent").await;
    for (name, value) in [("cwd", json!("web")), ("background", json!(true))] {
        turn.call("shell", json!({"command": "rm -r out", name: value})).await;
        turn = rig.model.next("agent").await;
        assert!(turn.result()["error"].as_str().unwrap().contains(&format!("has no `{name}`")), "{}", turn.result());
    }
    turn.call("shell", json!({"command": "ls", "background": false})).await;
    let sent = executor.expect("tool_execute", parent, json!({})).await;
    assert!(sent["arguments"].as_str().unwrap().contains("ls"), "{sent}");
}
