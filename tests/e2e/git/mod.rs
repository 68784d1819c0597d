//! Children in Git worktrees, and what commands change in a Git workspace.

mod applying;
mod changes;
mod commits;
mod lfs;
mod recording;
mod steering;
mod worktrees;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use crate::rig::{Child, Rig, Turn, within};

/// Runs shell lines as the user would, outside the server.
pub fn sh(folder: &Path, lines: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", lines]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{lines}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

const REPOSITORY: &str = "git init -q -b main; mkdir src; echo one > src/file; echo '*.log' > .gitignore; git add .; \
                          git -c user.name=Test -c user.email=test@localhost commit -qm First";
const CHECKOUT: &str = "git status --porcelain; git symbolic-ref HEAD; git rev-parse HEAD; cat src/file .git/config";

/// A session whose workspace is a repository.
async fn repository(level: &str) -> (Rig, i64, PathBuf) {
    let rig = Rig::serving().await;
    let parent = rig.session_with(json!({"permissionLevel": level})).await;
    let workspace = rig.workspace(parent).await;
    sh(&workspace, REPOSITORY);
    (rig, parent, workspace)
}

fn isolated(tag: &str) -> Value {
    json!({"agent_type": "coder", "task": format!("[[{tag}]] edit the file"), "isolation": "worktree"})
}

async fn spawn(rig: &Rig, parent: i64, tag: &str) -> (Child, String) {
    let started = rig.tool(parent, "spawn_subagent", isolated(tag)).await;
    (rig.child(&started, tag).await, started["branch"].as_str().unwrap().into())
}

async fn shell(rig: &Rig, turn: Turn, tag: &str, command: &str) -> Turn {
    turn.call("shell", json!({"command": command})).await;
    let turn = rig.model.next(tag).await;
    assert_eq!(turn.result()["exit_code"], 0, "{command}: {}", turn.result());
    turn
}

async fn outcomes(rig: &Rig, parent: i64) -> Value {
    rig.tool(parent, "wait_subagents", json!({})).await["results"].take()
}

async fn refusal(rig: &Rig, parent: i64) -> Value {
    rig.request("POST", &format!("/sessions/{parent}/tools/spawn_subagent"), isolated("refused")).await.1
}

/// Two FIFOs, by which a command says that it has got somewhere and is then let go on.
struct Gate {
    arrived: pipe::Receiver,
    go: pipe::Sender,
    lines: String,
}

impl Gate {
    fn new(folder: &Path) -> Self {
        sh(folder, "mkfifo arrived go");
        let mut options = pipe::OpenOptions::new();
        #[cfg(target_os = "linux")]
        options.read_write(true);
        Self {
            arrived: options.open_receiver(folder.join("arrived")).unwrap(),
            go: options.open_sender(folder.join("go")).unwrap(),
            lines: format!("echo > {0}/arrived; read _ < {0}/go", folder.display()),
        }
    }

    /// Holds Git whenever it stores (`clean`) or checks out (`smudge`) a file.
    fn in_filter(workspace: &Path, kind: &str) -> Self {
        let gate = Self::new(&workspace.join(".git/objects"));
        sh(workspace, &format!("git config filter.gate.{kind} '{}; cat'", gate.lines));
        fs::write(
            workspace.join(".git/info/attributes"),
            format!("{} filter=gate", if kind == "clean" { "held" } else { "file" }),
        )
        .unwrap();
        gate
    }

    async fn reached(&mut self) {
        within("a command at its gate", self.arrived.read_u8()).await.unwrap();
    }

    /// For the command that waits there, and for the next few.
    async fn open(&mut self) {
        self.go.write_all(&[b'\n'; 16]).await.unwrap();
    }
}
