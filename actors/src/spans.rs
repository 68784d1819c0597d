//! Runs, model calls and tool calls as spans, named by OpenTelemetry's GenAI conventions. They hold no message text.

use std::collections::HashMap;

use entity::{SessionId, Usage};
use llm::{Api, Model};
use protocol::wire::grown::AnyEvent;
use protocol::wire::{CallStatus, Event, Phase};
use tracing::field::Empty;
use tracing::{Span, trace_span};

/// At the trace level, so that they cost nothing until a subscriber asks for this target.
const TARGET: &str = "midcourse::genai";

/// The span of one run, and those of its open tool calls.
pub(crate) struct RunSpans {
    pub run: Span,
    calls: HashMap<String, Span>,
}

impl RunSpans {
    pub fn new(parent: &Span, session: SessionId, agent: &str) -> Self {
        let run = trace_span!(
            target: TARGET, parent: parent, "invoke_agent",
            otel.name = format!("invoke_agent {agent}"), otel.status_code = Empty, error.type = Empty,
            gen_ai.operation.name = "invoke_agent", gen_ai.agent.name = agent,
            gen_ai.conversation.id = %session, midcourse.end_reason = Empty,
        );
        Self { run, calls: HashMap::new() }
    }

    /// A call's span lasts from the reply that makes it to its result, so it includes any wait for approval.
    pub fn observe(&mut self, event: &AnyEvent) {
        let AnyEvent::Released(event) = event else { return };
        match event {
            _ if self.run.is_disabled() => {}
            Event::MessageSaved { message } => {
                for call in &message.tool_calls {
                    let span = trace_span!(
                        target: TARGET, parent: &self.run, "execute_tool",
                        otel.name = format!("execute_tool {}", call.function.name), otel.status_code = Empty, error.type = Empty,
                        gen_ai.operation.name = "execute_tool", gen_ai.tool.name = call.function.name, gen_ai.tool.call.id = call.id,
                    );
                    self.calls.insert(call.id.clone(), span);
                }
            }
            Event::ToolCallResult { tool_call_id, status, .. } => {
                if let Some(span) = self.calls.remove(tool_call_id).filter(|_| *status == CallStatus::Error) {
                    fail(&span, "tool_error");
                }
            }
            Event::SessionStatus { phase: Phase::Failed, .. } => fail(&self.run, "run_failed"),
            Event::SessionStatus { end_reason: Some(reason), .. } => {
                self.run.record("midcourse.end_reason", serde_json::json!(reason).as_str());
            }
            _ => {}
        }
    }
}

pub(crate) fn model_call(run: &Span, model: &Model) -> Span {
    let provider = match model.api {
        Api::Chat | Api::Responses => "openai",
        Api::Anthropic => "anthropic",
        Api::Demo => "scripted",
    };
    trace_span!(
        target: TARGET, parent: run, "chat",
        otel.name = format!("chat {}", model.model_id), otel.kind = "client", otel.status_code = Empty, error.type = Empty,
        gen_ai.operation.name = "chat", gen_ai.provider.name = provider, gen_ai.request.model = model.model_id,
        gen_ai.usage.input_tokens = Empty, gen_ai.usage.output_tokens = Empty, gen_ai.usage.cache_read.input_tokens = Empty,
    )
}

/// `usage` is absent if the attempt failed.
pub(crate) fn end_model_call(span: &Span, usage: Option<Usage>) {
    let Some(usage) = usage else { return fail(span, "model_error") };
    span.record("gen_ai.usage.input_tokens", usage.prompt_tokens);
    span.record("gen_ai.usage.output_tokens", usage.completion_tokens);
    span.record("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens);
}

fn fail(span: &Span, kind: &str) {
    span.record("otel.status_code", "error").record("error.type", kind);
}
