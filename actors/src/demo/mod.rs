//! The `demo` model: a script that plays a parent and three children through the real runtime.
//!
//! Each reply is a function of the request's history alone, so the script survives a restart.

mod children;
mod findings;
mod language;
mod parent;

use std::sync::Arc;
use std::time::Duration;

use entity::Usage;
use entity::message::ToolCall;
use futures::{StreamExt, stream};
use llm::{Chunk, Chunks, Entry, Request};
use serde_json::Value;

/// Reading pace.
const WORD: Duration = Duration::from_millis(40);
/// A long reply streams faster, to keep the whole demo short.
const LONGEST_REPLY: Duration = Duration::from_millis(3500);
const BYTES_PER_TOKEN: usize = 4;

pub(crate) fn complete(request: Arc<Request>) -> Chunks {
    let is_parent = request.tools.iter().any(|tool| tool.name == "spawn_subagent");
    let reply = if is_parent { parent::reply(&request.history) } else { children::reply(&request.history) };
    let usage = estimate(&request, &reply);

    let ends_word = |character| matches!(character, ' ' | '\n') || language::is_chinese(character);
    let words = Vec::from_iter(reply.text.split_inclusive(ends_word).map(|word| Chunk::Text(word.into())));
    let pause = reply.pace.unwrap_or(WORD.min(LONGEST_REPLY / words.len().max(1) as u32));
    let calls = reply.calls.into_iter().enumerate().map(move |(index, (name, arguments))| {
        let id = format!("demo{:04}{index}", request.history.len());
        Chunk::Call(ToolCall { id, name: name.into(), arguments: arguments.to_string() })
    });
    let spoken = stream::iter(words).then(move |word| async move {
        tokio::time::sleep(pause).await;
        word
    });
    spoken.chain(stream::iter(calls.chain([Chunk::Done { usage, replay: None, finish_reason: None }]))).map(Ok).boxed()
}

/// One reply of the script.
#[derive(Debug, Default)]
struct ScriptedReply {
    text: String,
    calls: Vec<(&'static str, Value)>,
    /// The time for each word, where it is not the usual one.
    pace: Option<Duration>,
}

impl ScriptedReply {
    fn say(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn call(mut self, tool: &'static str, arguments: Value) -> Self {
        self.calls.push((tool, arguments));
        self
    }
}

/// No tokenizer is involved, so the counts come from the length of the text.
fn estimate(request: &Request, reply: &ScriptedReply) -> Usage {
    let entries = request.history.iter().map(|entry| match &**entry {
        Entry::User(_) | Entry::Tool(_) => entry.bytes(),
        Entry::Assistant { text, calls, .. } => {
            text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>()
        }
    });
    let read = request.system.len() + entries.sum::<usize>();
    let written = reply.text.len() + reply.calls.iter().map(|(_, call)| call.to_string().len()).sum::<usize>();
    let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as i64;
    Usage { prompt_tokens: tokens(read), completion_tokens: tokens(written), ..Usage::default() }
}

#[cfg(test)]
mod tests;
