//! What can happen next, and how a random number picks one of those things.

use entity::message::ToolCall;
use entity::{SessionId, TaskId, Usage};
use futures::FutureExt;
use llm::{Chunk, Failure, FailureKind};
use protocol::ToolOutput;
use protocol::changes::{Direction, RecordedChange};
use protocol::wire::{Decision, NewMessage, Retry, UserId};
use serde_json::{Value, json};

use super::disk::ROOT;
use super::promises::{Broken, Promises, words_of};
use super::world::World;
use crate::claims::Claims;
use crate::run::RunReport;
use crate::session::parent::{Command, ParentInput, ParentJob, SessionCommand};
use crate::session::step::{Responder, SessionInput};
use crate::session::{ChangesCommand, PromptAnswer};

#[derive(Clone, Copy)]
enum Move {
    Parent,
    Child(usize),
    Run(usize),
    Commit,
    ParentJob,
    Model(usize),
    /// A chunk of a run that has been stopped, as if it had been on its way.
    Straggler(usize),
    Tool(usize),
    Timer,
    Decide,
    Client,
    Crash,
}

/// One random number, used up a choice at a time.
struct Die(u64);

impl Die {
    fn below(&mut self, count: usize) -> usize {
        let count = count.max(1) as u64;
        let choice = self.0 % count;
        self.0 /= count;
        choice as usize
    }
}

impl World {
    pub fn play(&mut self, die: u64) -> Result<(), Broken> {
        let mut moves = self.inner_moves();
        moves.extend([(Move::Client, 6), (Move::Crash, 1)]);
        moves.extend((!self.memory.timers.is_empty()).then_some((Move::Timer, 3)));
        let stopped = self.memory.runs.iter().rposition(|run| run.stopping && run.owner.is_some());
        moves.extend(stopped.map(|run| (Move::Straggler(run), 2)));

        let mut die = Die(die);
        let mut pick = die.below(moves.iter().map(|(_, weight)| weight).sum());
        let chosen = moves.iter().find(|(_, weight)| pick.checked_sub(*weight).inspect(|left| pick = *left).is_none());
        self.make(chosen.unwrap().0, &mut die)
    }

    /// Lets everything finish, with no further trouble, and then nothing may be left over.
    pub fn wind_down(&mut self) -> Result<(), Broken> {
        for last_call in [None, Some(("wait_subagents", json!({})))] {
            if let Some((name, arguments)) = last_call {
                self.call(name, &arguments);
            }
            while let Some((next, _)) = self.inner_moves().first().copied() {
                // A die of 0 makes a model answer, and a user approve.
                self.make(next, &mut Die(0))?;
            }
        }
        Promises::check_rest(&self.disk)
    }

    /// The moves that some queue or some open call is waiting for, with their weights.
    fn inner_moves(&self) -> Vec<(Move, usize)> {
        let memory = &self.memory;
        let mut moves = Vec::new();
        let mut offer = |possible: bool, next, weight| moves.extend(possible.then_some((next, weight)));
        offer(!memory.to_parent.is_empty(), Move::Parent, 80);
        for (index, child) in memory.children.iter().enumerate() {
            offer(!child.mailbox.is_empty(), Move::Child(index), 60);
        }
        offer(self.can_commit(), Move::Commit, 60);
        offer(!memory.jobs.is_empty(), Move::ParentJob, 30);
        for (index, run) in memory.runs.iter().enumerate() {
            offer(!run.orders.is_empty(), Move::Run(index), 50);
            offer(run.asking.is_some(), Move::Model(index), if run.session == ROOT { 25 } else { 12 });
            offer(!run.tools.is_empty(), Move::Tool(index), 4);
        }
        offer(self.disk.prompts.values().any(|prompt| prompt.open), Move::Decide, 12);
        moves
    }

    fn make(&mut self, chosen: Move, die: &mut Die) -> Result<(), Broken> {
        match chosen {
            Move::Parent => self.step_parent(),
            Move::Child(index) => self.step_child(index),
            Move::Run(index) => self.take_order(index)?,
            Move::Commit => self.commit()?,
            Move::ParentJob => {
                let job = self.memory.jobs.remove(die.below(self.memory.jobs.len()));
                if let ParentJob::Rewind(intent) = &job {
                    self.promises.check_rewind(intent, &self.disk, &self.memory.runs)?;
                }
                self.memory.to_parent.push_back((ParentInput::JobResult(self.disk.run_job(job)), false));
            }
            Move::Model(run) => self.reply(run, die),
            Move::Straggler(run) => self.straggle(run),
            Move::Tool(index) => {
                let run = &mut self.memory.runs[index];
                let call = run.tools.remove(die.below(run.tools.len()));
                let stopped = run.stopping && run.tools.is_empty();
                let (mut output, path) = (ToolOutput::default(), self.promises.note_change(run.session));
                output.record.recorded.push(RecordedChange { path, versions: Default::default() });
                self.report(index, RunReport::Finished { index: call, output: Box::new(output) }, false);
                if stopped {
                    self.report_stopped(index, false);
                }
            }
            Move::Timer => {
                let (owner, timer) = *self.memory.timers.iter().nth(die.below(self.memory.timers.len())).unwrap();
                self.memory.timers.remove(&(owner, timer));
                self.send_own_input(owner, SessionInput::Timer(timer), false);
            }
            Move::Decide => {
                let prompt = self.disk.prompts.values().find(|prompt| prompt.open).unwrap();
                let decision = Decision {
                    request_id: prompt.request_id.clone(),
                    approved: die.below(5) < 4,
                    reason: None,
                    remember: None,
                };
                self.command(Command::ForSession(
                    prompt.session_id,
                    SessionCommand::Answer(PromptAnswer::Decision(decision.into()), Responder::new(None).0),
                ));
            }
            Move::Client => self.act_as_client(die),
            Move::Crash => {
                // The commit may reach the disk and its acknowledgement nobody.
                if die.below(2) == 0 && self.can_commit() {
                    self.store()?;
                }
                self.crash();
            }
        }
        Ok(())
    }

    fn reply(&mut self, index: usize, die: &mut Die) {
        let run = &self.memory.runs[index];
        let words = RunReport::Chunk(Chunk::Text(words_of(run.asking.flatten())));
        let done = RunReport::Chunk(Chunk::Done { usage: Usage::default(), replay: None, finish_reason: None });
        let session = run.session;
        let (reports, ended) = match die.below(16) {
            0..3 => (vec![words, done], true),
            3..6 => (vec![words], false),
            6 => (vec![RunReport::Retry(Retry { reason: String::new(), attempt: 1, delay_seconds: 0.0 })], false),
            7 => (
                vec![RunReport::Failed(Failure::new(
                    [FailureKind::Overflow, FailureKind::Permanent][die.below(2)],
                    "failed",
                ))],
                true,
            ),
            _ => {
                let calls = (0..=die.below(2)).map(|_| RunReport::Chunk(Chunk::Call(self.invent_call(session, die))));
                (calls.chain([done]).collect(), true)
            }
        };
        self.memory.runs[index].asking.take_if(|_| ended);
        for report in reports {
            self.report(index, report, false);
        }
    }

    /// Its words name no execution that there is, so they show wherever they land.
    fn straggle(&mut self, index: usize) {
        let run = &self.memory.runs[index];
        if self.memory.runs[index + 1..].iter().any(|later| later.owner == run.owner) {
            self.report(index, RunReport::Chunk(Chunk::Text(words_of(Some(entity::TaskId(0))))), false);
        }
    }

    fn invent_call(&mut self, session: SessionId, die: &mut Die) -> ToolCall {
        self.commands += 1;
        let (name, arguments) = match die.below(if session == ROOT { 10 } else { 3 }) {
            0 => ("shell", json!({"command": format!("command {}", self.commands)})),
            1 | 2 => ("read_file", json!({"path": "a"})),
            _ => self.invent_subagent_call(die),
        };
        ToolCall { id: "repeated".into(), name: name.into(), arguments: arguments.to_string() }
    }

    fn invent_subagent_call(&self, die: &mut Die) -> (&'static str, Value) {
        // One of the latest few, or one that does not exist yet.
        let mut recent = |last: Option<i64>| last.unwrap_or(0) + [0, 0, 0, -1, -1, -2, 1][die.below(7)];
        let child = recent(self.disk.sessions.keys().last().map(|id| id.0));
        let task = recent(self.disk.executions.keys().last().map(|id| id.0));
        match die.below(17) {
            12 | 13 => (
                "subagent_followup",
                json!({"child_session_id": child, "task": format!("hint {}.", self.commands), "interrupt": false}),
            ),
            14 | 15 => ("subagent_followup", json!({"child_session_id": child, "task": "turn", "rewind": true})),
            16 => ("cancel_subagent", json!({"task_id": task, "rewind": true})),
            0 => ("spawn_subagent", json!({"agent_type": "coder", "task": "work", "isolation": "worktree"})),
            1..3 => ("spawn_subagent", json!({"agent_type": "coder", "task": "work"})),
            3..7 => ("subagent_followup", json!({"child_session_id": child, "task": "turn"})),
            7 => ("cancel_subagent", json!({"task_id": task})),
            8 => ("check_subagent", json!({"task_id": (die.below(3) > 0).then_some(task)})),
            9 => ("wait_subagents", json!({"until": "any"})),
            _ => ("wait_subagents", json!({})),
        }
    }

    fn act_as_client(&mut self, die: &mut Die) {
        self.commands += 1;
        let direction = [Direction::Undo, Direction::Redo][die.below(2)];
        let latest = self.disk.executions.keys().last().copied().unwrap_or(TaskId(0));
        match die.below(14) {
            12 => self.command(Command::Changes(ChangesCommand::RewindTask(latest, direction), Responder::new(None).0)),
            13 => self.command(Command::Changes(ChangesCommand::RewindTurn(None, direction), Responder::new(None).0)),
            0 => self.command(Command::Cancel(Responder::new(None).0)),
            1 => _ = self.requests.pop(),
            2..5 => self.command(Command::Send(
                NewMessage { content: "hello".into(), event_id: None },
                Vec::new(),
                Responder::new(None).0,
            )),
            _ => {
                let (name, arguments) = self.invent_subagent_call(die);
                self.call(name, &arguments);
            }
        }
    }

    /// With a key, so that the reply is stored and can be counted as a delivery.
    fn call(&mut self, name: &str, arguments: &Value) {
        let (responder, reply) = Responder::new(Claims::default().take(UserId(1), "key", ROOT).now_or_never());
        self.requests.push(reply);
        self.command(Command::Tool {
            name: name.into(),
            arguments: arguments.to_string(),
            options: Default::default(),
            responder,
        });
    }

    fn command(&mut self, command: Command) {
        self.memory.to_parent.push_back((ParentInput::Command(command), false));
    }
}
