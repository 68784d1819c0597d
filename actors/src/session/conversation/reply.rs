//! A model's reply, from its first chunk until it is stored or given up.

use entity::message::{self, Replay, ToolCall, ToolCalls};
use entity::metadata::{FinishReason, Metadata};
use entity::{Role, Usage};
use llm::Chunk;
use protocol::ToolOutput;
use protocol::wire::{self, CallStatus, Event, Retry};

use super::calls::Calls;
use super::{Conversation, Round, RunNotice};
use crate::session::step::Step;
use crate::tools;

/// What has been streamed so far. It is never written to storage piece by piece.
#[derive(Default)]
pub(super) struct PartialReply {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<ToolCall>,
    /// For each call, how much of its arguments watchers have been shown.
    shown: Vec<usize>,
    is_thinking: bool,
}

impl Conversation {
    pub(super) fn take_chunk(&mut self, chunk: Chunk, step: &mut Step) -> Option<RunNotice> {
        let Round::Replying(draft) = &mut self.round else { return None };
        let thinks = matches!(chunk, Chunk::Thinking(_));
        let turn = (std::mem::replace(&mut draft.is_thinking, thinks) != thinks).then_some(if thinks {
            Event::ThinkingStart {}
        } else {
            Event::ThinkingEnd {}
        });

        let event = match chunk {
            Chunk::Alive(_) | Chunk::Usage(_) => None,
            Chunk::Thinking(delta) => {
                draft.thinking.push_str(&delta);
                Some(Event::ThinkingDelta { delta })
            }
            Chunk::Text(delta) => {
                if draft.text.is_empty() && !self.transcript.last_text.is_empty() && self.transcript.unfinished.cut == 0
                {
                    self.progress.append_output("\n");
                }
                draft.text.push_str(&delta);
                self.progress.append_output(&delta);
                Some(Event::ContentDelta { delta })
            }
            Chunk::Call(mut call) => {
                call.id =
                    self.transcript.history.usable_id(&call.id, |id| draft.calls.iter().any(|other| other.id == id));
                draft.shown.push(call.arguments.len());
                let event = call_started(&call);
                draft.calls.push(call);
                Some(event)
            }
            Chunk::Arguments { index, fragment } => draft.extend_call(index, &fragment),
            Chunk::Done { usage, replay, finish_reason } => {
                if let Some(event) = turn {
                    self.emit(event, step);
                }
                self.store_reply(usage, replay, finish_reason, step);
                return self.judge_reply(step);
            }
        };
        for event in turn.into_iter().chain(event) {
            self.emit(event, step);
        }
        None
    }

    pub(super) fn retry(&mut self, retry: Retry, step: &mut Step) {
        if let Round::Compacting(compaction) = &mut self.round {
            compaction.text.clear();
        } else if self.discard_draft(&retry, step) {
            self.round = Round::Replying(PartialReply::default());
        }
        self.emit(Event::LlmRetry(retry), step);
    }

    /// False if no reply was being streamed.
    pub(super) fn discard_draft(&mut self, why: &Retry, step: &mut Step) -> bool {
        let Some(draft) = self.take_draft(step) else { return false };
        if !draft.text.is_empty() || !draft.thinking.is_empty() || !draft.calls.is_empty() {
            self.emit(Event::LlmStreamReset(why.clone()), step);
            self.progress.replace_output(&self.transcript.last_text);
        }
        true
    }

    /// Keeps the words of a reply that was cut short.
    pub(super) fn keep_partial(&mut self, step: &mut Step) {
        let Some(draft) = self.take_draft(step) else { return };
        if !draft.text.is_empty() || !draft.thinking.is_empty() {
            let mut row = self.assistant_message(draft.text, draft.thinking, step);
            row.metadata = Some(Metadata { interrupted: true, ..Metadata::default() });
            self.append(row, &[], step);
        }
        self.drop_calls(draft.calls, &tools::interrupted(), "Interrupted", step);
    }

    /// These calls are not stored, so only watchers hear of their end.
    fn drop_calls(&self, calls: Vec<ToolCall>, output: &ToolOutput, summary: &str, step: &mut Step) {
        for ToolCall { id: tool_call_id, name: tool_name, .. } in calls {
            let (result, summary) = (output.text.clone(), summary.into());
            self.emit(
                Event::ToolCallResult { tool_call_id, tool_name, result, status: CallStatus::Error, summary },
                step,
            );
        }
    }

    fn store_reply(
        &mut self,
        usage: Usage,
        mut replay: Option<Replay>,
        finish_reason: Option<FinishReason>,
        step: &mut Step,
    ) {
        let Some(PartialReply { text, thinking, mut calls, .. }) = self.take_draft(step) else { return };
        let finish_reason =
            finish_reason.or((text.trim().is_empty() && calls.is_empty()).then_some(FinishReason::Empty));
        if finish_reason.is_some_and(FinishReason::forbids_calls) {
            self.drop_calls(
                std::mem::take(&mut calls),
                &ToolOutput::failure("The reply was refused, so the call did not run."),
                "Not run",
                step,
            );
            replay = None;
        }
        for call in &mut calls {
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
            self.emit(arguments_so_far(call), step);
        }
        let mut row = self.assistant_message(text, thinking, step);
        row.replay = replay;
        row.metadata = finish_reason.map(|_| Metadata { finish_reason, ..Metadata::default() });
        if !calls.is_empty() {
            row.tool_calls = Some(ToolCalls(calls.clone()));
            self.round = Round::Calling(Calls::new(row.id, calls.clone()));
        }
        self.append(row, &[], step);

        self.note_reply_size(usage);
        if let Some(run) = &mut self.row.run {
            run.rounds += 1;
            run.tool_calls += calls.len() as u32;
        }
        self.account(usage, step);
    }

    /// Adds a model call that has ended well to the sums of its run and its session.
    pub(super) fn account(&mut self, usage: Usage, step: &mut Step) {
        self.row.attempts = 0;
        self.count_tokens(usage, step);
    }

    pub(super) fn count_tokens(&mut self, usage: Usage, step: &mut Step) {
        self.row.usage += usage;
        let Some(run) = &mut self.row.run else { return };
        run.usage += usage;
        self.progress.set_counts(run);
        let progress =
            Event::RunProgress { rounds: run.rounds, tool_calls: run.tool_calls, usage: wire::Usage::of(run.usage) };
        self.emit(progress, step);
        self.save(step);
    }

    fn take_draft(&mut self, step: &mut Step) -> Option<PartialReply> {
        let Round::Replying(draft) = &mut self.round else { return None };
        let draft = std::mem::take(draft);
        self.round = Round::Idle;
        if draft.is_thinking {
            self.emit(Event::ThinkingEnd {}, step);
        }
        Some(draft)
    }

    fn assistant_message(&self, text: String, thinking: String, step: &Step) -> message::Model {
        let thinking = (!thinking.is_empty()).then_some(thinking);
        message::Model { thinking, ..self.message(Role::Assistant, text, step) }
    }
}

impl PartialReply {
    /// Each event repeats all the arguments so far, so one is sent only when they have doubled: linear bytes in all.
    fn extend_call(&mut self, index: usize, fragment: &str) -> Option<Event> {
        let (call, shown) = (self.calls.get_mut(index)?, self.shown.get_mut(index)?);
        call.arguments.push_str(fragment);
        (call.arguments.len() > 2 * *shown).then(|| {
            *shown = call.arguments.len();
            arguments_so_far(call)
        })
    }
}

pub(super) fn call_started(call: &ToolCall) -> Event {
    let ToolCall { id, name, arguments } = call.clone();
    Event::ToolCallStart { tool_call_id: id, tool_name: name, arguments }
}

fn arguments_so_far(call: &ToolCall) -> Event {
    Event::ToolCallArgsDelta { tool_call_id: call.id.clone(), arguments: call.arguments.clone() }
}
