//! One user's REST client.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Socket, within};

#[derive(Clone)]
pub struct Api {
    /// `HOST:PORT`.
    pub address: String,
    pub token: String,
    http: reqwest::Client,
}

impl Api {
    pub fn new(address: &str, token: &str) -> Self {
        #[expect(deprecated, reason = "reqwest wants a TLS provider even for plain HTTP")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { address: address.into(), token: token.into(), http }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// A request to a path under `/api/v1`, to add to and pass to `reply`.
    pub fn build(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("http://{}/api/v1{path}", self.address);
        self.http.request(method.parse().unwrap(), url).bearer_auth(&self.token)
    }

    /// The status of `/healthz`.
    pub async fn health(&self) -> u16 {
        let request = self.http.get(format!("http://{}/healthz", self.address));
        within("a reply", request.send()).await.unwrap().status().as_u16()
    }

    /// The status and the whole envelope.
    pub async fn reply(request: RequestBuilder) -> (u16, Value) {
        let response = within("a reply", request.send()).await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// A `null` body is left out.
    pub async fn request(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self.build(method, path);
        Self::reply(if body.is_null() { request } else { request.json(&body) }).await
    }

    /// The `data` of a request that must succeed.
    pub async fn data(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, mut reply) = self.request(method, path, body).await;
        assert_eq!((status, &reply["code"]), (200, &json!(0)), "{method} {path}: {reply}");
        reply["data"].take()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.data("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.data("POST", path, body).await
    }

    /// Creates a session with the defaults, and returns its id.
    pub async fn session(&self) -> i64 {
        self.session_with(json!({})).await
    }

    pub async fn session_with(&self, fields: Value) -> i64 {
        self.post("/sessions", fields).await["id"].as_i64().unwrap()
    }

    pub async fn workspace(&self, session: i64) -> std::path::PathBuf {
        self.get(&format!("/sessions/{session}")).await["workspace"].as_str().unwrap().into()
    }

    pub async fn say(&self, session: i64, content: &str) -> Value {
        self.post(&format!("/sessions/{session}/messages"), json!({"content": content})).await
    }

    pub async fn tool(&self, parent: i64, name: &str, arguments: Value) -> Value {
        self.post(&format!("/sessions/{parent}/tools/{name}"), arguments).await
    }

    pub async fn messages(&self, session: i64) -> Value {
        self.get(&format!("/sessions/{session}/messages?roundLimit=50")).await["messages"].take()
    }

    pub async fn executions(&self, parent: i64) -> Value {
        self.get(&format!("/sessions/{parent}/executions")).await
    }

    /// A watcher's socket.
    pub async fn socket(&self) -> Socket {
        Socket::open(self, "client=browser").await.unwrap()
    }

    /// A new socket that is subscribed to the session.
    pub async fn watch(&self, session: i64) -> Socket {
        let mut socket = self.socket().await;
        socket.subscribe(session).await;
        socket
    }

    /// Returns once the session is in this phase.
    pub async fn phase(&self, session: i64, phase: &str) {
        let mut socket = self.socket().await;
        if socket.subscribe(session).await["phase"] != phase {
            socket.expect("session_status", session, json!({"phase": phase})).await;
        }
    }
}
