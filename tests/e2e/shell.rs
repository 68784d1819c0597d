//! Commands under the real subreaper: what they return, and that no process outlives its call.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;
use workspace::{CommandSettings, Confinement, RunCommands, ToolJob, ToolRunner, ToolboxConfig};

use crate::rig::has_namespaces;

/// The tools of a server whose data folder, `server/data`, holds the workspace. Its calls are those of one run.
pub struct Machine {
    _temp: tempfile::TempDir,
    pub root: PathBuf,
    pub workspace: PathBuf,
    /// Count from the next restart on.
    pub settings: CommandSettings,
    pub runner: ToolRunner,
    pub run: Arc<RunCommands>,
}

impl Machine {
    pub async fn new() -> Self {
        Self::within(tempfile::tempdir().unwrap()).await
    }

    pub async fn within(temp: tempfile::TempDir) -> Self {
        let root = temp.path().canonicalize().unwrap();
        let workspace = root.join("server/data/workspaces/mine");
        fs::create_dir_all(&workspace).unwrap();
        let (reaper, sandbox_hide) =
            (Some(env!("CARGO_BIN_EXE_midcourse").into()), vec![root.join("server/config.toml")]);
        let toolbox = ToolboxConfig { reaper, sandbox_hide, ..ToolboxConfig::default() };
        let settings = CommandSettings { namespaces: has_namespaces(), ..toolbox.into() };
        let runner = ToolRunner::open(settings.clone(), Some(&root.join("server/data"))).await.unwrap();
        Self { _temp: temp, root, workspace, settings, runner, run: Arc::default() }
    }

    /// Ends the run and opens the tools anew, with these folders allowed to sandboxed commands.
    pub async fn restart(&mut self, read: &[&str], write: &[&str]) {
        let paths = |paths: &[&str]| paths.iter().map(|path| self.root.join(path)).collect();
        (self.settings.toolbox.sandbox_read, self.settings.toolbox.sandbox_write) = (paths(read), paths(write));
        self.run = Arc::default();
        self.runner = ToolRunner::open(self.settings.clone(), Some(&self.root.join("server/data"))).await.unwrap();
    }

    /// The tool's JSON, or the text of its refusal.
    pub async fn call(&self, arguments: Value, confinement: Confinement, cancel: CancellationToken) -> Value {
        let (workspace, arguments, (seen, worktree, key)) =
            (self.workspace.clone(), arguments.to_string(), Default::default());
        let job = ToolJob { tool: "shell".into(), arguments, workspace, confinement, seen, worktree, key };
        let output = self.runner.run_in(self.run.clone(), job, None, cancel).await;
        let result = serde_json::from_str(&output.text).unwrap_or(json!({"error": output.text}));
        assert_eq!(output.is_error, result.get("error").is_some(), "{result}");
        result
    }

    pub async fn run(&self, command: &str, confinement: Confinement) -> Value {
        self.call(json!({"command": command}), confinement, CancellationToken::new()).await
    }

    /// The reading end of the FIFO `alive` in the workspace. It ends when the last process that has it open does.
    fn watch(&self) -> pipe::Receiver {
        let path = self.workspace.join("alive");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        pipe::OpenOptions::new().open_receiver(path).unwrap()
    }
}

/// Does not wait: a process that is still alive fails the read.
fn assert_all_ended(alive: pipe::Receiver) {
    let read = File::from(alive.into_nonblocking_fd().unwrap()).read_to_end(&mut Vec::new());
    read.expect("a process has outlived its call");
}

#[tokio::test]
async fn a_command_gives_its_exit_code_and_its_output_in_order() {
    let machine = Machine::new().await;
    for (command, exit_code, output) in [
        ("echo 1; echo 2 >&2; echo 3; exit 7", 7, "1\n2\n3\n"),
        ("basename \"$PWD\"", 0, "mine\n"),
        ("cat; read line", 1, ""),
        ("{ : </dev/tty; } 2>/dev/null || echo no terminal", 0, "no terminal\n"),
        ("printf 'a\\377'", 0, "a\u{fffd}"),
        (r"printf '\033[1;31mFAILED\033[0m 3'", 0, "FAILED 3"),
        ("yes | head -1", 0, "y\n"),
        ("exec >&- 2>&-; exit 3", 3, ""),
        ("kill -9 0", 137, ""),
        // Cargo gives this variable to the test, as a shell gives keys to a server.
        ("env | grep -c CARGO_PKG_NAME", 1, "0\n"),
    ] {
        let result = machine.run(command, Confinement::Unconfined).await;
        assert_eq!(result, json!({"exit_code": exit_code, "output": output}), "{command}");
    }
}

#[tokio::test]
async fn a_command_that_cannot_run_is_refused_with_the_cause() {
    let machine = Machine::new().await;
    for (command, cause) in [(" ", "empty"), ("echo \0", "NUL"), (&"x".repeat(200_000), "120 KiB")] {
        let result = machine.run(command, Confinement::Unconfined).await;
        assert!(result["error"].as_str().unwrap().contains(cause), "{result}");
    }
}

#[tokio::test]
async fn a_command_runs_in_the_folder_that_it_names_or_not_at_all() {
    let machine = Machine::new().await;
    fs::create_dir(machine.workspace.join("web")).unwrap();
    std::os::unix::fs::symlink("..", machine.workspace.join("out")).unwrap();
    let absolute = machine.workspace.join("web").display().to_string();
    for (cwd, ran_in) in [
        ("web", Some("web\n")),
        (&absolute, Some("web\n")),
        ("", Some("mine\n")),
        ("gone", None),
        ("..", None),
        ("out", None),
    ] {
        let arguments = json!({"command": "basename \"$PWD\"", "cwd": cwd});
        let result = machine.call(arguments, Confinement::Unconfined, CancellationToken::new()).await;
        assert_eq!(result["output"].as_str(), ran_in, "{cwd}: {result}");
    }
}

#[tokio::test]
async fn long_output_keeps_its_head_and_its_tail() {
    let machine = Machine::new().await;
    let result = machine.run("echo first; yes | head -c 50000000; echo last", Confinement::Unconfined).await;
    let output = result["output"].as_str().unwrap();
    assert!(output.starts_with("first\n") && output.ends_with("last\n") && output.len() < 33 << 10);
    assert!(output.contains(&format!("[Truncated: {} bytes", 50_000_011 - (32 << 10))));
}

#[tokio::test]
async fn a_timeout_ends_a_command_that_ignores_signals() {
    let machine = Machine::new().await;
    let alive = machine.watch();
    let arguments = json!({"command": "exec 3>alive; trap '' TERM; yes & sleep 600", "timeout_seconds": "0.2"});
    let result = machine.call(arguments, Confinement::Unconfined, CancellationToken::new()).await;
    assert_eq!((&result["timed_out"], &result["exit_code"]), (&json!(true), &json!(137)));
    assert_all_ended(alive);
}

/// Only Linux has subreapers.
#[cfg(target_os = "linux")]
mod strays {
    use super::*;

    /// Leaves a background job, an orphan, a new session, and a line of processes that each start the next in another
    /// session and exit. Each of the last two says when it is under way, and then the script does.
    const STRAYS: &str = r#"
        exec 3>alive
        sleep 600 &
        (sleep 600 &)
        read < <(setsid sh -c 'echo; exec sleep 600' &)
        export HOP='[ $1 = 5 ] && echo; [ $1 = 5000 ] || setsid sh -c "$HOP" sh $(($1 + 1)) &'
        read < <(sh -c "$HOP" sh 0)
        echo started
        echo >&3
    "#;

    #[tokio::test]
    async fn no_process_outlives_its_command() {
        for ending in ["exit", "kill 0", "kill -9 0", "kill -INT $PPID; sleep 600"] {
            let machine = Machine::new().await;
            let alive = machine.watch();
            let result = machine.run(&format!("{STRAYS}{ending}"), Confinement::Unconfined).await;
            assert_eq!(result["output"], "started\n", "{ending}");
            assert_all_ended(alive);
        }
    }

    #[tokio::test]
    async fn a_cancelled_call_returns_its_output_once_no_process_is_left() {
        let machine = Machine::new().await;
        let (mut alive, cancel) = (machine.watch(), CancellationToken::new());
        let call =
            machine.call(json!({"command": format!("{STRAYS}sleep 600")}), Confinement::Unconfined, cancel.clone());
        let (result, ()) = tokio::join!(call, async {
            alive.read_u8().await.unwrap();
            cancel.cancel();
        });
        assert_eq!((&result["interrupted"], &result["output"]), (&json!(true), &json!("started\n")));
        assert_all_ended(alive);
    }

    #[tokio::test]
    async fn the_next_server_waits_until_an_abandoned_command_has_ended() {
        let mut machine = Machine::new().await;
        let mut alive = machine.watch();
        let command = format!("{STRAYS}sleep 600");
        // Dropping the call closes the reaper's pipe, as the death of the server does.
        tokio::select! {
            result = machine.run(&command, Confinement::Unconfined) => panic!("{result}"),
            started = alive.read_u8() => started.unwrap(),
        };
        machine.restart(&[], &[]).await;
        assert_all_ended(alive);
    }

    #[tokio::test]
    async fn below_min_free_bytes_a_command_that_writes_is_ended_and_one_that_makes_room_is_not() {
        let mut machine = Machine::new().await;
        machine.settings.min_free_bytes = u64::MAX;
        machine.restart(&[], &[]).await;
        let result =
            machine.run("while :; do head -c 1000000 /dev/zero; sleep 0.01; done > big", Confinement::Unconfined).await;
        assert!(result["error"].as_str().unwrap().contains("min_free_bytes"), "{result}");
        assert_eq!(machine.run("rm big", Confinement::Unconfined).await, json!({"exit_code": 0, "output": ""}));
    }

    #[tokio::test]
    async fn a_command_whose_reaper_is_killed_is_still_ended() {
        let machine = Machine::new().await;
        let alive = machine.watch();
        let command = "exec 3>alive; setsid sleep 600 & kill -9 $PPID; wait";
        let result = machine.run(command, Confinement::Unconfined).await;
        assert!(result["error"].as_str().unwrap().contains("unknown"), "{result}");
        assert_all_ended(alive);
    }
}
