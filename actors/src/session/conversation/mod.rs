//! The agent loop, the same for parents, children and side tasks.
//!
//! What comes next follows from the transcript alone: open calls are run, and otherwise it is the owner's turn to ask
//! the model or to finish. A session that was just loaded therefore needs no recovery code of its own.

mod activity;
mod calls;
mod changes;
mod commands;
mod compaction;
mod endings;
mod failure;
mod history;
mod inbox;
mod mcp;
mod models;
mod prompts;
mod refusals;
mod repeats;
mod reply;
mod requested_compaction;
mod shortening;
mod summary;
mod transcript;
mod wait;

use std::collections::BTreeMap;
use std::sync::Arc;

use entity::agent::AgentRestrictions;
use entity::execution::Branch;
use entity::message::{self, ToolCall};
use entity::metadata::Metadata;
use entity::run_error::RunErrorCode;
use entity::session::{self, RunState, StopRequest};
use entity::{EndReason, MessageId, Phase, Role, Status, TaskId, file_change};
use llm::{Priority, Request};
use protocol::text::headline;
use protocol::wire::grown::{AnyEvent, GrownEvent, SnapshotDetails};
use protocol::wire::{self, Ask, Event, FileChange, Partial, Snapshot};
use store::{StoredSession, Write};

use super::outcome::Progress;
use super::step::{Control, Step};
use crate::journal::{Effect, StatusCounts};
use crate::run::{CallNumber, RunId, RunOrder, RunReport};
use crate::tools::{self, Toolset};
use crate::tree::Tree;
use crate::watch::Watcher;
use activity::PublishedActivity;
use calls::Calls;
use changes::NewChanges;
use compaction::{Compaction, ContextUsage};
use reply::PartialReply;
use transcript::Transcript;

pub(crate) use calls::whole_rounds;
pub(super) use failure::RunFailure;
pub(crate) use prompts::PromptAnswer;

const MAX_CRASHES: i64 = 5;
const TITLE_CHARS: usize = 60;
/// Clients match on the Chinese.
pub(super) const CORRECTED: &str = "Interrupted by a correction (因纠偏中断)";

pub(crate) struct Conversation {
    pub tree: Arc<Tree>,
    pub row: session::Model,
    pub agent_type: String,
    pub progress: Progress,
    /// The files changed by this session's own calls, until its owner takes them.
    pub changed: NewChanges,
    /// Of a child: the task that its changes belong to.
    pub first_task: Option<TaskId>,
    /// The run's actor has panicked, and takes no more orders.
    pub has_run_died: bool,
    inbox: Vec<message::Model>,
    recovered: Vec<FileChange>,
    pub system: Arc<str>,
    pub restrictions: AgentRestrictions,
    tools: Toolset,
    max_rounds: u32,
    reasoning_effort: Option<String>,
    transcript: Transcript,
    context_usage: ContextUsage,
    round: Round,
    /// The id and the key of the call that started each background command that still runs.
    background: BTreeMap<CallNumber, (String, String)>,
    run_id: RunId,
    run_name: Option<Arc<str>>,
    counts: StatusCounts,
    published: PublishedActivity,
}

/// Where the run is in its round.
enum Round {
    Idle,
    Replying(PartialReply),
    Compacting(Box<Compaction>),
    Calling(Calls),
    /// The run is over but for its background commands.
    EndingCommands {
        failure: Option<RunFailure>,
    },
}

/// What the run needs from the session that owns it.
pub(super) enum Next {
    Wait,
    /// This call is to one of the five tools.
    Subagents(usize, ToolCall),
    /// Nothing is in flight: ask the model, or finish.
    Turn,
}

/// A report of the run that its owner has to act on.
pub(super) enum RunNotice {
    Failed(RunFailure),
    Committed(Branch),
}

#[derive(Clone, Debug)]
pub(super) enum RunEnd {
    Completed,
    Failed(RunFailure),
    Cancelled(EndReason),
}

impl RunEnd {
    pub fn status(&self) -> Status {
        match self {
            Self::Completed => Status::Completed,
            Self::Failed(_) => Status::Failed,
            Self::Cancelled(_) => Status::Cancelled,
        }
    }
}

pub(crate) fn title_from(text: &str) -> String {
    headline(text, TITLE_CHARS)
}

impl Conversation {
    pub(super) fn load(tree: Arc<Tree>, stored: StoredSession) -> Self {
        let StoredSession { mut row, agent, history, inbox, prompts, recovered } = stored;
        row.model = tree.models().or_default(&row.model).into();
        let mut transcript = Transcript::default();
        for message in &history {
            transcript.note(message);
        }
        let mut conversation = Self {
            agent_type: agent.agent_type,
            progress: Progress::default(),
            changed: NewChanges::default(),
            first_task: None,
            has_run_died: false,
            recovered,
            inbox,
            system: agent.prompt.into(),
            restrictions: agent.restrictions,
            tools: Toolset::new(&agent.tools, agent.mcp_tools, row.session_type),
            max_rounds: agent.max_rounds.unwrap_or(u32::MAX).min(tree.limits.max_rounds),
            reasoning_effort: agent.reasoning_effort,
            round: Calls::left_open(&history).map_or(Round::Idle, Round::Calling),
            context_usage: ContextUsage::default(),
            background: BTreeMap::new(),
            run_id: RunId(0),
            run_name: row.run.as_ref().map(|run| run.id.as_str().into()),
            counts: StatusCounts::default(),
            published: PublishedActivity::default(),
            transcript,
            tree,
            row,
        };
        if let Some(latest) = history.iter().rfind(|row| row.role == Role::User) {
            conversation.note_turn(latest);
        }
        conversation.give_up_started_call();
        conversation.restore_prompts(prompts);
        if let Some(run) = &conversation.row.run {
            conversation.progress.set_counts(run);
            conversation.progress.replace_output(&conversation.transcript.last_text);
        }
        conversation
    }

    /// The current run, if there is one.
    pub fn run(&self) -> Option<RunId> {
        self.row.run.as_ref().map(|_| self.run_id)
    }

    pub fn is_parent(&self) -> bool {
        self.row.id == self.tree.root
    }

    pub(super) fn stored_stop(&self) -> Option<StopRequest> {
        self.row.run.as_ref()?.stop
    }

    /// The model's latest reply is whole, and calls no tool, and no command is still being ended.
    pub(super) fn has_answered(&self) -> bool {
        self.transcript.answered && !matches!(self.round, Round::EndingCommands { .. })
    }

    pub(super) fn last_text(&self) -> &str {
        &self.transcript.last_text
    }

    pub(super) fn last_message(&self) -> Option<MessageId> {
        self.transcript.last
    }

    pub(super) fn begin(&mut self, name: Option<String>, step: &mut Step) {
        // Imported history can end in calls that no run is left to answer.
        self.close_round(step);
        let name = name.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        self.run_id.0 += 1;
        self.has_run_died = false;
        self.run_name = Some(name.as_str().into());
        self.row.run = Some(RunState { id: name, ..RunState::default() });
        self.progress = Progress::default();
        self.forget_overflow();
        self.set_phase(Phase::Running, step);
    }

    /// Says why no further model call may start, if that is so.
    pub(super) fn may_ask_model(&self) -> Result<(), RunFailure> {
        if self.row.attempts >= MAX_CRASHES {
            let cause = format!(
                "The server went down {MAX_CRASHES} times in a row during this model call. Its log may say why. Send a message to go on."
            );
            return Err(RunFailure::new(RunErrorCode::Internal, cause));
        }
        if self.row.run.as_ref().is_some_and(|run| run.rounds >= self.max_rounds) {
            let cause = format!(
                "The run reached its limit of {} rounds (max_rounds) without an answer. Send a message to go on, or raise that limit.",
                self.max_rounds
            );
            return Err(RunFailure::new(RunErrorCode::RoundLimit, cause));
        }
        self.check_repeats().map_err(|cause| RunFailure::new(RunErrorCode::RepeatedCalls, cause))?;
        self.tree.check_budget().map_err(|cause| RunFailure::new(RunErrorCode::TokenBudget, cause))
    }

    /// Asks for the next reply, or first for a summary if the context is full. `must_survive` then ends the summary.
    pub(super) fn ask_model(&mut self, must_survive: impl FnOnce() -> String, step: &mut Step) {
        self.warn_if_models_are_awaited(step);
        self.tell_of_repeats(step);
        self.row.attempts += 1;
        self.save(step);
        self.ask_to_go_on(step);
        self.shorten_what_exceeds(100, step);
        if self.compact_if_full(must_survive, step) {
            return;
        }
        let request = Request {
            system: self.system.clone(),
            tools: self.offered_tools(),
            history: self.transcript.history.entries(),
            reasoning_effort: self.reasoning_effort.clone(),
            cache_key: Some(format!("midcourse-{}-{}", self.row.id, self.row.created_at.timestamp_micros())),
            ..self.empty_request()
        };
        self.round = Round::Replying(PartialReply::default());
        self.progress.set_activity("model call".into(), step.now);
        self.order(RunOrder::CallModel(Arc::new(request)), step);
    }

    fn empty_request(&self) -> Request {
        let priority = match (self.transcript.is_corrected, self.is_parent()) {
            (true, _) => Priority::Correction,
            (false, true) => Priority::Parent,
            (false, false) => Priority::Child,
        };
        Request { model: self.row.model.clone(), priority, ..Request::default() }
    }

    /// The one place where a run's reports enter, and where those of an earlier run are dropped.
    pub(super) fn handle_report(&mut self, run: RunId, report: RunReport, step: &mut Step) -> Option<RunNotice> {
        if self.run() != Some(run) {
            return None;
        }
        match report {
            RunReport::Chunk(chunk) if matches!(self.round, Round::Compacting(_)) => {
                return self.take_summary_chunk(chunk, step);
            }
            RunReport::Chunk(chunk) => return self.take_chunk(chunk, step),
            RunReport::Retry(retry) => self.retry(retry, step),
            RunReport::Wait(wait) => self.set_wait(wait, step),
            RunReport::Spent(usage) => self.count_tokens(usage, step),
            RunReport::ExecutorFound { index, executor, was_bound } => {
                self.bind_executor(index, executor, was_bound, step)
            }
            RunReport::AwaitingExecutor { index, is_bound } => self.await_executor(index, is_bound),
            RunReport::Decided { index, approved } => self.decided_in_terminal(index, approved, step),
            RunReport::Finished { index, output } => {
                self.decided_in_terminal(index, !output.is_error, step);
                self.finish_call(index, *output, Vec::new());
                self.store_results(step);
            }
            RunReport::Printed { index, text } => self.take_printed(index, text, step),
            RunReport::Backgrounded { index, number, result } => self.background_started(index, number, result, step),
            RunReport::BackgroundEnded { number, output } => return self.background_ended(number, *output, step),
            RunReport::Failed(failure) => return self.model_failed(&failure, step),
            RunReport::Died => {
                self.forget_background();
                self.has_run_died = true;
                self.give_up_started_call();
                return Some(RunNotice::Failed(RunFailure::new(
                    RunErrorCode::Internal,
                    "The run ended on an internal error. The server's log has more.",
                )));
            }
            RunReport::Committed(branch) => return Some(RunNotice::Committed(branch)),
        }
        None
    }

    /// Stores a cancel or a parent's stop, and then stops the run.
    pub(super) fn stop(&mut self, request: StopRequest, step: &mut Step) {
        self.withdraw_prompts(step);
        let Some(run) = &mut self.row.run else { return };
        run.stop = Some(request);
        self.save(step);
        step.controls.push(Control::StopAfterCommit);
    }

    /// Stops the run for a correction. After a crash it resumes, and the repeated follow-up stops it again.
    pub(super) fn interrupt(&mut self, step: &mut Step) {
        self.withdraw_prompts(step);
        step.controls.push(Control::StopAtOnce);
    }

    /// Leaves the history valid, whatever was cut short: partial text is kept, and open calls get their results.
    pub(super) fn close_round(&mut self, step: &mut Step) {
        self.set_wait(None, step);
        self.stop_compaction(step);
        self.keep_partial(step);
        self.close_calls(step);
    }

    /// Ends the run, which has nothing in flight any more.
    pub(super) fn finish(&mut self, run_end: &RunEnd, step: &mut Step) -> RunState {
        self.close_round(step);
        self.forget_background();
        let (mut error, mut end_reason) = (None, None);
        match run_end {
            RunEnd::Completed => {}
            RunEnd::Failed(RunFailure { details, message }) => {
                let metadata =
                    Metadata { run_error: true, run_error_details: Some(details.clone()), ..Metadata::default() };
                self.notice(message.clone(), metadata, &[], step);
                error = Some(message.clone());
            }
            RunEnd::Cancelled(reason) => {
                if *reason == EndReason::Corrected {
                    let metadata = Metadata { subagent_correction_interrupted: true, ..Metadata::default() };
                    self.notice(CORRECTED.into(), metadata, &[], step);
                }
                end_reason = (!self.is_parent()).then_some(*reason);
            }
        }

        let run = self.row.run.take().unwrap_or_default();
        (self.row.phase, self.row.attempts) = (run_end.status().into(), 0);
        self.save(step);
        self.emit(Event::MessageEnd(wire::Usage::of(run.usage)), step);
        self.emit(Event::SessionStatus { phase: self.row.phase, error, end_reason }, step);
        self.run_name = None;
        run
    }

    /// Makes the phase and the tree's status follow the run and its prompts. Called after every decision.
    pub(super) fn publish_status(&mut self, stopping: bool, step: &mut Step) {
        self.publish_activity(step);
        let approvals = self.prompts().filter(|(.., prompt)| matches!(prompt.ask, Ask::Approval(_))).count();
        let counts =
            StatusCounts { running: self.run().is_some(), approvals, questions: self.prompts().count() - approvals };
        let phase = if approvals > 0 { Phase::WaitingApproval } else { Phase::Running };
        if counts.running && !stopping && phase != self.row.phase {
            self.set_phase(phase, step);
        }
        if std::mem::replace(&mut self.counts, counts) != counts {
            step.effects.push(Effect::Status(self.row.id, counts));
        }
    }

    pub(super) fn watch(&self, watcher: Arc<Watcher>, step: &mut Step) {
        let (partial, calls): (_, Vec<_>) = match &self.round {
            Round::Replying(draft) => (
                Some(Partial { content: draft.text.clone(), thinking: draft.thinking.clone() }),
                draft.calls.iter().collect(),
            ),
            Round::Calling(calls) if self.run().is_some() => {
                (None, calls.open().iter().map(|open| &open.call).collect())
            }
            _ => (None, Vec::new()),
        };
        let snapshot = Snapshot {
            phase: self.row.phase,
            execution_id: self.run_name.as_deref().map(Into::into),
            last_message_id: self.transcript.last.unwrap_or(MessageId(0)),
            partial,
            inbox: self
                .inbox
                .iter()
                .filter(|row| row.role == Role::User)
                .map(|row| tools::message_view(row, []))
                .collect(),
        };
        let mut snapshot = SnapshotDetails::from(snapshot);
        snapshot.wait = self.wait();
        let mut catch_up = self.wait_events();
        catch_up.extend(matches!(self.round, Round::Compacting(_)).then_some(Event::CompactionStart {}));
        catch_up.extend(calls.into_iter().map(reply::call_started));
        catch_up.extend(self.published.events());
        catch_up.extend(self.printed_so_far());
        catch_up.extend(self.prompts().map(|(.., prompt)| prompt.ask.clone().event()));
        let catch_up = [GrownEvent::SessionSnapshot(snapshot).into()]
            .into_iter()
            .chain(catch_up.into_iter().map(Into::into))
            .collect();
        step.effects.push(Effect::Subscribe { watcher, session: self.row.id, run: self.run_name.clone(), catch_up });
    }

    /// Appends a `SYSTEM` message.
    pub(super) fn notice(&mut self, text: String, metadata: Metadata, changes: &[file_change::Model], step: &mut Step) {
        let row = message::Model { metadata: Some(metadata), ..self.message(Role::System, text, step) };
        self.append(row, changes, step);
    }

    pub(super) fn emit(&self, event: impl Into<AnyEvent>, step: &mut Step) {
        step.effects.push(Effect::Emit {
            session: self.row.id,
            run: self.run_name.clone(),
            event: Box::new(event.into()),
        });
    }

    pub(super) fn save(&mut self, step: &mut Step) {
        self.row.updated_at = step.now;
        step.writes.push(Write::Session(Box::new(self.row.clone())));
    }

    fn set_phase(&mut self, phase: Phase, step: &mut Step) {
        self.row.phase = phase;
        self.save(step);
        self.emit(Event::SessionStatus { phase, error: None, end_reason: None }, step);
    }

    pub(super) fn order(&self, order: RunOrder, step: &mut Step) {
        step.controls.push(Control::Order(self.run_id, order));
    }
}
