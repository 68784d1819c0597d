//! A Chat Completions provider that the test plays, chunk by chunk.
//!
//! A conversation is known by the first `[[tag]]` in its user messages. A history that a real provider would refuse
//! fails the test.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc};

use super::within;

type Queue = (mpsc::UnboundedSender<Turn>, Arc<Mutex<mpsc::UnboundedReceiver<Turn>>>);

#[derive(Clone)]
pub struct Provider {
    pub url: String,
    queues: Arc<std::sync::Mutex<HashMap<String, Queue>>>,
}

impl Provider {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), queues: Arc::default() };
        let accepting = provider.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(accepting.clone().receive(stream));
            }
        });
        provider
    }

    /// The conversation's next request.
    pub async fn next(&self, tag: &str) -> Turn {
        let (_, queue) = self.queue(tag);
        let turn = within(&format!("a model request from {tag}"), queue.lock().await.recv()).await.unwrap();
        if let Err(fault) = check_history(turn.messages()) {
            panic!("a provider would refuse {tag}'s history, since {fault}: {:#}", turn.body["messages"]);
        }
        turn
    }

    async fn receive(self, stream: TcpStream) {
        if let Ok(turn) = Turn::read(stream).await {
            let mut texts = turn.messages().iter().filter(|message| message["role"] == "user").map(text_of);
            let tag = texts.find_map(|text| Some(text.split_once("[[")?.1.split_once("]]")?.0));
            let _ = self.queue(tag.unwrap_or("untagged")).0.send(turn);
        }
    }

    fn queue(&self, tag: &str) -> Queue {
        let mut queues = self.queues.lock().unwrap();
        let queue = queues.entry(tag.into()).or_insert_with(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            (sender, Arc::new(Mutex::new(receiver)))
        });
        queue.clone()
    }
}

/// One request, which stays open until the test ends it. Dropping it cuts the stream short.
pub struct Turn {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    stream: BufReader<TcpStream>,
    has_replied: bool,
}

impl Turn {
    async fn read(stream: TcpStream) -> std::io::Result<Self> {
        stream.set_nodelay(true)?;
        let (mut stream, mut line, mut body) = (BufReader::new(stream), String::new(), Vec::new());
        let mut head = String::new();
        while stream.read_line(&mut line).await? > "\r\n".len() {
            head += &line;
            if let Some(length) = std::mem::take(&mut line).to_lowercase().strip_prefix("content-length:") {
                body.resize(length.trim().parse().unwrap(), 0);
            }
        }
        stream.read_exact(&mut body).await?;
        Ok(Self { head, body: serde_json::from_slice(&body)?, stream, has_replied: false })
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// Everything that the model can read, except its own tool calls.
    pub fn text(&self) -> String {
        self.messages().iter().map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The latest tool result, parsed if it is JSON.
    pub fn result(&self) -> Value {
        let text = text_of(self.messages().iter().rfind(|message| message["role"] == "tool").expect("a tool result"));
        serde_json::from_str(text).unwrap_or_else(|_| text.into())
    }

    /// Streams some text and stays open.
    pub async fn say(&mut self, text: &str) {
        self.event(json!({"choices": [{"index": 0, "delta": {"content": text}}]})).await;
    }

    /// Ends the reply with some more text.
    pub async fn finish(self, text: &str) {
        self.end(json!({"content": text}), "stop").await;
    }

    /// Ends the reply with a tool call.
    pub async fn call(self, name: &str, arguments: Value) {
        self.calls(&[(name, arguments)]).await;
    }

    pub async fn calls(self, calls: &[(&str, Value)]) {
        static CALLS: AtomicUsize = AtomicUsize::new(1);
        let call = |(index, (name, arguments)): (usize, &(&str, Value))| {
            let id = format!("c{:08}", CALLS.fetch_add(1, Ordering::Relaxed));
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"index": index, "id": id, "type": "function", "function": function})
        };
        self.end(json!({"tool_calls": Value::from_iter(calls.iter().enumerate().map(call))}), "tool_calls").await;
    }

    /// Begins a response with any body, and stays open.
    pub async fn raw(&mut self, status: u16, body: &str) {
        self.write(status, "text/event-stream", body.into()).await;
    }

    /// Sends `start`, and then `repeated` until the server hangs up.
    pub async fn flood(mut self, status: u16, start: &str, repeated: &str) {
        self.raw(status, start).await;
        let block = repeated.repeat(1_000);
        within("the end of a flood", async { while self.stream.write_all(block.as_bytes()).await.is_ok() {} }).await;
    }

    /// Answers with an HTTP error.
    pub async fn fail(mut self, status: u16, message: &str) {
        self.write(status, "application/json", json!({"error": {"message": message}}).to_string()).await;
    }

    /// Returns once the server has closed this request.
    pub async fn hung_up(mut self) {
        let read = within("the end of a model request", self.stream.read_u8()).await;
        assert!(read.is_err(), "the server sent more instead of hanging up");
    }

    async fn end(mut self, delta: Value, reason: &str) {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
        self.event(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": usage})).await;
        self.event("[DONE]").await;
    }

    async fn event(&mut self, data: impl std::fmt::Display) {
        self.write(200, "text/event-stream", format!("data: {data}\n\n")).await;
    }

    async fn write(&mut self, status: u16, content_type: &str, mut text: String) {
        if !std::mem::replace(&mut self.has_replied, true) {
            text = format!("HTTP/1.1 {status} \r\ncontent-type: {content_type}\r\nconnection: close\r\n\r\n{text}");
        }
        // The server may have hung up, which a test sees through `hung_up`.
        let _ = within("room to stream", self.stream.write_all(text.as_bytes())).await;
    }
}

fn text_of(message: &Value) -> &str {
    message["content"].as_str().or(message["content"][0]["text"].as_str()).unwrap_or_default()
}

fn check_history(messages: &[Value]) -> Result<(), &'static str> {
    let (mut seen, mut unanswered) = (HashSet::new(), HashSet::new());
    for (place, message) in messages.iter().enumerate() {
        let calls = message["tool_calls"].as_array();
        match message["role"].as_str() {
            Some("tool") if unanswered.remove(&message["tool_call_id"]) => continue,
            Some("tool") => return Err("a result answers no open call"),
            _ if !unanswered.is_empty() => return Err("a call has no result"),
            Some("system") if place > 0 => return Err("a system message is not the first"),
            _ if calls.map_or(text_of(message).is_empty() && message["content"][0].is_null(), Vec::is_empty) => {
                return Err("a message is empty");
            }
            _ => {}
        }
        for id in calls.into_iter().flatten().map(|call| &call["id"]) {
            if id.as_str().is_none_or(str::is_empty) || !seen.insert(id) {
                return Err("a call's id is blank or repeated");
            }
            unanswered.insert(id);
        }
    }
    let ends_with_the_assistant = messages.last().is_none_or(|last| last["role"] == "assistant");
    if ends_with_the_assistant || !unanswered.is_empty() {
        Err("it leaves the model nothing to answer")
    } else {
        Ok(())
    }
}
