//! A WebSocket client. It reads only while a test waits on it, so one that is left alone is a stalled client.

use std::collections::HashSet;

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::{Api, within};

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    /// Every frame read so far.
    pub events: Vec<Value>,
    /// The places of the events that `expect` has returned.
    matched: HashSet<usize>,
}

impl Socket {
    /// `query` follows the token in the URL. A refused upgrade gives its HTTP status.
    pub async fn open(api: &Api, query: &str) -> Result<Self, u16> {
        let url = format!("ws://{}/api/ws/stream?token={}&{query}", api.address, api.token);
        let (stream, _) =
            match within("an upgrade", tokio_tungstenite::connect_async_with_config(url, None, true)).await {
                Err(Error::Http(response)) => return Err(response.status().as_u16()),
                opened => opened.unwrap(),
            };
        let mut socket = Self { stream, events: Vec::new(), matched: HashSet::new() };
        socket.expect("connected", None, json!({})).await;
        Ok(socket)
    }

    pub async fn send(&mut self, frame: Value) {
        self.send_raw(Message::text(frame.to_string())).await;
    }

    pub async fn send_raw(&mut self, message: Message) {
        within("room to send", self.stream.send(message)).await.unwrap();
    }

    /// Returns the snapshot.
    pub async fn subscribe(&mut self, session: i64) -> Value {
        self.send(json!({"type": "subscribe", "sessionId": session})).await;
        self.expect("session_snapshot", session, json!({})).await
    }

    /// The `data` of the first such event that has these fields and has not been returned before.
    pub async fn expect(&mut self, kind: &str, session: impl Into<Option<i64>>, fields: Value) -> Value {
        let session = json!(session.into());
        let what = format!("{kind} {fields} on session {session}");
        for place in 0.. {
            if place == self.events.len() {
                self.read(&what).await.unwrap_or_else(|code| panic!("closed with {code:?} before {what}"));
            }
            let event = &self.events[place];
            let has_fields = fields.as_object().unwrap().iter().all(|(key, value)| event["data"][key] == *value);
            if event["type"] == kind && event["sessionId"] == session && has_fields && self.matched.insert(place) {
                return event["data"].clone();
            }
        }
        unreachable!()
    }

    /// Reads until the session has streamed this text.
    pub async fn expect_text(&mut self, session: i64, text: &str) {
        while !self.streamed(session).contains(text) {
            self.read(text).await.unwrap_or_else(|code| panic!("closed with {code:?} before {text:?}"));
        }
    }

    /// The `data` of each such event read so far, as an array.
    pub fn seen(&self, kind: &str, session: i64) -> Value {
        let events = self.events.iter().filter(|event| event["type"] == kind && event["sessionId"] == session);
        events.map(|event| event["data"].clone()).collect()
    }

    pub fn streamed(&self, session: i64) -> String {
        let deltas = self.seen("content_delta", session);
        deltas.as_array().unwrap().iter().map(|data| data["delta"].as_str().unwrap()).collect()
    }

    /// Reads until the latest snapshot and the deltas since add up to exactly this text. False if the socket closes first.
    pub async fn shows(&mut self, session: i64, text: &str) -> bool {
        let add = |shown: String, event: &Value| match event["type"].as_str() {
            Some("session_snapshot") => event["data"]["partial"]["content"].as_str().unwrap_or_default().into(),
            Some("content_delta") => shown + event["data"]["delta"].as_str().unwrap(),
            _ => shown,
        };
        while self.events.iter().filter(|event| event["sessionId"] == session).fold(String::new(), add) != text {
            if self.read(text).await.is_err() {
                return false;
            }
        }
        true
    }

    /// Reads to the end, and returns the close code.
    pub async fn closed(&mut self) -> Option<u16> {
        loop {
            if let Err(code) = self.read("the socket's close").await {
                return code;
            }
        }
    }

    async fn read(&mut self, what: &str) -> Result<(), Option<u16>> {
        let next = async {
            loop {
                match self.stream.next().await {
                    Some(Ok(Message::Text(text))) => return Ok(text),
                    Some(Ok(Message::Close(frame))) => return Err(frame.map(|frame| frame.code.into())),
                    Some(Ok(_)) => {}
                    Some(Err(_)) | None => return Err(None),
                }
            }
        };
        let text = within(what, next).await?;
        serde_json::from_str::<actors::wire::ServerFrame>(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
        self.events.push(serde_json::from_str(&text).unwrap());
        Ok(())
    }
}
