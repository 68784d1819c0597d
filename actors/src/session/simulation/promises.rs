//! The seven promises, checked from what is written, ordered and sent. Nothing here looks inside a session.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use entity::rewind::{self, RewindScope};
use entity::{DeliveryStatus, Phase, Role, SessionId, Status, TaskId, execution, message};
use llm::Request;
use protocol::wire::Event;
use serde_json::Value;
use store::Write;
use workspace::ToolJob;

use super::disk::{Disk, ROOT};
use super::run::SimulatedRun;
use super::world::Memory;
use crate::tests::mock::history_fault;

pub type Broken = String;

macro_rules! promise {
    ($name:literal, $holds:expr, $($detail:tt)+) => {
        if !$holds {
            return Err(format!("{}: {}", $name, format_args!($($detail)+)));
        }
    };
}

/// What a model says names the execution that it says it for.
pub fn words_of(task: Option<TaskId>) -> String {
    format!("<{task:?}>")
}

#[derive(Default)]
pub struct Promises {
    delivered: BTreeSet<i64>,
    commands: BTreeSet<String>,
    /// The files that finished calls have changed since the last crash, with whose calls they were.
    changes: BTreeMap<String, SessionId>,
    change_count: usize,
    hints_read: BTreeSet<String>,
    ended_runs: BTreeSet<Arc<str>>,
    watchers: BTreeMap<SessionId, Watcher>,
}

/// What a client that watches one session has seen.
#[derive(Default)]
struct Watcher {
    run: Option<Arc<str>>,
    messages: i64,
    partial: String,
}

impl Promises {
    /// After a crash, a client starts again from what is stored.
    pub fn reconnect(&mut self, disk: &Disk) {
        let watcher = |row: &entity::session::Model| Watcher {
            run: row.run.as_ref().map(|run| run.id.as_str().into()),
            messages: disk.history(row.id).len() as i64,
            partial: String::new(),
        };
        self.watchers = disk.sessions.values().map(|row| (row.id, watcher(row))).collect();
    }

    /// Before `runs[index]` starts a model call or a tool, every other run of its session is quiet.
    pub fn check_alone(runs: &[SimulatedRun], index: usize) -> Result<(), Broken> {
        let SimulatedRun { session, owner, id, .. } = runs[index];
        let mut others = runs.iter().filter(|run| run.session == session && (run.owner, run.id) != (owner, id));
        promise!("one run at a time", !others.any(SimulatedRun::is_at_work), "an old run of {session} still works");
        Ok(())
    }

    pub fn check_stopped(run: &SimulatedRun) -> Result<(), Broken> {
        promise!("one run at a time", !run.is_at_work(), "session {} says too early that it has stopped", run.session);
        Ok(())
    }

    pub fn check_idle(child: SessionId, runs: &[SimulatedRun]) -> Result<(), Broken> {
        let is_at_work = runs.iter().any(|run| run.session == child && (run.is_at_work() || run.commit.is_some()));
        promise!("taking back loses nothing", !is_at_work, "the worktree of {child} is taken while it works there");
        Ok(())
    }

    pub fn check_unloading(memory: &Memory) -> Result<(), Broken> {
        let is_cut_short = memory.parent.is_at_rest() && memory.runs.iter().any(SimulatedRun::is_at_work);
        promise!("one run at a time", !is_cut_short, "the tree could be unloaded while a run works");
        Ok(())
    }

    pub fn check_request(request: &Request, run: &SimulatedRun) -> Result<(), Broken> {
        let session = run.session;
        promise!("one run at a time", !run.is_asking(), "session {session} has two model calls");
        let is_waited_for = run.tools.iter().any(|tool| !tool.is_in_background);
        promise!("one run at a time", !is_waited_for, "session {session} calls its model while a tool works");
        let fault = history_fault(&request.history);
        promise!("history stays valid", fault.is_none(), "{fault:?}");
        Ok(())
    }

    pub fn note_hints_read(&mut self, request: &Request) {
        let texts = request.history.iter().map(|entry| format!("{entry:?}"));
        self.hints_read
            .extend(texts.filter_map(|text| Some(text.split_once("\"hint ")?.1.split_once('.')?.0.to_owned())));
    }

    /// Returns a new path for a call of this session to have changed.
    pub fn note_change(&mut self, session: SessionId) -> String {
        self.change_count += 1;
        self.changes.insert(self.change_count.to_string(), session);
        self.change_count.to_string()
    }

    /// Of the one session whose run has died, or of all.
    pub fn forget_unstored_changes(&mut self, session: Option<SessionId>) {
        self.changes.retain(|_, own| session.is_some_and(|session| session != *own));
    }

    /// When files are touched, the intent is stored, nothing that it concerns still works, and none of its changes is missing.
    pub fn check_rewind(&self, intent: &rewind::Model, disk: &Disk, runs: &[SimulatedRun]) -> Result<(), Broken> {
        promise!("taking back loses nothing", disk.rewinds.get(&intent.id) == Some(intent), "{intent:?} is not stored");
        let is_meant = |session: SessionId| match intent.scope {
            RewindScope::Task { child, first_task } => {
                session == child
                    && disk
                        .executions
                        .values()
                        .rfind(|row| row.child_session_id == child)
                        .is_some_and(|row| row.first_task() == first_task)
            }
            RewindScope::LatestTask { child } => session == child,
            RewindScope::Since(_) => true,
        };
        let is_at_work = runs.iter().any(|run| is_meant(run.session) && run.is_at_work());
        promise!("taking back loses nothing", !is_at_work, "{intent:?} begins while a run works");
        self.check_recorded(is_meant, disk)
    }

    fn check_recorded(&self, is_meant: impl Fn(SessionId) -> bool, disk: &Disk) -> Result<(), Broken> {
        let stored: BTreeSet<_> = disk.recorded.values().map(|change| &change.path).collect();
        let missing = self.changes.iter().find(|(path, session)| is_meant(**session) && !stored.contains(path));
        promise!("taking back loses nothing", missing.is_none(), "the change {missing:?} is not recorded");
        Ok(())
    }

    pub fn check_job(&mut self, job: &ToolJob) -> Result<(), Broken> {
        promise!(
            "no side effect is repeated",
            job.tool != "shell" || self.commands.insert(job.arguments.clone()),
            "{}",
            job.arguments
        );
        Ok(())
    }

    /// An outcome's text and its `DELIVERED` are one transaction. Only an explicit check or cancel can show it again.
    pub fn check_transaction(&mut self, writes: &[Write]) -> Result<(), Broken> {
        let (mut marked, mut pushed, mut readable) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
        for write in writes {
            match write {
                Write::Delivered(task) => {
                    promise!("delivered once", self.delivered.insert(task.0), "task {task} is delivered again");
                    marked.insert(task.0);
                }
                Write::Message(row) if row.session_id == ROOT => {
                    let told: Value =
                        serde_json::from_str(row.content.lines().last().unwrap_or_default()).unwrap_or_default();
                    pushed.extend(outcomes(&told));
                    pushed.extend(outcomes(&told["results"]));
                    readable.extend(outcome(&told));
                }
                Write::Receipt(row) => {
                    readable.extend(outcomes(&row.reply["Ok"]["results"]).chain(outcome(&row.reply["Ok"])))
                }
                _ => {}
            }
        }
        for task in pushed {
            promise!(
                "delivered once",
                marked.remove(&task),
                "task {task} enters the transcript without being delivered"
            );
        }
        promise!("delivered once", marked.is_subset(&readable), "tasks {marked:?} are delivered to nobody");
        Ok(())
    }

    /// `disk` is as it was just before the write.
    pub fn check_write(&self, write: &Write, disk: &Disk) -> Result<(), Broken> {
        match write {
            Write::Delivered(task) => {
                promise!("delivered once", disk.pending().any(|row| row.id == *task), "task {task} was not pending");
            }
            Write::Execution(row) if row.status == Status::Completed && self.has_unread_hint(row, disk) => {
                return Err(format!("a hint is read: task {} completes without one", row.id));
            }
            Write::Execution(row) => match disk.executions.get(&row.id) {
                Some(old) => promise!(
                    "final is final",
                    old.status == Status::Running,
                    "task {} is written after its end",
                    row.id
                ),
                None => promise!(
                    "one run at a time",
                    disk.task_of(row.child_session_id).is_none(),
                    "task {} is a second one",
                    row.id
                ),
            },
            Write::Message(row) if row.role == Role::Assistant => {
                let foreign = row.content.replace(&words_of(disk.task_of(row.session_id)), "");
                promise!(
                    "final is final",
                    foreign.is_empty(),
                    "late output {foreign} is stored in session {}",
                    row.session_id
                );
            }
            Write::Session(row)
                if row.run.is_none() && disk.sessions.get(&row.id).is_some_and(|old| old.run.is_some()) =>
            {
                check_results(&disk.history(row.id))?;
                let left = disk.running().count() + disk.pending().count() + disk.waiting_messages().count();
                promise!(
                    "delivered once",
                    row.id != ROOT || row.phase != Phase::Completed || left == 0,
                    "the parent completes early"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn has_unread_hint(&self, task: &execution::Model, disk: &Disk) -> bool {
        let own = disk
            .messages
            .values()
            .filter(|row| row.session_id == task.child_session_id && Some(row.id) > task.execution_start_message_id);
        let mut hints = own.filter_map(|row| row.content.strip_prefix("hint ")?.strip_suffix('.'));
        hints.any(|number| !self.hints_read.contains(number))
    }

    pub fn check_reply(reply: &Value, disk: &Disk) -> Result<(), Broken> {
        if let Some(task) = reply["task_id"].as_i64() {
            let stored = disk.executions.get(&TaskId(task));
            let agrees = stored
                .is_some_and(|row| reply["status"] == "RUNNING" || reply["status"] == serde_json::json!(row.status));
            promise!("acknowledged means stored", agrees, "{reply} against {stored:?}");
        }
        Ok(())
    }

    pub fn check_event(
        &mut self,
        session: SessionId,
        run: Option<Arc<str>>,
        event: &Event,
        disk: &Disk,
    ) -> Result<(), Broken> {
        let watcher = self.watchers.entry(session).or_default();
        if watcher.run.is_none() && matches!(event, Event::SessionStatus { phase: Phase::Running, .. }) {
            promise!(
                "nothing is dropped",
                run.as_ref().is_some_and(|run| !self.ended_runs.contains(run)),
                "{run:?} starts again"
            );
            watcher.run.clone_from(&run);
        }
        promise!("nothing is dropped", run.is_none() || run == watcher.run, "{event:?} comes outside its run");
        match event {
            Event::SessionStatus { phase: Phase::Completed | Phase::Failed | Phase::Cancelled, .. } => {
                promise!(
                    "nothing is dropped",
                    watcher.partial.is_empty(),
                    "{} was streamed and never stored",
                    watcher.partial
                );
                self.ended_runs.extend(watcher.run.take());
            }
            Event::ContentDelta { delta } => watcher.partial.push_str(delta),
            Event::LlmStreamReset(_) => watcher.partial.clear(),
            Event::UserMessageSaved { message_id, .. } => {
                promise!("acknowledged means stored", disk.messages.contains_key(message_id), "message {message_id}");
            }
            Event::MessageSaved { message } => {
                let position = disk.messages.get(&message.id).map(|row| row.position);
                promise!("acknowledged means stored", position.is_some(), "message {}", message.id);
                promise!(
                    "nothing is dropped",
                    position == Some(Some(watcher.messages)),
                    "message {} is out of order",
                    message.id
                );
                watcher.messages += 1;
                let streamed =
                    message.role != Role::Assistant || message.content == std::mem::take(&mut watcher.partial);
                promise!("nothing is dropped", streamed, "message {} differs from what was streamed", message.id);
            }
            _ => {}
        }
        Ok(())
    }

    /// Once nothing more can happen, nothing is running, waiting or undelivered.
    pub fn check_rest(&self, disk: &Disk, memory: &Memory, open_requests: usize) -> Result<(), Broken> {
        promise!("nothing hangs", open_requests == 0, "{open_requests} requests have no answer");
        promise!("nothing hangs", memory.is_at_rest(), "the tree cannot be unloaded");
        for row in disk.executions.values() {
            let settled = row.status != Status::Running && row.delivery_status != DeliveryStatus::Pending;
            promise!("delivered once", settled, "{row:?} is left over");
        }
        for row in disk.sessions.values() {
            promise!("nothing hangs", row.run.is_none() && disk.waiting_messages().count() == 0, "{row:?}");
        }
        let unfinished = disk.rewinds.values().find(|intent| !intent.is_finished);
        promise!("taking back loses nothing", unfinished.is_none(), "{unfinished:?} is left over");
        self.check_recorded(|_| true, disk)
    }
}

/// Every stored call has exactly one result, in call order.
fn check_results(history: &[&message::Model]) -> Result<(), Broken> {
    let calls: Vec<_> =
        history.iter().flat_map(|row| &row.tool_calls).flat_map(|calls| &calls.0).map(|call| &call.id).collect();
    let results: Vec<_> = history.iter().flat_map(|row| &row.tool_call_id).collect();
    promise!("history stays valid", calls == results, "calls {calls:?} have results {results:?}");
    Ok(())
}

fn outcome(value: &Value) -> Option<i64> {
    value.get("result").and(value["task_id"].as_i64())
}

fn outcomes(list: &Value) -> impl Iterator<Item = i64> {
    list.as_array().into_iter().flatten().filter_map(outcome)
}
