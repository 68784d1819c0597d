//! What can happen next, and how a random number picks one of those things.

use std::time::Duration;

use entity::message::ToolCall;
use entity::{SessionId, TaskId, Usage};
use futures::FutureExt;
use llm::{Chunk, Failure, FailureKind};
use protocol::changes::{Direction, RecordedChange};
use protocol::wire::{Decision, NewMessage, UserId};
use protocol::{ToolOutput, ToolProgress};
use serde_json::{Value, json};

use super::disk::ROOT;
use super::promises::{Broken, Promises, words_of};
use super::run::ToolEvent;
use super::world::World;
use crate::claims::Claims;
use crate::run::RunReport;
use crate::session::parent::{Command, ParentInput, ParentJob, SessionCommand, WorktreeAction};
use crate::session::step::{Responder, SessionInput};
use crate::session::{ChangesCommand, PromptAnswer};

/// Longer than any backoff, so that its jitter makes no difference.
const MINUTE: Duration = Duration::from_secs(60);
/// Far more than it takes for everything to finish.
const MAX_LAST_MOVES: usize = 20_000;

#[derive(Clone, Copy)]
pub enum Move {
    Parent,
    Child(usize),
    Run(usize),
    Journal,
    ParentJob,
    Model(usize),
    /// A chunk of a run that is over, as if it had been on its way.
    Straggler,
    /// By the places of the run and of its tool.
    Tool(usize, usize),
    WorktreeCommit(usize),
    /// One of the sessions' timers runs out, due or not.
    Timer,
    /// The runs' clock moves on.
    Minute,
    Decide,
    Client,
    Panic,
    Crash,
}

/// One random number, used up a choice at a time.
pub struct Die(pub u64);

impl Die {
    fn below(&mut self, count: usize) -> usize {
        let count = count.max(1) as u64;
        let choice = self.0 % count;
        self.0 /= count;
        choice as usize
    }
}

impl World {
    pub async fn play(&mut self, die: u64) -> Result<(), Broken> {
        let mut moves = self.inner_moves();
        // Otherwise most crashes would find a tree in which nothing is under way.
        let is_idle = moves.is_empty();
        moves.extend([(Move::Client, if is_idle { 60 } else { 15 }), (Move::Minute, 1), (Move::Crash, 1)]);
        moves.extend((!self.memory.timers.is_empty()).then_some((Move::Timer, 3)));
        moves.extend(self.memory.ended_run.map(|_| (Move::Straggler, 1)));
        moves.extend((!self.memory.runs.is_empty()).then_some((Move::Panic, 1)));
        for (index, run) in self.memory.runs.iter().enumerate() {
            let lasting = run.tools.iter().position(|tool| !tool.must_end());
            moves.extend(lasting.map(|tool| (Move::Tool(index, tool), 1)));
        }

        let mut die = Die(die);
        let mut pick = die.below(moves.iter().map(|(_, weight)| weight).sum());
        let chosen = moves.iter().find(|(_, weight)| pick.checked_sub(*weight).inspect(|left| pick = *left).is_none());
        self.make(chosen.unwrap().0, &mut die).await
    }

    /// Lets everything finish, with no further trouble, and then nothing may be left over.
    pub async fn wind_down(&mut self) -> Result<(), Broken> {
        for last_call in [None, Some(("wait_subagents", json!({})))] {
            if let Some((name, arguments)) = last_call {
                self.call(name, &arguments);
            }
            for _ in 0..MAX_LAST_MOVES {
                let Some((next, _)) = self.inner_moves().first().copied() else { break };
                // A die of 0 makes a model answer, and a user approve.
                self.make(next, &mut Die(0)).await?;
            }
        }
        self.promises.check_rest(&self.disk, &self.memory, self.requests.len())
    }

    /// The moves that some queue or some open call is waiting for, with their weights.
    pub fn inner_moves(&self) -> Vec<(Move, usize)> {
        let memory = &self.memory;
        let mut moves = Vec::new();
        let mut offer = |possible: bool, next, weight| moves.extend(possible.then_some((next, weight)));
        offer(!memory.to_parent.is_empty(), Move::Parent, 80);
        for (index, child) in memory.children.iter().enumerate() {
            offer(!child.mailbox.is_empty(), Move::Child(index), 60);
        }
        offer(memory.journal_can_move(), Move::Journal, 120);
        offer(!memory.jobs.lock().is_empty(), Move::ParentJob, 30);
        for (index, run) in memory.runs.iter().enumerate() {
            offer(run.actor.is_woken(), Move::Run(index), 80);
            offer(run.is_asking(), Move::Model(index), if run.session == ROOT { 25 } else { 12 });
            for (place, tool) in run.tools.iter().enumerate() {
                offer(tool.must_end(), Move::Tool(index, place), 5);
            }
            offer(run.commit.is_some(), Move::WorktreeCommit(index), 12);
        }
        offer(memory.runs.iter().any(|run| run.is_backing_off), Move::Minute, 8);
        offer(self.disk.prompts.values().any(|prompt| prompt.open), Move::Decide, 12);
        moves
    }

    pub async fn make(&mut self, chosen: Move, die: &mut Die) -> Result<(), Broken> {
        match chosen {
            Move::Parent => self.step_parent(),
            Move::Child(index) => self.step_child(index),
            Move::Run(index) => self.step_run(index)?,
            Move::Journal => self.step_journal()?,
            Move::ParentJob => {
                let count = self.memory.jobs.lock().len();
                let job = self.memory.jobs.lock().remove(die.below(count));
                match &job {
                    ParentJob::Rewind(intent) => self.promises.check_rewind(intent, &self.disk, &self.memory.runs)?,
                    ParentJob::Apply(_, task) | ParentJob::DiscardWork(_, task) => {
                        Promises::check_idle(self.disk.executions[task].child_session_id, &self.memory.runs)?
                    }
                    _ => {}
                }
                self.memory.to_parent.push_back((ParentInput::JobResult(self.disk.run_job(job)), None));
            }
            Move::Model(run) => self.reply(run, die),
            Move::Straggler => {
                // Its words name no execution that there is, so they show wherever they land.
                let words = RunReport::Chunk(Chunk::Text(words_of(Some(TaskId(0)))));
                let (owner, run) = self.memory.ended_run.unwrap();
                self.memory.send_own_input(owner, SessionInput::Run(run, words), None);
            }
            Move::Tool(run, tool) => self.work(run, tool, die),
            Move::WorktreeCommit(run) => _ = self.memory.runs[run].commit.take().unwrap().send(Default::default()),
            Move::Minute => {
                tokio::time::advance(MINUTE).await;
                self.memory.runs.iter_mut().for_each(|run| run.is_backing_off = false);
            }
            Move::Timer => {
                let (owner, timer) = *self.memory.timers.iter().nth(die.below(self.memory.timers.len())).unwrap();
                self.memory.timers.remove(&(owner, timer));
                self.memory.send_own_input(owner, SessionInput::Timer(timer), None);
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
            Move::Panic => self.panic(die.below(self.memory.runs.len()))?,
            Move::Crash => {
                // The commit may reach the disk and its acknowledgement nobody.
                if die.below(2) == 0 {
                    self.store()?;
                }
                self.crash();
            }
        }
        Promises::check_unloading(&self.memory)?;
        self.check_replies()
    }

    fn reply(&mut self, index: usize, die: &mut Die) {
        let run = &mut self.memory.runs[index];
        let (session, request) = (run.session, run.request.clone().unwrap());
        let words = Ok(Chunk::Text(words_of(request.task)));
        let done = Ok(Chunk::Done { usage: Usage::default(), replay: None, finish_reason: None });
        let failure = |kind| vec![Err(Failure::new(kind, "failed"))];
        let chunks = match die.below(16) {
            0..3 => vec![words, done],
            3..6 => vec![words],
            6 => failure(FailureKind::Retryable { retry_after: None }),
            7 => failure([FailureKind::Overflow, FailureKind::Permanent][die.below(2)]),
            _ => (0..=die.below(2)).map(|_| Ok(Chunk::Call(self.invent_call(session, die)))).chain([done]).collect(),
        };
        for chunk in chunks {
            _ = request.chunks.unbounded_send(chunk);
        }
    }

    /// A tool prints, goes into the background, or ends, having changed a file.
    fn work(&mut self, run: usize, place: usize, die: &mut Die) {
        let run = &mut self.memory.runs[run];
        let (tool, choice) = (&mut run.tools[place], die.below(4));
        let events = tool.events.clone();
        _ = events.unbounded_send(match choice {
            1 if tool.is_command => ToolEvent::Progress(ToolProgress::Printed("printed".into())),
            2 | 3 if tool.is_command && !tool.is_in_background => {
                tool.is_in_background = true;
                ToolEvent::Progress(ToolProgress::Backgrounded("started".into()))
            }
            _ => {
                run.tools.remove(place);
                let (mut output, path) = (ToolOutput::default(), self.promises.note_change(run.session));
                output.record.recorded.push(RecordedChange { path, versions: Default::default() });
                ToolEvent::Ended(Box::new(output))
            }
        });
    }

    fn invent_call(&mut self, session: SessionId, die: &mut Die) -> ToolCall {
        self.commands += 1;
        let (name, arguments) = match die.below(if session == ROOT { 10 } else { 3 }) {
            0 | 1 => ("shell", json!({"command": format!("command {}", self.commands)})),
            2 => ("read_file", json!({"path": "a"})),
            _ => self.invent_subagent_call(die),
        };
        ToolCall { id: "repeated".into(), name: name.into(), arguments: arguments.to_string() }
    }

    fn invent_subagent_call(&self, die: &mut Die) -> (&'static str, Value) {
        // Mostly one that is running. Or else one of the latest few, or one that does not exist yet.
        let running = self.disk.running().nth(die.below(self.disk.running().count())).filter(|_| die.below(3) > 0);
        let mut recent = |last: Option<i64>| last.unwrap_or(0) + [0, 0, 0, -1, -1, -2, 1][die.below(7)];
        let child = recent(self.disk.sessions.keys().last().map(|id| id.0));
        let task = recent(self.disk.executions.keys().last().map(|id| id.0));
        let (child, task) = running.map_or((child, task), |row| (row.child_session_id.0, row.id.0));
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
        match die.below(17) {
            14 => {
                let action = [WorktreeAction::Apply, WorktreeAction::Discard][die.below(2)];
                self.command(Command::Changes(ChangesCommand::Worktree(latest, action), Responder::new(None).0))
            }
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

    pub fn command(&mut self, command: Command) {
        self.memory.to_parent.push_back((ParentInput::Command(command), None));
    }
}
