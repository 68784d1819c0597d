//! Single interleavings, placed by hand in the simulation's world. The promises are checked here too.

mod child;
mod parent;
mod rewinds;
mod stops;
mod worktrees;

use std::ops::{Deref, DerefMut};

use entity::message::{self, ToolCall};
use entity::{SessionId, TaskId, Usage, UserId};
use futures::FutureExt;
use llm::Chunk;
use protocol::changes::{Direction, RecordedChange};
use protocol::wire::{self, NewMessage};
use protocol::{Error, Refusal, ToolOutput};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::disk::ROOT;
use super::moves::{Die, Move};
use super::promises::words_of;
use super::run::{SimulatedRun, ToolEvent};
use super::with_services;
use super::world::World;
use crate::claims::Claims;
use crate::session::ChangesCommand;
use crate::session::parent::{CallOptions, Command, ParentInput, ParentJob, ParentJobResult};
use crate::session::step::{Responder, SessionInput};

struct Script {
    world: World,
    /// The parent's jobs wait until the test gives their results.
    holds_jobs: bool,
    /// The calls are the user's, and not a program's.
    is_user: bool,
}

#[derive(Clone, Copy)]
struct Child {
    id: SessionId,
    task: TaskId,
}

struct Reply<T>(oneshot::Receiver<Result<T, Error>>);

fn script(body: impl FnOnce(&mut Script)) {
    script_with(json!({}), body);
}

fn script_with(limits: Value, body: impl FnOnce(&mut Script)) {
    with_services(limits, async |services| {
        let mut script = Script { world: World::new(services), holds_jobs: false, is_user: false };
        script.settle();
        body(&mut script);
    });
}

impl Script {
    fn make(&mut self, next: Move) {
        self.world.make(next, &mut Die(0)).now_or_never().unwrap().unwrap();
    }

    /// Empties every queue. No model, tool or timer moves.
    fn settle(&mut self) {
        self.settle_only(|_| true);
    }

    fn settle_only(&mut self, is_allowed: impl Fn(Move) -> bool) {
        let holds_jobs = self.holds_jobs;
        let is_queue = |next| match next {
            Move::Parent | Move::Child(_) | Move::Run(_) | Move::Journal => true,
            Move::ParentJob => !holds_jobs,
            _ => false,
        };
        while let Some((next, _)) = self.inner_moves().into_iter().find(|(it, _)| is_queue(*it) && is_allowed(*it)) {
            self.make(next);
        }
    }

    fn restart(&mut self) {
        self.crash();
        self.settle();
    }

    /// Only puts the command in the parent's mailbox.
    fn post<T>(&mut self, command: impl FnOnce(Responder<T>) -> Command) -> Reply<T> {
        let (responder, reply) = Responder::new(Claims::default().take(UserId(1), "key", ROOT).now_or_never());
        self.command(command(responder));
        Reply(reply)
    }

    fn ask<T>(&mut self, command: impl FnOnce(Responder<T>) -> Command) -> Reply<T> {
        let reply = self.post(command);
        self.settle();
        reply
    }

    fn post_tool(&mut self, name: &str, arguments: Value) -> Reply<Value> {
        let options = CallOptions { is_users: self.is_user, ..CallOptions::default() };
        self.post(|responder| Command::Tool { name: name.into(), arguments: arguments.to_string(), options, responder })
    }

    fn tool(&mut self, name: &str, arguments: Value) -> Reply<Value> {
        let reply = self.post_tool(name, arguments);
        self.settle();
        reply
    }

    fn say(&mut self) -> Reply<wire::Sent> {
        self.ask(|responder| Command::Send(NewMessage { content: "hello".into(), event_id: None }, vec![], responder))
    }

    /// Gives the session a user, and leaves it with no run.
    fn chat(&mut self) {
        self.say();
        self.answer(ROOT);
    }

    fn try_spawn(&mut self) -> Reply<Value> {
        self.tool("spawn_subagent", json!({"agent_type": "coder", "task": "work"}))
    }

    fn spawn(&mut self) -> Child {
        self.try_spawn().child()
    }

    /// A child that has changed a file and answered.
    fn finished_child(&mut self) -> Child {
        let child = self.spawn();
        self.begin_command(child.id);
        self.end_command(child.id);
        self.answer(child.id);
        child
    }

    /// A child that is in a command, and so stops only when the test lets it.
    fn stuck_child(&mut self) -> Child {
        let child = self.spawn();
        self.begin_command(child.id);
        child
    }

    fn follow_up(&mut self, child: Child) -> Reply<Value> {
        self.tool("subagent_followup", json!({"child_session_id": child.id, "task": "turn"}))
    }

    fn cancel(&mut self, child: Child, rewind: bool) -> Reply<Value> {
        self.tool("cancel_subagent", json!({"task_id": child.task, "rewind": rewind}))
    }

    fn undo(&mut self, child: Child) -> Reply<Value> {
        self.ask(|responder| Command::Changes(ChangesCommand::RewindTask(child.task, Direction::Undo), responder))
    }

    fn run(&mut self, session: SessionId) -> &mut SimulatedRun {
        self.memory.runs.iter_mut().rfind(|run| run.session == session).expect("a run")
    }

    fn is_asking(&self, session: SessionId) -> bool {
        self.memory.runs.iter().any(|run| run.session == session && run.is_asking())
    }

    /// Only sends the reply, which the run has yet to read.
    fn post_reply(&mut self, session: SessionId, call: Option<(&str, Value)>) {
        let request = self.run(session).request.clone().unwrap();
        let first = call.map_or(Chunk::Text(words_of(request.task)), |(name, arguments)| {
            Chunk::Call(ToolCall { id: "call".into(), name: name.into(), arguments: arguments.to_string() })
        });
        for chunk in [first, Chunk::Done { usage: Usage::default(), replay: None, finish_reason: None }] {
            request.chunks.unbounded_send(Ok(chunk)).unwrap();
        }
    }

    fn answer(&mut self, session: SessionId) {
        self.post_reply(session, None);
        self.settle();
    }

    fn model_calls(&mut self, session: SessionId, name: &str, arguments: Value) {
        self.post_reply(session, Some((name, arguments)));
        self.settle();
    }

    fn begin_command(&mut self, session: SessionId) {
        self.commands += 1;
        self.model_calls(session, "shell", json!({"command": format!("command {}", self.commands)}));
        self.make(Move::Decide);
        self.settle();
    }

    /// It has changed a file that it lists, and one more.
    fn end_command(&mut self, session: SessionId) {
        let (mut output, path) = (ToolOutput::default(), self.promises.note_change(session));
        let listed = json!({"path": path, "type": "CREATED", "linesAdded": 1, "linesDeleted": 0, "patchContent": ""});
        output.changes.push(serde_json::from_value(listed).unwrap());
        output.record.recorded.push(RecordedChange { path, versions: Default::default() });
        output.record.left_out = 1;
        self.run(session).tools.remove(0).events.unbounded_send(ToolEvent::Ended(Box::new(output))).unwrap();
        self.settle();
    }

    fn panic_run(&mut self, session: SessionId) {
        let index = self.memory.runs.iter().rposition(|run| run.session == session).unwrap();
        self.panic(index).unwrap();
        self.settle();
    }

    fn fire_timers(&mut self) {
        for (owner, timer) in std::mem::take(&mut self.memory.timers) {
            self.memory.send_own_input(owner, SessionInput::Timer(timer), None);
        }
        self.settle();
    }

    fn take_job(&mut self) -> ParentJob {
        self.memory.jobs.lock().remove(0)
    }

    /// Carries out the oldest job, and keeps its result from the parent.
    fn run_job(&mut self) -> ParentJobResult {
        let job = self.take_job();
        self.disk.run_job(job)
    }

    fn give(&mut self, result: ParentJobResult) {
        self.memory.to_parent.push_back((ParentInput::JobResult(result), None));
        self.settle();
    }

    fn release_jobs(&mut self) {
        self.holds_jobs = false;
        self.settle();
    }

    /// Each execution's status, end reason and delivery.
    fn records(&self) -> Vec<String> {
        let words = self.disk.executions.values().map(|it| json!([it.status, it.end_reason, it.delivery_status]));
        words.map(|it| Vec::from_iter(it.as_array().unwrap().iter().filter_map(Value::as_str)).join(" ")).collect()
    }

    /// Those in its inbox too.
    fn messages(&self, session: SessionId) -> impl Iterator<Item = &message::Model> {
        self.disk.messages.values().filter(move |row| row.session_id == session)
    }

    /// This field of every message's metadata that has it.
    fn metadata(&self, session: SessionId, key: &str) -> Vec<Value> {
        self.messages(session).filter_map(|row| json!(row.metadata).get(key).cloned()).collect()
    }

    fn count_said(&self, session: SessionId, words: &str) -> usize {
        self.messages(session).filter(|row| row.content.contains(words)).count()
    }
}

impl Deref for Script {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Script {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl<T> Reply<T> {
    fn is_open(&self) -> bool {
        self.0.is_empty()
    }

    fn result(mut self) -> Result<T, Error> {
        self.0.try_recv().expect("a reply")
    }

    fn get(self) -> T {
        self.result().unwrap()
    }

    fn refusal(self) -> Refusal {
        match self.result().err().expect("a refusal") {
            Error::Refused(code, _) => code,
            other => panic!("{other}"),
        }
    }
}

impl Reply<Value> {
    fn child(self) -> Child {
        let started = self.get();
        let id = |key: &str| started[key].as_i64().unwrap();
        Child { id: SessionId(id("child_session_id")), task: TaskId(id("task_id")) }
    }
}
