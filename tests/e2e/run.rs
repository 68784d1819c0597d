//! `midcourse run` without a terminal.

use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::rig::{Rig, within};

/// `midcourse run` in a project folder beside the rig's data.
pub fn command(rig: &Rig, arguments: &[&str]) -> Command {
    let project = rig.folder().join("project");
    std::fs::create_dir_all(&project).unwrap();
    let mut command = rig.command(&[&["run"], arguments].concat());
    command.current_dir(project).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn start(rig: &Rig, arguments: &[&str]) -> Child {
    command(rig, arguments).spawn().unwrap()
}

pub fn signal(process: &Child, signal: Signal) {
    kill_process(Pid::from_raw(process.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
}

/// The exit code, standard output and standard error.
pub async fn end(process: Child) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = within("the run's end", process.wait_with_output()).await.unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

/// Has the parent spawn a coder, known as `child`, and wait for it.
pub async fn spawn_and_wait(rig: &Rig) {
    let task = json!({"agent_type": "coder", "task": "[[child]] work"});
    rig.model.next("parent").await.call("spawn_subagent", task).await;
    rig.model.next("parent").await.call("wait_subagents", json!({})).await;
}

#[tokio::test]
async fn with_no_model_the_demo_reports_on_the_real_folder_and_corrects_a_child() {
    let mut rig = Rig::new().await;
    rig.set("model", "").set("model_url", "").set("model_key", "");
    let mut command = command(&rig, &["Show me around"]);
    std::fs::write(rig.folder().join("project/README.md"), "# Kettle\nIt boils water.\n").unwrap();
    std::fs::write(rig.folder().join("project/main.py"), "def boil():\n    pass  # TODO: whistle\n").unwrap();

    // The demo talks for some 20 seconds, which would leave a slow machine little of the usual wait.
    let mut demo = command.spawn().unwrap();
    _ = tokio::time::timeout(Duration::from_secs(120), demo.wait()).await;
    let (code, answer, log) = end(demo).await;
    assert_eq!(code, Some(0), "{log}");
    for expected in [
        "It boils water.",
        "def boil():",
        "TODO: whistle",
        "scripted demo",
        "So was the correction",
        "The rewind took back",
    ] {
        assert!(answer.contains(expected), "{expected} is not in {answer}");
    }
    assert!(!answer.contains("licence"), "{answer}");
    assert!(log.starts_with("No model is named") && log.contains("coder #4 corrected"), "{log}");
}

#[tokio::test]
async fn only_the_answer_goes_to_standard_output_and_the_log_holds_no_control_sequence() {
    let rig = Rig::new().await;
    let run = start(&rig, &["[[parent]] go"]);
    let mut turn = rig.model.next("parent").await;
    turn.say("Looking\x1b]0;title\x07 around.").await;
    turn.call("glob_search", json!({"pattern": "\x1b[2J*"})).await;
    rig.model.next("parent").await.finish("The answer.").await;

    let (code, answer, log) = end(run).await;
    assert_eq!((code, answer.as_str()), (Some(0), "The answer.\n"));
    assert!(log.contains("parent: Looking around.") && !log.contains(['\x1b', '\x07']), "{log:?}");
}

#[tokio::test]
async fn json_prints_every_frame_of_the_tree_and_nothing_else() {
    let rig = Rig::new().await;
    let run = start(&rig, &["--json", "[[parent]] go"]);
    spawn_and_wait(&rig).await;
    rig.model.next("child").await.finish("Report.").await;
    rig.model.next("parent").await.finish("Answer.").await;

    let (code, printed, _) = end(run).await;
    let frames = Vec::from_iter(printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let deltas = frames.iter().filter(|frame| frame["type"] == "content_delta");
    let deltas = Value::from_iter(deltas.map(|frame| json!([frame["sessionId"], frame["data"]["delta"]])));
    assert_eq!((code, deltas), (Some(0), json!([[2, "Report."], [1, "Answer."]])));
    assert_eq!(frames.last().unwrap()["data"]["phase"], "COMPLETED");
}

#[tokio::test]
async fn a_killed_or_terminated_run_resumes_with_its_child_and_then_keeps_its_answer() {
    for (sent, expected) in [(Signal::KILL, None), (Signal::TERM, Some(143))] {
        let rig = Rig::new().await;
        let run = start(&rig, &["[[parent]] go"]);
        rig.model
            .next("parent")
            .await
            .call("spawn_subagent", json!({"agent_type": "coder", "task": "[[child]]"}))
            .await;
        let open = (rig.model.next("parent").await, rig.model.next("child").await);
        signal(&run, sent);
        assert_eq!(end(run).await.0, expected);
        drop(open);

        let run = start(&rig, &["--resume"]);
        rig.model.next("parent").await.call("wait_subagents", json!({})).await;
        rig.model.next("child").await.finish("REPORT").await;
        let turn = rig.model.next("parent").await;
        assert_eq!(turn.text().matches("REPORT").count(), 1);
        turn.finish("Answer.").await;
        for run in [end(run).await, end(start(&rig, &["--resume"])).await] {
            assert_eq!((run.0, run.1.as_str()), (Some(0), "Answer.\n"), "{}", run.2);
        }
    }
}

#[tokio::test]
async fn a_level_given_on_resuming_holds_for_a_call_that_was_already_waiting() {
    let rig = Rig::new().await;
    let (run, project) = (start(&rig, &["--permission", "full", "[[parent]] go"]), rig.folder().join("project"));
    assert!(Command::new("mkfifo").arg(project.join("started")).status().await.unwrap().success());
    let calls = ["echo >started; exec sleep 600", "touch late"].map(|command| ("shell", json!({"command": command})));
    rig.model.next("parent").await.calls(&calls).await;
    within("the first command", tokio::fs::read(project.join("started"))).await.unwrap();
    signal(&run, Signal::KILL);
    end(run).await;

    let run = start(&rig, &["--resume", "--permission", "read-only"]);
    rig.model.next("parent").await.finish("Answer.").await;
    let (code, _, log) = end(run).await;
    assert!(code == Some(0) && log.contains("was denied shell") && !project.join("late").exists(), "{log}");
}

#[tokio::test]
async fn runs_work_side_by_side_and_resume_adds_to_the_latest() {
    let rig = Rig::new().await;
    let (older, older_turn) = (start(&rig, &["[[older]] go"]), rig.model.next("older").await);
    let newer = start(&rig, &["[[newer]] go"]);
    rig.model.next("newer").await.finish("First.").await;
    older_turn.finish("Old.").await;
    assert_eq!([end(older).await.1, end(newer).await.1], ["Old.\n", "First.\n"]);

    let run = start(&rig, &["--resume", "And then?"]);
    let turn = rig.model.next("newer").await;
    assert!(turn.text().ends_with("First.\nAnd then?"));
    turn.finish("Second.").await;
    assert_eq!(end(run).await.1, "Second.\n");
}

#[tokio::test]
async fn a_run_that_does_not_complete_says_why_and_exits_non_zero() {
    let rig = Rig::new().await;
    for (arguments, expected) in [(["--resume"], "no run to resume"), ([" "], "task is empty")] {
        let (code, _, log) = end(start(&rig, &arguments)).await;
        assert!(code == Some(1) && log.contains(expected), "{log}");
    }
    let failing = start(&rig, &["[[parent]] go"]);
    rig.model.next("parent").await.fail(400, "No such model").await;
    for (code, answer, log) in [end(failing).await, end(start(&rig, &["--resume"])).await] {
        assert!(code == Some(1) && answer.is_empty() && log.contains("No such model"), "{log}");
    }

    let spending = start(&rig, &["--token-budget", "50", "[[parent]] go"]);
    rig.model.next("parent").await.call("glob_search", json!({"pattern": "*"})).await;
    let (code, _, log) = end(spending).await;
    assert!(code == Some(1) && log.contains("budget"), "{log}");
}

#[tokio::test]
async fn an_interrupt_stops_the_tree_for_good() {
    let rig = Rig::new().await;
    let run = start(&rig, &["[[parent]] go"]);
    spawn_and_wait(&rig).await;
    let child = rig.model.next("child").await;
    signal(&run, Signal::INT);
    child.hung_up().await;
    assert_eq!(end(run).await.0, Some(130));

    let (code, _, log) = end(start(&rig, &["--resume"])).await;
    assert!(code == Some(1) && log.contains("was stopped"), "{log}");
}

#[tokio::test]
async fn with_no_terminal_an_approval_is_denied_and_a_question_finds_nobody() {
    let rig = Rig::new().await;
    let run = start(&rig, &["--permission", "read-only", "[[parent]] go"]);
    spawn_and_wait(&rig).await;
    rig.model.next("child").await.call("write_file", json!({"path": "a.txt", "content": "no"})).await;
    let turn = rig.model.next("child").await;
    assert!(turn.result().to_string().contains("--permission read-write"), "{}", turn.result());
    let options = json!([{"label": "Red", "description": ""}, {"label": "Blue", "description": ""}]);
    let questions = json!([{"question": "Which?", "header": "Colour", "options": options}]);
    turn.call("ask_user_questions", json!({"questions": questions})).await;
    let turn = rig.model.next("child").await;
    assert!(turn.result().to_string().contains("Nobody is there"), "{}", turn.result());
    turn.finish("Could not.").await;
    rig.model.next("parent").await.finish("Sorry.").await;

    let (code, _, log) = end(run).await;
    assert!(code == Some(0) && log.contains("coder #2 was denied write_file"), "{log}");
    assert!(log.contains("--permission read-write") && !rig.folder().join("project/a.txt").exists());
}

#[tokio::test]
async fn a_piped_line_reaches_a_waiting_parent_and_the_end_of_input_changes_nothing() {
    let rig = Rig::new().await;
    let mut run = command(&rig, &["[[parent]] go"]).stdin(Stdio::piped()).spawn().unwrap();
    spawn_and_wait(&rig).await;
    run.stdin.take().unwrap().write_all(b"Look at X instead\r\n").await.unwrap();
    let turn = rig.model.next("parent").await;
    assert!(turn.text().ends_with("Look at X instead"));
    turn.finish("I will wait.").await;
    rig.model.next("child").await.finish("Report.").await;
    rig.model.next("parent").await.finish("Answer.").await;
    assert_eq!(end(run).await.1, "Answer.\n");
}

#[tokio::test]
async fn a_closed_standard_output_ends_the_command_quietly() {
    let rig = Rig::new().await;
    for (arguments, expected) in [(&["[[plain]]"][..], 0), (&["--json", "[[json]]"], 141)] {
        let (_, closed) = std::io::pipe().unwrap();
        let run = command(&rig, arguments).stdout(closed).spawn().unwrap();
        if expected == 0 {
            rig.model.next("plain").await.finish("Unheard.").await;
        }
        let (code, _, log) = end(run).await;
        assert!(code == Some(expected) && !log.contains("panicked"), "{code:?} {log}");
    }
}

#[tokio::test]
async fn a_resume_without_the_runs_model_is_refused_and_loses_nothing() {
    let rig = Rig::new().await;
    let (run, _turn) = (start(&rig, &["[[parent]] go"]), rig.model.next("parent").await);
    signal(&run, Signal::KILL);
    end(run).await;
    let mut bare = command(&rig, &["--resume"]);
    bare.env_remove("MIDCOURSE_MODEL").env_remove("MIDCOURSE_MODEL_URL").env_remove("MIDCOURSE_MODEL_KEY");
    let (code, _, log) = end(bare.spawn().unwrap()).await;
    assert!(code == Some(1) && log.contains("uses the model fake"), "{log}");

    let run = start(&rig, &["--resume"]);
    rig.model.next("parent").await.finish("Answer.").await;
    assert_eq!(end(run).await.1, "Answer.\n");
}

#[tokio::test]
async fn a_reader_that_falls_behind_is_caught_up_and_the_command_still_ends() {
    let mut rig = Rig::new().await;
    let run = start(rig.set("max_backlog_bytes", 20_000), &["--json", "[[parent]] go"]);
    // Nobody reads the output yet, and each of these replies is more than its pipe holds.
    for _ in 0..3 {
        let mut turn = rig.model.next("parent").await;
        turn.say(&"word ".repeat(20_000)).await;
        turn.call("glob_search", json!({"pattern": "*"})).await;
    }
    rig.model.next("parent").await.finish("Answer.").await;
    let (code, printed, log) = end(run).await;
    assert!(code == Some(0) && log.contains("Catching up"), "{code:?}");
    assert!(printed.matches(r#""type":"session_snapshot""#).count() > 1);
}
