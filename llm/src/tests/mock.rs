//! A provider on loopback whose every byte is sent on the test's cue.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::vendors::Vendor;
use super::{WholeReply, request};
use crate::{Api, Chunks, Client, Entry, Failure, Model, Models};

pub const KEY: &str = "sk-test-0123456789";

const MODELS: &str = r#"{"data":[{"id":"other"},{"id":"main-2","max_input_tokens":9000}]}"#;

pub struct Mock {
    pub vendor: Vendor,
    pub llm: Client,
    pub model: Arc<Model>,
    turns: mpsc::UnboundedReceiver<Turn>,
}

/// One request, open until it is ended or dropped.
pub struct Turn {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The client's port, which tells connections apart.
    pub port: u16,
    socket: BufReader<TcpStream>,
    turns: mpsc::UnboundedSender<Turn>,
}

impl Mock {
    pub async fn start(api: Api) -> Self {
        Self::with(api, |_| {}).await
    }

    pub async fn with(api: Api, configure: impl FnOnce(&mut Model)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut model = Model::new("main", api, &format!("http://{}/v1", listener.local_addr().unwrap()));
        model.key = Some(KEY.into());
        configure(&mut model);
        let (sender, turns) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                tokio::spawn(Turn::receive(BufReader::new(socket), sender.clone()));
            }
        });
        let models = Models::new(model, Vec::new());
        Self { vendor: Vendor(api), model: models.find("").unwrap().clone(), llm: Client::default(), turns }
    }

    /// Makes a request, which must be one that the vendor accepts.
    pub async fn ask(&mut self, history: &[Entry]) -> (Turn, Chunks) {
        let mut chunks = self.llm.complete(self.model.clone(), &request(history)).peekable();
        let turn = tokio::select! {
            turn = self.turns.recv() => turn.unwrap(),
            early = std::pin::Pin::new(&mut chunks).peek() => panic!("no request was made: {early:?}"),
        };
        self.vendor.check(&turn);
        (turn, chunks.boxed())
    }

    /// Makes a request and answers it with `head`, which is a status and any headers, and `body`.
    pub async fn answer(&mut self, history: &[Entry], head: &str, body: &str) -> Result<WholeReply, Failure> {
        let (mut turn, chunks) = self.ask(history).await;
        turn.begin(head).await;
        turn.send(body).await;
        turn.end().await;
        collect_reply(chunks).await
    }
}

pub async fn collect_reply(chunks: Chunks) -> Result<WholeReply, Failure> {
    WholeReply::from_chunks(chunks.collect::<Vec<_>>().await)
}

impl Turn {
    async fn receive(mut socket: BufReader<TcpStream>, turns: mpsc::UnboundedSender<Turn>) -> Option<()> {
        let mut lines = (&mut socket).lines();
        let path: String = lines.next_line().await.ok()??.split(' ').nth(1)?.into();
        let mut headers = BTreeMap::<String, String>::new();
        while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
            headers.insert(name.into(), value.into());
        }
        if path.starts_with("/v1/models") {
            let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", MODELS.len());
            return socket.write_all(format!("{head}\r\n\r\n{MODELS}").as_bytes()).await.ok();
        }
        let mut body = vec![0; headers.get("content-length")?.parse().unwrap()];
        socket.read_exact(&mut body).await.ok()?;
        let (body, port) = (serde_json::from_slice(&body).unwrap(), socket.get_ref().peer_addr().ok()?.port());
        turns.send(Turn { path, headers, body, port, socket, turns: turns.clone() }).ok()
    }

    pub async fn begin(&mut self, head: &str) {
        self.write(format!("HTTP/1.1 {head}\r\ntransfer-encoding: chunked\r\n\r\n")).await;
    }

    pub async fn send(&mut self, text: &str) {
        if !text.is_empty() {
            self.write(format!("{:x}\r\n{text}\r\n", text.len())).await;
        }
    }

    /// Ends the body, and keeps the connection for another request.
    pub async fn end(mut self) {
        self.write("0\r\n\r\n".into()).await;
        tokio::spawn(Self::receive(self.socket, self.turns));
    }

    /// Waits for the client to close the connection.
    pub async fn hung_up(mut self) -> bool {
        self.socket.read_u8().await.is_err()
    }

    async fn write(&mut self, text: String) {
        self.socket.write_all(text.as_bytes()).await.unwrap();
    }
}
