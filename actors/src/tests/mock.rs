//! An `Llm` actor whose every reply is decided by the test. Like a provider, it refuses an invalid history.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use actix::{Actor, Context, Handler, MessageResult};
use entity::Usage;
use entity::message::ToolCall;
use entity::metadata::FinishReason;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use llm::{Chunk, Chunks, Entry, Failure, FailureKind, Request};
use parking_lot::Mutex;
use protocol::content::{Content, ToolResult};
use serde_json::Value;

use crate::llm_actor::Complete;

/// `None` makes the stream panic.
type ScriptedChunk = Option<Result<Chunk, Failure>>;

/// A conversation is known by the first word of its first message.
#[derive(Clone, Default)]
pub struct Mock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    conversations: HashMap<String, Conversation>,
    faults: Vec<String>,
}

struct Conversation {
    requests: UnboundedSender<Turn>,
    waiting: Arc<tokio::sync::Mutex<UnboundedReceiver<Turn>>>,
    latest: Option<UnboundedSender<ScriptedChunk>>,
}

impl State {
    fn conversation(&mut self, name: &str) -> &mut Conversation {
        self.conversations.entry(name.into()).or_insert_with(|| {
            let (requests, waiting) = unbounded();
            Conversation { requests, waiting: Arc::new(waiting.into()), latest: None }
        })
    }
}

impl Mock {
    pub async fn next(&self, name: &str) -> Turn {
        let waiting = self.0.lock().conversation(name).waiting.clone();
        waiting.lock().await.next().await.unwrap()
    }

    pub fn has_request(&self, name: &str) -> bool {
        !self.0.lock().conversation(name).requests.is_empty()
    }

    pub fn faults(&self) -> Vec<String> {
        self.0.lock().faults.clone()
    }
}

impl Actor for Mock {
    type Context = Context<Self>;
}

impl Handler<Complete> for Mock {
    type Result = MessageResult<Complete>;

    fn handle(&mut self, Complete(_, request): Complete, _: &mut Context<Self>) -> Self::Result {
        let mock = self.clone();
        MessageResult(futures::stream::once(async move { mock.receive(request) }).flatten().boxed())
    }
}

impl Mock {
    fn receive(&self, request: Arc<Request>) -> Chunks {
        let Entry::User(first) = &*request.history[0] else {
            panic!("the history starts with {:?}", request.history[0])
        };
        let name =
            first.text.decode().trim_start_matches("<record>\nUser:").split_whitespace().next().unwrap().to_owned();
        let (chunks, stream) = unbounded();
        let mut state = self.0.lock();
        state.faults.extend(history_fault(&request.history));
        if state.conversation(&name).latest.replace(chunks.clone()).is_some_and(|earlier| !earlier.is_closed()) {
            state.faults.push(format!("{name} has two requests open"));
        }
        state.conversation(&name).requests.unbounded_send(Turn { request, chunks }).unwrap();
        stream.map(|chunk: ScriptedChunk| chunk.expect("a planted panic")).boxed()
    }
}

/// Why a provider would refuse this history.
pub fn history_fault(history: &[Arc<Entry>]) -> Option<String> {
    let (mut open, mut seen) = (Vec::new(), HashSet::new());
    for entry in history {
        let sound = match &**entry {
            Entry::Tool(ToolResult { call_id, content, .. }) => {
                open.iter().position(|id| *id == call_id).map(|index| open.remove(index)).is_some()
                    && !content.text.is_empty()
            }
            _ if !open.is_empty() => false,
            Entry::User(content) => *content != Content::default(),
            Entry::Assistant { text, calls, .. } => {
                open.extend(calls.iter().map(|call| &call.id));
                calls.iter().all(|call| seen.insert(&call.id)) && !(text.is_empty() && calls.is_empty())
            }
        };
        if !sound {
            return Some(format!("{entry:?} is out of place in {history:?}"));
        }
    }
    (!open.is_empty() || matches!(**history.last()?, Entry::Assistant { .. }))
        .then(|| format!("{history:?} ends badly"))
}

/// One open model request.
pub struct Turn {
    pub request: Arc<Request>,
    chunks: UnboundedSender<ScriptedChunk>,
}

impl Turn {
    pub fn send(&self, chunk: Chunk) {
        _ = self.chunks.unbounded_send(Some(Ok(chunk)));
    }

    pub fn say(&self, text: &str) {
        self.send(Chunk::Text(text.into()));
    }

    pub fn finish(&self, text: &str) {
        self.say(text);
        self.calls(&[]);
    }

    pub fn call(&self, name: &str, arguments: Value) {
        self.calls(&[(name, arguments)]);
    }

    pub fn calls(&self, calls: &[(&str, Value)]) {
        for (name, arguments) in calls {
            self.request_call(name, arguments);
        }
        self.end(100);
    }

    /// Every call has the same id, as with some providers.
    pub fn request_call(&self, name: &str, arguments: &Value) {
        self.send(Chunk::Call(ToolCall { id: "call".into(), name: name.into(), arguments: arguments.to_string() }));
    }

    pub fn end(&self, prompt_tokens: i64) {
        self.send(Chunk::Done {
            usage: Usage { prompt_tokens, completion_tokens: 10, ..Usage::default() },
            replay: None,
            finish_reason: None,
        });
    }

    pub fn end_with(&self, text: &str, reason: FinishReason) {
        self.say(text);
        self.send(Chunk::Done { usage: Usage::default(), replay: None, finish_reason: Some(reason) });
    }

    pub fn fail(&self, kind: FailureKind, message: &str) {
        _ = self.chunks.unbounded_send(Some(Err(Failure::new(kind, message))));
    }

    pub fn panic(&self) {
        _ = self.chunks.unbounded_send(None);
    }

    pub fn is_closed(&self) -> bool {
        self.chunks.is_closed()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.request.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    /// All that the model can read, except its own calls.
    pub fn text(&self) -> String {
        self.request.history.iter().map(|entry| entry.text().decode()).collect::<Vec<_>>().join("\n")
    }

    /// The results of the latest reply's calls. One that is not JSON is a string.
    pub fn results(&self) -> Vec<Value> {
        let reply = self.request.history.iter().rposition(|entry| matches!(**entry, Entry::Assistant { .. })).unwrap();
        let result = |entry: &Arc<Entry>| match &**entry {
            Entry::Tool(ToolResult { content, .. }) => {
                let text = content.text.decode();
                Some(serde_json::from_str(&text).unwrap_or_else(|_| text.into()))
            }
            _ => None,
        };
        self.request.history[reply..].iter().filter_map(result).collect()
    }
}
