//! The PostgreSQL and NATS servers that `.ci/cluster` starts.

use std::time::Duration;

use tokio::process::Command;

use super::{Api, within};

pub fn setting(name: &str) -> String {
    std::env::var(format!("MIDCOURSE_TEST_{name}")).expect("this test runs under .ci/cluster")
}

/// The URL of a new, empty database.
pub async fn new_database() -> String {
    let (server, name) = (setting("POSTGRES"), format!("test_{}", uuid::Uuid::new_v4().simple()));
    sql(&server, &format!("CREATE DATABASE {name}")).await;
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

/// The result's rows, one to a line.
pub async fn sql(url: &str, statement: &str) -> String {
    let output = Command::new("psql").args(["-XAtc", statement, url]).output().await.unwrap();
    assert!(output.status.success(), "{statement}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// `start` or `stop`, for `postgres` or `nats`. Stopping is a crash. Tests that do this run one at a time.
pub async fn control(action: &str, service: &str) {
    assert!(Command::new(setting("SERVICES")).args([action, service]).status().await.unwrap().success());
}

/// Asks again and again, for what another process does without giving a cue.
pub async fn until(what: &str, mut has_happened: impl AsyncFnMut() -> bool) {
    within(what, async {
        while !has_happened().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

pub async fn until_health(api: &Api, status: u16) {
    until(&format!("a {status} from /healthz"), async || api.health().await == status).await;
}

/// A shell command that never ends, and holds a pipe open for as long as it lives.
pub struct Endless(tokio::net::unix::pipe::Receiver);

impl Endless {
    /// Has the model run the command, in a session whose level is `FULL`.
    pub async fn start(turn: super::Turn, folder: &std::path::Path) -> Self {
        let path = folder.join(uuid::Uuid::new_v4().to_string());
        assert!(Command::new("mkfifo").arg(&path).status().await.unwrap().success());
        let mut pipe = tokio::net::unix::pipe::OpenOptions::new().open_receiver(&path).unwrap();
        let command = format!("(echo; exec sleep 600) > {}", path.display());
        turn.call("shell", serde_json::json!({"command": command})).await;
        within("a command's start", tokio::io::AsyncReadExt::read_u8(&mut pipe)).await.unwrap();
        Self(pipe)
    }

    pub fn has_ended(&self) -> bool {
        rustix::io::read(&self.0, &mut [0]) == Ok(0)
    }

    pub async fn ended(mut self) {
        within("a command's end", tokio::io::AsyncReadExt::read_u8(&mut self.0)).await.unwrap_err();
    }
}
