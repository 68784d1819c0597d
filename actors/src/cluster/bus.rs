//! The connection to NATS, on which nodes open pipes to each other. No message quotes the URL, which can hold a password.

use std::sync::Arc;

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, Event};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use protocol::Error;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Timing;
use super::pipe::Pipe;

/// The packets that one pipe may leave unread. Past it some are dropped, which breaks the pipe.
const MAX_UNREAD_PACKETS: usize = 8_192;

pub(super) struct Bus {
    client: Client,
    timing: Timing,
    /// Cancelled and replaced when the connection is lost, which breaks every pipe at once.
    connection: Arc<Mutex<CancellationToken>>,
}

/// What is sent to a node's address.
#[derive(Serialize, Deserialize)]
pub(super) enum NodeMessage {
    Dial {
        from: Uuid,
        pipe: Uuid,
    },
    /// A term has ended, so its trees can be taken without waiting for the next beat.
    Goodbye,
}

impl Bus {
    /// `urls` are separated by commas.
    pub async fn connect(urls: &str, timing: Timing) -> Result<Self, Error> {
        let connection = Arc::<Mutex<CancellationToken>>::default();
        let current = connection.clone();
        let on_event = move |event| {
            if matches!(event, Event::Disconnected) {
                tracing::warn!("NATS is out of reach, and so are the other nodes' sessions");
                std::mem::take(&mut *current.lock()).cancel();
            }
            async {}
        };
        let mut options = ConnectOptions::new().name("midcourse").event_callback(on_event);
        options = options
            .subscription_capacity(MAX_UNREAD_PACKETS)
            // By default, leaving a server whose machine has vanished for the next one takes three minutes.
            .ping_interval(timing.heartbeat() * 5)
            .reconnect_delay_callback(move |attempts| timing.heartbeat() / 2 * u32::from(attempts > 1));

        // The client ignores the credentials in a URL, and logs them.
        let mut servers = Vec::new();
        for url in urls.split(',') {
            let mut url = Url::parse(url.trim()).map_err(unusable)?;
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            options = match (url.username(), url.password()) {
                ("", _) => options,
                (token, None) => options.token(decoded(token)),
                (user, Some(password)) => options.user_and_password(decoded(user), decoded(password)),
            };
            _ = (url.set_password(None), url.set_username(""));
            servers.push(String::from(url));
        }
        Ok(Self { client: options.connect(servers).await.map_err(unusable)?, timing, connection })
    }

    pub fn version(&self) -> String {
        self.client.server_info().version
    }

    pub async fn listen(&self, address: Uuid) -> Result<impl Stream<Item = NodeMessage> + use<>, Error> {
        let messages = self.client.subscribe(subject(address, "node")).await.map_err(unusable)?;
        Ok(messages.filter_map(async |message| serde_json::from_slice(&message.payload).ok()))
    }

    pub async fn dial(&self, from: Uuid, to: Uuid) -> Option<Pipe> {
        let id = Uuid::new_v4();
        let answered = async {
            let mut pipe = self.pipe(subject(id, "down")).await?;
            self.send(to, &NodeMessage::Dial { from, pipe: id }).await;
            // The other end has subscribed by the time it sends anything.
            pipe.read_packet().await?;
            Some(pipe.sending_to(self.client.clone(), subject(id, "up"), subject(id, "down")))
        };
        timeout(self.timing.heartbeat() * 2, answered).await.ok()?
    }

    pub async fn accept(&self, id: Uuid) -> Option<Pipe> {
        let pipe = self.pipe(subject(id, "up")).await?;
        Some(pipe.sending_to(self.client.clone(), subject(id, "down"), subject(id, "up")))
    }

    pub async fn say_goodbye(&self, addresses: Vec<Uuid>) {
        for address in addresses {
            self.send(address, &NodeMessage::Goodbye).await;
        }
        _ = self.client.flush().await;
    }

    async fn pipe(&self, incoming: String) -> Option<Pipe> {
        if self.client.connection_state() != State::Connected {
            return None;
        }
        let broken = self.connection.lock().child_token();
        Some(Pipe::new(self.client.subscribe(incoming).await.ok()?, broken, self.timing))
    }

    async fn send(&self, address: Uuid, message: &NodeMessage) {
        _ = self.client.publish(subject(address, "node"), serde_json::json!(message).to_string().into()).await;
    }
}

fn subject(id: Uuid, kind: &str) -> String {
    format!("midcourse.{}.{kind}", id.simple())
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("NATS (nats_url) cannot be used: {error}"))
}
