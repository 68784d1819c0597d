//! OpenAI Chat Completions, as OpenAI and the many servers that imitate it stream it.

mod arguments;
mod calls;
mod reasoning;
mod request;

use serde::Deserialize;
use serde_json::Value;

use crate::body::Body;
use crate::failure::is_error;
use crate::format::{Flow, Format, count, take, text};
use crate::reply::{ReplyBuilder, StopReason};
use crate::{Failure, Model, Request};
use calls::{Calls, Fragment, Function};
use reasoning::Reasoning;

pub(super) struct Chat {
    calls: Calls,
    reasoning: Reasoning,
}

// Any field may be missing or null, and a `Value` stands wherever servers disagree on the type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    choices: Option<Vec<Choice>>,
    usage: Value,
    x_groq: Value,
    error: Value,
    /// vLLM's errors have no `error` field, only this.
    message: Value,
    code: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Box<Delta>>,
    message: Option<Box<Delta>>,
    finish_reason: Option<String>,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Value,
    reasoning_details: Option<Vec<Value>>,
    extra_content: Value,
    tool_calls: Option<Vec<Fragment>>,
    function_call: Option<Function>,
}

impl Format for Chat {
    const PATH: &str = "/chat/completions";
    type Event = Event;

    fn new(request: &Request) -> Self {
        Self { calls: Calls::new(request.tools.clone()), reasoning: Reasoning::default() }
    }

    fn write(model: &Model, request: &Request, body: &mut Body) {
        request::write(model, request, body);
    }

    fn read(&mut self, event: Event, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        let is_bare_error = event.choices.is_none() && event.message.is_string() && is_error(&event.code);
        if is_bare_error || is_error(&event.error) || is_error(&event.x_groq["error"]) {
            read_usage(&event.usage, reply);
            return Ok(Flow::Error);
        }
        for choice in event.choices.into_iter().flatten() {
            if is_error(&choice.error) {
                read_usage(&event.usage, reply);
                return Ok(Flow::Error);
            }
            // Beside or after deltas, a whole `message` only repeats them.
            let is_first = reply.is_empty() && self.calls.is_empty();
            match (choice.delta, choice.message) {
                (Some(delta), _) => self.read_delta(*delta, reply)?,
                (None, Some(mut message)) if is_first => {
                    for (place, call) in message.tool_calls.iter_mut().flatten().enumerate() {
                        call.place(place);
                    }
                    self.read_delta(*message, reply)?;
                }
                _ => {}
            }
            if !matches!(reply.stop_reason, Some(StopReason::Broken(_)))
                && let Some(finish_reason) = choice.finish_reason.and_then(stop_reason)
            {
                reply.stop_reason = Some(finish_reason);
            }
            read_usage(&choice.usage, reply);
        }
        read_usage(&event.x_groq["usage"], reply);
        read_usage(&event.usage, reply);
        Ok(Flow::More)
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<Option<Value>, Failure> {
        let signatures = self.calls.finish(reply)?;
        Ok(std::mem::take(&mut self.reasoning).into_replay(signatures))
    }
}

impl Chat {
    fn read_delta(&mut self, delta: Delta, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        let content = delta.reasoning_content.unwrap_or_default();
        reply.has_reasoning_content |= !content.is_empty();
        let details = delta.reasoning_details.unwrap_or_default();
        reply.thinking(self.reasoning.read(content, text(delta.reasoning), details, delta.extra_content));
        read_content(delta.content, reply, ReplyBuilder::text);
        let refusal = delta.refusal.unwrap_or_default();
        reply.is_refusal |= !refusal.is_empty();
        reply.text(refusal);
        let calls = delta.tool_calls.filter(|calls| !calls.is_empty());
        for fragment in calls.unwrap_or_else(|| delta.function_call.map(Fragment::from).into_iter().collect()) {
            self.calls.read(fragment, reply)?;
        }
        Ok(())
    }
}

/// Content is a string, or a list of parts in which thinking has parts of its own.
fn read_content(content: Value, reply: &mut ReplyBuilder, emit: fn(&mut ReplyBuilder, String)) {
    match content {
        Value::String(text) => emit(reply, text),
        Value::Array(parts) => {
            for part in parts {
                read_content(part, reply, emit);
            }
        }
        mut part @ Value::Object(_) => {
            read_content(take(&mut part, "thinking"), reply, ReplyBuilder::thinking);
            read_content(take(&mut part, "text"), reply, emit);
        }
        _ => {}
    }
}

fn stop_reason(reason: String) -> Option<StopReason> {
    Some(match reason.to_lowercase().as_str() {
        "" | "null" => return None,
        "length" | "max_tokens" => StopReason::TokenLimit,
        "model_length" | "model_context_window_exceeded" => StopReason::ContextFull,
        "sensitive" | "safety" | "recitation" | "prohibited_content" => StopReason::Filtered,
        // Gemini adds which filter it was.
        other if other.starts_with("content_filter") => StopReason::Filtered,
        "refusal" => StopReason::Refused,
        "abort" | "insufficient_system_resource" => StopReason::Broken(reason),
        other if other.contains("error") || other.contains("malformed") => StopReason::Broken(reason),
        _ => StopReason::Natural,
    })
}

/// Counts that come more than once are running totals, and a zero means that the server has not counted yet.
fn read_usage(usage: &Value, reply: &mut ReplyBuilder) {
    if !usage.is_object() {
        return;
    }
    let first = |paths: &[&str]| paths.iter().find_map(|path| count(usage.pointer(path)?));
    let cached = ["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"];
    let total = &mut reply.usage;
    total.prompt_tokens = first(&["/prompt_tokens", "/input_tokens"]).unwrap_or(total.prompt_tokens);
    total.completion_tokens = first(&["/completion_tokens", "/output_tokens"]).unwrap_or(total.completion_tokens);
    total.cached_tokens = first(&cached).unwrap_or(total.cached_tokens);
    total.cache_write_tokens =
        first(&["/prompt_tokens_details/cache_write_tokens"]).unwrap_or(total.cache_write_tokens);
}
