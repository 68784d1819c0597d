//! Starts the binary in a temporary folder. Nothing here sleeps: each step waits for its cue.

mod api;
mod provider;
mod relay;
mod screen;
pub mod services;
mod socket;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{self, ChildStdout, Command};

pub use api::Api;
pub use provider::{Provider, Turn};
pub use relay::{failing_over, stalling};
pub use screen::Screen;
pub use socket::Socket;

pub const TOKEN: &str = "the-admins-token";
pub const MODEL_KEY: &str = "the-providers-key";

/// Fails a test that would otherwise hang. No passing test waits this long, though a real model on one core is slow.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    let seconds = if std::env::var_os("MIDCOURSE_TEST_LLAMA_URL").is_some() { 300 } else { 30 };
    tokio::time::timeout(Duration::from_secs(seconds), future)
        .await
        .unwrap_or_else(|_| panic!("never happened: {what}"))
}

/// Whether the tests' sandboxes have namespaces. `MIDCOURSE_TEST_NAMESPACES=false` runs the tests without.
pub fn has_namespaces() -> bool {
    !cfg!(no_namespaces) && !std::env::var("MIDCOURSE_TEST_NAMESPACES").is_ok_and(|value| value == "false")
}

/// One field of each item of a JSON array, as an array.
pub fn pluck(items: &Value, field: &str) -> Value {
    items.as_array().expect("an array").iter().map(|item| item[field].clone()).collect()
}

/// A folder, a provider and the settings that point at them. It dereferences to the admin's `Api` once it serves.
pub struct Rig {
    pub model: Provider,
    folder: TempDir,
    settings: BTreeMap<String, String>,
    server: Option<Server>,
}

struct Server {
    process: process::Child,
    stdout: Lines<BufReader<ChildStdout>>,
    admin: Api,
}

/// A running child, and its open request to the model.
pub struct Child {
    pub id: i64,
    pub task_id: i64,
    pub turn: Turn,
}

impl Rig {
    /// A rig with no server yet.
    pub async fn new() -> Self {
        let (folder, model) = (tempfile::tempdir().unwrap(), Provider::start().await);
        let (data, url) = (folder.path().join("data").display().to_string(), model.url.clone());
        let mut rig = Self { model, folder, settings: BTreeMap::new(), server: None };
        rig.set("listen", "127.0.0.1:0").set("data_dir", data).set("token", TOKEN).set("log", "debug");
        rig.set("model", "fake").set("model_url", url).set("model_key", MODEL_KEY);
        rig.set("sandbox_namespaces", has_namespaces());
        if std::env::var("MIDCOURSE_TEST_STORE").is_ok_and(|store| store == "postgres") {
            rig.set("database_url", services::new_database().await);
        }
        rig
    }

    /// Another folder and no server yet, with the same provider and settings.
    pub fn sibling(&self) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let data = folder.path().join("data").display().to_string();
        let mut rig = Self { model: self.model.clone(), folder, settings: self.settings.clone(), server: None };
        rig.set("data_dir", data);
        rig
    }

    pub async fn serving() -> Self {
        Self::serving_with(&[]).await
    }

    pub async fn serving_with(settings: &[(&str, &str)]) -> Self {
        let mut rig = Self::new().await;
        for (name, value) in settings {
            rig.set(name, value);
        }
        rig.serve().await;
        rig
    }

    /// `set("grace_secs", 1)` gives later commands `MIDCOURSE_GRACE_SECS=1`. An empty value unsets.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.set_variable(&format!("MIDCOURSE_{}", name.to_uppercase()), value)
    }

    pub fn set_variable(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.settings.insert(name.into(), value.to_string());
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The binary with the rig's settings and nothing else of this machine's. `MIDCOURSE_TEST_BINARY` names another
    /// build of it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = std::env::var_os("MIDCOURSE_TEST_BINARY");
        let mut command = Command::new(binary.unwrap_or_else(|| env!("CARGO_BIN_EXE_midcourse").into()));
        command.args(arguments).current_dir(self.folder()).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder());
        command.envs(&self.settings);
        command
    }

    /// The same in a project's folder, beside the data.
    pub fn command_in_project(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.current_dir(self.project()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn project(&self) -> PathBuf {
        let project = self.folder().canonicalize().unwrap().join("project");
        std::fs::create_dir_all(&project).unwrap();
        project
    }

    /// The background server, as the admin.
    pub async fn background(&self) -> Api {
        let status: Value = serde_json::from_str(&self.run(&["status", "--json"]).await.unwrap()).unwrap();
        Api::new(status["url"].as_str().expect("a server").trim_start_matches("http://"), TOKEN)
    }

    /// Runs a command to its end: its standard output if it succeeds, and otherwise its standard error.
    pub async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = within("the command's end", self.command(arguments).output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim_end().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// Starts the server, on a new port each time, and returns once it is ready.
    pub async fn serve(&mut self) {
        let log = std::fs::File::options().create(true).append(true).open(self.log_path()).unwrap();
        let mut process = self.command(&["serve"]).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = within("the server's start", stdout.next_line()).await.unwrap().expect("the server exited");
        let admin = Api::new(line.strip_prefix("Listening on http://").unwrap(), TOKEN);
        self.server = Some(Server { process, stdout, admin });
    }

    /// The next line that the server prints after its address.
    pub async fn printed(&mut self) -> String {
        within("a printed line", self.server.as_mut().unwrap().stdout.next_line()).await.unwrap().unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.server.as_ref().unwrap().process.id().unwrap().cast_signed()).unwrap()
    }

    pub async fn signal(&mut self, signal: Signal) -> ExitStatus {
        self.send_signal(signal);
        self.exited().await
    }

    /// Does not wait for the server's exit.
    pub fn send_signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        let mut server = self.server.take().unwrap();
        within("the server's exit", server.process.wait()).await.unwrap()
    }

    /// `kill -9`, then a new server on the same data.
    pub async fn crash(&mut self) {
        self.signal(Signal::KILL).await;
        self.serve().await;
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_path()).unwrap_or_default()
    }

    fn log_path(&self) -> PathBuf {
        self.folder().join("server.log")
    }

    /// A new user who is not an admin.
    pub async fn add_user(&self, name: &str) -> Api {
        self.with_token(&self.run(&["user", "add", name]).await.unwrap())
    }

    /// Spawns a child over REST, as a program would. `tag` names its conversation with the provider.
    pub async fn spawn(&self, parent: i64, agent_type: &str, tag: &str) -> Child {
        let task = json!({"agent_type": agent_type, "task": format!("[[{tag}]] first task")});
        self.child(&self.tool(parent, "spawn_subagent", task).await, tag).await
    }

    /// The child that a spawn or a follow-up has started, once it has called the model.
    pub async fn child(&self, started: &Value, tag: &str) -> Child {
        let id = |key: &str| started[key].as_i64().unwrap_or_else(|| panic!("no {key} in {started}"));
        Child { id: id("child_session_id"), task_id: id("task_id"), turn: self.model.next(tag).await }
    }

    /// Starts a session's run, and returns its first request to the model.
    pub async fn begin(&self, session: i64, tag: &str) -> Turn {
        self.say(session, &format!("[[{tag}]] begin")).await;
        self.model.next(tag).await
    }
}

impl Deref for Rig {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.server.as_ref().expect("no server is running").admin
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // A client may have started one in the background.
        if self.folder().join("data/start.lock").exists() && self.server.is_none() {
            _ = self.command(&["stop"]).into_std().output();
        }
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
