//! Starts a runtime on one thread, and drives it as a client does.

use std::time::Duration;

use actix::{Actor, Arbiter, System};
use futures::StreamExt;
use llm::{Api, Model, Models, Prices};
use protocol::wire::*;
use protocol::{Error, Limits, Refusal};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::mock::{Mock, Turn};
use crate::directory::Worker;
use crate::{Client, Config, Connection, Frames, Runtime};

pub const CONTEXT_WINDOW: usize = 8_000;
pub const GRACE: Duration = Duration::from_secs(30);

/// Runs a test on a clock that stands still until `Rig::pass` moves it.
pub fn test(body: impl AsyncFnOnce(Rig)) {
    test_with(Limits::default(), body);
}

/// The default limits, except for these.
pub fn limits(changed: Value) -> Limits {
    serde_json::from_value(changed).unwrap()
}

pub fn test_with(limits: Limits, body: impl AsyncFnOnce(Rig)) {
    store::test_support::use_virtual_time();
    let paused = || tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    System::with_tokio_rt(paused).block_on(async {
        // A paused clock jumps ahead whenever the thread is idle, unless a blocking task is running. This one also
        // ends a test that hangs.
        let (_running, ended) = std::sync::mpsc::channel::<()>();
        let watchdog = tokio::task::spawn_blocking(move || ended.recv_timeout(Duration::from_secs(120)));
        let (mock, folder) = (Mock::default(), TempDir::new().unwrap());
        let mut model = Model::new("mock", Api::Chat, "");
        model.context_window = Some(CONTEXT_WINDOW as u64);
        model.prices = Some(Prices { input: 2.0, cached_input: None, output: 5.0 });
        let mut large = Model::new("large", Api::Chat, "");
        large.context_window = Some(1_000_000);
        let config = Config {
            limits,
            database_url: new_database().await,
            ..Config::new(folder.path().into(), Models::new(model, vec![large]))
        };
        tokio::select! {
            () = async { body(Rig::start(mock.clone(), config).await).await } => {}
            _ = watchdog => panic!("the test hangs"),
        }
        assert_eq!(mock.faults(), [""; 0]);
    });
}

/// A PostgreSQL database of the test's own, under `MIDCOURSE_TEST_STORE=postgres .ci/cluster`.
async fn new_database() -> Option<String> {
    std::env::var("MIDCOURSE_TEST_STORE").ok().filter(|store| store == "postgres")?;
    let (server, name) = (std::env::var("MIDCOURSE_TEST_POSTGRES").unwrap(), uuid::Uuid::new_v4().simple());
    let admin = sea_orm::Database::connect(&server).await.unwrap();
    sea_orm::ConnectionTrait::execute_unprepared(&admin, &format!("CREATE DATABASE test_{name}")).await.unwrap();
    Some(format!("{}/test_{name}", server.rsplit_once('/').unwrap().0))
}

pub struct Rig {
    pub model: Mock,
    pub runtime: Runtime,
    pub client: Client,
    pub config: Config,
}

impl Rig {
    async fn start(model: Mock, config: Config) -> Self {
        let worker = Worker { arbiter: Arbiter::current(), llm: model.clone().start().recipient() };
        let runtime = Runtime::start_on(vec![worker], config.clone()).await.unwrap();
        // A jump of the clock would look like a database that does not answer.
        runtime.stopping.cancel();
        let client = runtime.client(runtime.accounts().ensure_admin().await.unwrap());
        Self { model, runtime, client, config }
    }

    /// Halts every tree where it stands, as a crash does, and starts again on the same data.
    pub async fn crash(self) -> Self {
        self.runtime.halt().await;
        self.runtime.release().await;
        Self::start(self.model, self.config).await
    }

    pub async fn other_user(&self) -> Client {
        let token = self.runtime.accounts().add_user("other", false).await.unwrap().token;
        self.runtime.client(self.runtime.accounts().authenticate(&token).await.unwrap().unwrap().1)
    }

    /// A session that has no run, for a program to act on.
    pub async fn session(&self, settings: Value) -> Parent {
        Parent::create(&self.client, &self.model, settings).await
    }

    /// A session whose first model request is open.
    pub async fn parent(&self, name: &str, settings: Value) -> (Parent, Turn) {
        let parent = self.session(settings).await;
        parent.say(name).await;
        (parent, self.model.next(name).await)
    }

    pub fn socket(&self, client: ClientKind) -> Socket {
        Socket::open(&self.client, Peer { client, ..Peer::default() })
    }

    /// An executor of this release. That of `socket` is one of release 0.1.0.
    pub fn current_executor(&self) -> Socket {
        self.executor_with_id(None)
    }

    pub fn executor_with_id(&self, id: Option<&str>) -> Socket {
        let mut details = grown::PeerDetails::default();
        details.tools_version = grown::TOOLS_VERSION;
        let (connection, frames) = self
            .client
            .connect_with(Peer { client: ClientKind::Executor, executor_id: id.map(Into::into), root: None }, details);
        Socket { connection, frames, seen: Vec::new() }
    }

    pub async fn pass(&self, time: Duration) {
        tokio::time::advance(time).await;
    }
}

#[derive(Clone)]
pub struct Parent {
    pub id: SessionId,
    pub workspace: std::path::PathBuf,
    pub client: Client,
    model: Mock,
}

pub struct Child {
    pub id: SessionId,
    pub task: TaskId,
    pub turn: Turn,
}

impl Parent {
    pub async fn create(client: &Client, model: &Mock, settings: Value) -> Self {
        let session = client.create_session(serde_json::from_value(settings).unwrap()).await.unwrap();
        Self { id: session.id, workspace: session.workspace.into(), client: client.clone(), model: model.clone() }
    }

    pub async fn say(&self, content: &str) -> MessageId {
        self.client.send(self.id, NewMessage { content: content.into(), event_id: None }).await.unwrap().message_id
    }

    pub async fn try_tool(&self, name: &str, arguments: Value) -> Result<Value, Refusal> {
        self.client.call_tool(self.id, name, arguments).await.map_err(|error| match error {
            Error::Refused(code, _) => code,
            other => panic!("{other}"),
        })
    }

    pub async fn tool(&self, name: &str, arguments: Value) -> Value {
        self.try_tool(name, arguments).await.unwrap()
    }

    /// A call that is left to wait.
    pub fn begin(&self, name: &'static str, arguments: Value) -> JoinHandle<Result<Value, Refusal>> {
        let parent = self.clone();
        actix::spawn(async move { parent.try_tool(name, arguments).await })
    }

    pub async fn spawn(&self, name: &str) -> Child {
        let spawned = self.tool("spawn_subagent", json!({"agent_type": "coder", "task": name})).await;
        let id = |key: &str| spawned[key].as_i64().unwrap();
        Child { id: SessionId(id("child_session_id")), task: TaskId(id("task_id")), turn: self.model.next(name).await }
    }

    /// The results that a wait returns.
    pub async fn wait(&self) -> Vec<Value> {
        let waited = self.tool("wait_subagents", json!({})).await;
        waited["results"].as_array().unwrap().iter().map(|outcome| outcome["result"].clone()).collect()
    }

    /// Each execution's status, end reason and delivery.
    pub async fn records(&self) -> Vec<String> {
        let record = |each: Execution| {
            let words = [json!(each.status), json!(each.end_reason), json!(each.delivery_status)];
            words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        };
        self.client.executions(self.id).await.unwrap().into_iter().map(record).collect()
    }

    pub async fn messages(&self, session: SessionId) -> Vec<Message> {
        let query = MessageQuery { round_limit: Some(1_000), ..MessageQuery::default() };
        self.client.messages(session, query).await.unwrap().messages
    }

    /// Returns once the tree has dealt with, and stored, everything that it was sent before.
    pub async fn settle(&self) {
        self.tool("check_subagent", json!({})).await;
    }
}

pub struct Socket {
    connection: Connection,
    pub frames: Frames,
    pub seen: Vec<Value>,
}

impl Socket {
    pub fn open(client: &Client, peer: Peer) -> Self {
        let (connection, frames) = client.connect(peer);
        Self { connection, frames, seen: Vec::new() }
    }

    pub async fn send(&self, frame: Value) {
        self.connection.receive(&frame.to_string()).await;
    }

    /// Returns the snapshot.
    pub async fn subscribe(&mut self, session: SessionId) -> Value {
        self.send(json!({"type": "subscribe", "sessionId": session})).await;
        self.until("session_snapshot", session).await
    }

    /// Reads on to the next such event, and returns its data.
    pub async fn until(&mut self, kind: &str, session: SessionId) -> Value {
        loop {
            let frame: Value = serde_json::from_str(&self.frames.next().await.unwrap().unwrap()).unwrap();
            self.seen.push(frame.clone());
            if frame["type"] == kind && frame["sessionId"] == session.0 {
                return frame["data"].clone();
            }
        }
    }

    pub async fn until_phase(&mut self, phase: &str, session: SessionId) -> Value {
        loop {
            let status = self.until("session_status", session).await;
            if status["phase"] == phase {
                return status;
            }
        }
    }

    /// Answers a `tool_execute`.
    pub async fn reply(&self, call: &Value, kind: &str, text: &str) {
        self.send(json!({"type": kind, "requestId": call["requestId"], "result": text, "error": text})).await;
    }
}

/// A child that is in a command on an executor, and so stops only when the test lets it.
pub struct Stuck {
    pub parent: Parent,
    pub child: Child,
    pub executor: Socket,
    pub call: Value,
}

impl Stuck {
    pub async fn start(rig: &Rig) -> Self {
        Self::start_on(rig, rig.current_executor()).await
    }

    pub async fn start_on(rig: &Rig, mut executor: Socket) -> Self {
        let parent = rig.session(json!({"executionMode": "LOCAL", "permissionLevel": "FULL"})).await;
        let child = parent.spawn("child").await;
        child.turn.say("old words");
        child.turn.call("shell", json!({"command": "make"}));
        let call = executor.until("tool_execute", child.id).await;
        Self { parent, child, executor, call }
    }

    /// Returns once the correction is waiting for the run to stop.
    pub async fn correct(&mut self) -> JoinHandle<Result<Value, Refusal>> {
        let correction =
            self.parent.begin("subagent_followup", json!({"child_session_id": self.child.id, "task": "turn"}));
        self.executor.until("tool_cancel", self.child.id).await;
        correction
    }

    pub async fn let_stop(&self) {
        self.executor.reply(&self.call, "tool_error", "cancelled").await;
    }
}
