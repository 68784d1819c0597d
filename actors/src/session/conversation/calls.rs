//! The tool calls of one reply: which may start, and storing exactly one result for each, in call order.

use entity::message::{self, Seen, ToolCall};
use entity::metadata::Metadata;
use entity::{ExecutionMode, MessageId, Role, file_change};
use protocol::ToolOutput;
use protocol::changes::CallKey;
use protocol::wire::grown::TOOLS_VERSION;
use protocol::wire::{CallStatus, Event, ToolExecute};
use workspace::ToolJob;
use workspace::tools::{ToolEffect, WorkspaceTool};

use super::prompts::OpenPrompt;
use super::{Conversation, Next, Round};
use crate::executors::Executor;
use crate::record;
use crate::run::{Remote, RunOrder};
use crate::session::step::Step;
use crate::tools::permission::{self, PermissionCheck};
use crate::tools::{self, Kind};

/// Read-only calls of one reply that run side by side.
const SIDE_BY_SIDE: usize = 16;

pub(super) struct Calls {
    pub message: MessageId,
    pub all: Vec<OpenCall>,
    /// The calls before this one have their results stored.
    pub stored: usize,
}

pub(super) struct OpenCall {
    pub call: ToolCall,
    pub state: State,
    pub approved: bool,
    /// The end of its command's output so far.
    pub printed: String,
}

pub(super) enum State {
    Queued,
    /// LOCAL: no executor that could take it is connected.
    AwaitingExecutor {
        is_bound: bool,
    },
    /// LOCAL: an executor has been found, and nothing has been sent to it yet.
    ExecutorFound(Executor),
    Asking(Box<OpenPrompt>),
    Working,
    /// With the stored changes that the result refers to.
    Done(ToolOutput, Vec<file_change::Model>),
}

impl Calls {
    pub fn new(message: MessageId, calls: Vec<ToolCall>) -> Self {
        let open = |call| OpenCall { call, state: State::Queued, approved: false, printed: String::new() };
        Self { message, all: calls.into_iter().map(open).collect(), stored: 0 }
    }

    /// The calls that a stored history ends with, if some have no result.
    pub fn left_open(history: &[message::Model]) -> Option<Self> {
        let (reply, results) = history[whole_rounds(history)..].split_first()?;
        Some(Self { stored: results.len(), ..Self::new(reply.id, reply.tool_calls.clone()?.0) })
    }

    pub fn open(&self) -> &[OpenCall] {
        &self.all[self.stored..]
    }

    /// A call that only reads starts beside its like. Any other has the reply to itself.
    fn next_to_start(&self) -> Option<usize> {
        let reading = self.open().iter().take(SIDE_BY_SIDE).take_while(|open| tools::only_reads(&open.call.name));
        let window = &self.open()[..reading.count().max(1)];
        let ready = window.iter().position(|open| matches!(open.state, State::Queued | State::ExecutorFound(_)))?;
        Some(self.stored + ready)
    }
}

impl Conversation {
    /// Starts every call that can start, and says what the run needs next.
    pub(in crate::session) fn advance(&mut self, step: &mut Step) -> Next {
        loop {
            self.store_results(step);
            let calls = match &mut self.round {
                Round::Idle => return Next::Turn,
                Round::Replying(_) | Round::Compacting(_) | Round::EndingCommands { .. } => return Next::Wait,
                Round::Calling(calls) => calls,
            };
            let Some(index) = calls.next_to_start() else { return Next::Wait };
            let open = &mut calls.all[index];
            let (call, approved) = (open.call.clone(), open.approved);
            let executor = match std::mem::replace(&mut open.state, State::Working) {
                State::ExecutorFound(executor) => Some(executor),
                _ => None,
            };

            let started = self.tools.find(&call.name).and_then(|kind| match kind {
                Kind::Subagent => Ok(Some(Next::Subagents(index, call))),
                Kind::Mcp(tool) => self.start_mcp_call(index, tool, &call, approved, step).map(|()| None),
                Kind::Questions => self.ask_questions(index, &call, step).map(|()| None),
                Kind::Workspace(tool) => self.start_work(index, tool, call, approved, executor, step).map(|()| None),
            });
            match started {
                Ok(Some(next)) => return next,
                Ok(None) => {}
                Err(refusal) => self.finish_call(index, ToolOutput::failure(refusal), Vec::new()),
            }
        }
    }

    /// Gives a call its result, which is stored when those before it are.
    pub fn finish_call(&mut self, index: usize, output: ToolOutput, delivered: Vec<file_change::Model>) {
        if let Some(open) = self.open_call(index) {
            open.state = State::Done(output, delivered);
        }
    }

    fn start_work(
        &mut self,
        index: usize,
        tool: &'static dyn WorkspaceTool,
        call: ToolCall,
        approved: bool,
        executor: Option<Executor>,
        step: &mut Step,
    ) -> Result<(), String> {
        tool.check(&call.arguments)?;
        let call = tools::with_real_names(call);
        permission::check_command(tool.effect(), &call, &self.restrictions)?;
        if self.row.execution_mode == ExecutionMode::Local && executor.is_none() {
            // Who asks for approval depends on the kind of executor, so it is found first.
            self.order(
                RunOrder::FindExecutor {
                    index,
                    workspace: self.row.workspace.clone(),
                    bound: self.tree.policy().executor,
                },
                step,
            );
            return Ok(());
        }

        if executor.as_ref().is_some_and(|executor| executor.tools_version < TOOLS_VERSION) {
            tools::old_executor::check(&call.name, &call.arguments)?;
        }
        let check = self.check_permission(tool, &call);
        let asks = check.reason_to_ask.filter(|_| !approved);
        let in_terminal = executor.as_ref().is_some_and(|executor| executor.asks_itself);
        if let Some(reason) = asks.filter(|_| !in_terminal) {
            self.ask_approval(index, &call, reason, None, step);
            return Ok(());
        }
        self.check_admin(&check)?;

        if let Some(run) = self.row.run.as_mut().filter(|_| !matches!(tool.effect(), ToolEffect::Reads)) {
            run.started_call = Some(index);
            self.save(step);
        }
        let seen =
            if matches!(tool.effect(), ToolEffect::Writes) { self.transcript.seen.clone() } else { Default::default() };
        let Some(executor) = executor else {
            let ToolCall { name: tool, arguments, .. } = call;
            let job = ToolJob {
                tool,
                arguments,
                workspace: (&self.row.workspace).into(),
                confinement: check.confinement,
                seen,
                worktree: self.restrictions.worktree.clone(),
                key: self.call_key(index),
            };
            self.order(RunOrder::CallTool { index, job }, step);
            return Ok(());
        };

        let request_id = uuid::Uuid::new_v4().to_string();
        if let Some(reason) = asks {
            self.ask_approval(index, &call, reason, Some(request_id.clone()), step);
        }
        let execute = ToolExecute {
            request_id,
            tool_name: call.name,
            arguments: call.arguments,
            workspace: self.row.workspace.clone(),
            need_approval: asks.is_some(),
            seen: (*seen).clone(),
        };
        self.order(
            RunOrder::CallExecutor(Box::new(Remote {
                index,
                executor,
                execute,
                key: self.call_key(index),
                run: self.run_name.clone(),
            })),
            step,
        );
        Ok(())
    }

    /// The same after a crash, for as long as the reply's calls are open.
    pub(super) fn call_key(&self, index: usize) -> CallKey {
        let Round::Calling(calls) = &self.round else { return CallKey::default() };
        CallKey { tree: self.tree.root, call: record::call_key(calls.message, index) }
    }

    pub(super) fn check_permission(&self, tool: &dyn WorkspaceTool, call: &ToolCall) -> PermissionCheck {
        PermissionCheck::of(
            tool.effect(),
            call,
            &self.tree.policy(),
            self.row.execution_mode,
            self.tree.sandboxed,
            &self.restrictions,
        )
    }

    /// Checked when a command is approved, and again when it starts.
    pub(super) fn check_admin(&self, check: &PermissionCheck) -> Result<(), String> {
        match check.needs_admin(self.row.execution_mode) && !self.tree.user_is_admin {
            true => Err("Only an admin may run a command on the server outside the sandbox.".into()),
            false => Ok(()),
        }
    }

    /// Binds the tree to the executor that was found, unless another call has bound it meanwhile.
    pub(super) fn bind_executor(
        &mut self,
        index: usize,
        executor: Executor,
        was_bound: Option<String>,
        step: &mut Step,
    ) {
        let state = match self.tree.policy().executor {
            Some(bound) if bound == executor.name => State::ExecutorFound(executor),
            bound if bound != was_bound => State::Queued,
            _ => {
                if executor.covers(&self.row.workspace) {
                    self.tree.change_policy(&mut step.writes, |policy| policy.executor = Some(executor.name.clone()));
                }
                State::ExecutorFound(executor)
            }
        };
        if let Some(open) = self.open_call(index) {
            open.state = state;
        }
    }

    /// Gives every call that is still open a result, since the run ends here.
    pub(super) fn close_calls(&mut self, step: &mut Step) {
        self.withdraw_prompts(step);
        let Round::Calling(calls) = &mut self.round else { return };
        for open in calls.all[calls.stored..].iter_mut().filter(|open| !matches!(open.state, State::Done(..))) {
            open.state = State::Done(tools::interrupted(), Vec::new());
        }
        self.store_results(step);
    }

    /// A call with side effects that was started, and whose end nobody saw, is never repeated.
    pub(super) fn give_up_started_call(&mut self) {
        if let Some(index) = self.row.run.as_ref().and_then(|run| run.started_call) {
            self.finish_call(
                index,
                ToolOutput::outcome_unknown("the run was cut short while the call was working"),
                Vec::new(),
            );
        }
    }

    pub(super) fn open_call(&mut self, index: usize) -> Option<&mut OpenCall> {
        let Round::Calling(calls) = &mut self.round else { return None };
        calls.all.get_mut(index).filter(|open| index >= calls.stored && !matches!(open.state, State::Done(..)))
    }

    pub fn store_results(&mut self, step: &mut Step) {
        while let Round::Calling(calls) = &mut self.round {
            let Some(open) = calls.all.get_mut(calls.stored) else {
                self.round = Round::Idle;
                return;
            };
            let State::Done(output, changes) = &mut open.state else { return };
            let (call, output, changes) =
                (std::mem::take(&mut open.call), std::mem::take(output), std::mem::take(changes));
            let call_key = record::call_key(calls.message, calls.stored);
            calls.stored += 1;
            self.store_result(call, &call_key, output, changes, step);
        }
    }

    fn store_result(
        &mut self,
        call: ToolCall,
        call_key: &str,
        mut output: ToolOutput,
        mut changes: Vec<file_change::Model>,
        step: &mut Step,
    ) {
        self.count_repeat(&call, &output);
        changes.extend(self.store_changes(&call.id, call_key, &mut output, step));
        let status = if output.is_error { CallStatus::Error } else { CallStatus::Success };
        let summary = tools::summarize_result(&call, &output.text);
        let row = message::Model {
            tool_call_id: Some(call.id.clone()),
            metadata: Some(Metadata {
                tool_name: Some(call.name.clone()),
                status: Some(status),
                summary: Some(summary.clone()),
                images: self.store_images(output.images, step),
                ..Metadata::default()
            }),
            seen: (!output.seen.is_empty()).then_some(Seen(output.seen)),
            ..self.message(Role::Tool, output.text.clone(), step)
        };
        let (tool_call_id, tool_name, result) = (call.id, call.name, output.text);
        self.emit(Event::ToolCallResult { tool_call_id, tool_name, result, status, summary }, step);
        self.append(row, &changes, step);
        if self.row.run.as_mut().and_then(|run| run.started_call.take()).is_some() {
            self.save(step);
        }
    }
}

/// How much of a history comes before a last reply whose calls are still open.
pub(crate) fn whole_rounds(history: &[message::Model]) -> usize {
    let results = history.iter().rev().take_while(|row| row.role == Role::Tool).count();
    match history.iter().rev().nth(results).and_then(|reply| reply.tool_calls.as_ref()) {
        Some(calls) if results < calls.0.len() => history.len() - results - 1,
        _ => history.len(),
    }
}
