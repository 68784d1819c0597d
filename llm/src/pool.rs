//! The connections to a provider, kept so that a correction's request never waits for a handshake.
//!
//! Stopping a reply costs HTTP/2 only its stream. HTTP/1.1 loses the connection, so there a spare one is kept open.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use reqwest::{Client, Url, Version};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::{Failure, http};

/// The calls of one pool share one HTTP/2 connection, where those past the server's limit would wait unseen. RFC 9113
/// advises servers to allow this many.
const MAX_CALLS: usize = 100;
const MAX_IDLE_POOLS: usize = 8;
const MAX_IDLE_CONNECTIONS: usize = 256;
/// An HTTP/2 connection counts as idle from its latest request on, even while a long reply still streams.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3_600);
/// Without pings, every retry would go to the same dead HTTP/2 connection.
const PING_AFTER: Duration = Duration::from_secs(30);
/// Servers close a connection that carries no request, some within seconds.
const CHECK_SPARE_EVERY: Duration = Duration::from_secs(2);

/// Each open call holds its pool.
pub(crate) struct Pool {
    pub client: Client,
    /// Absent without TLS, where a connection costs little, and a local server may serve one at a time.
    origin: Option<Url>,
    /// Asks for the spare to be checked. It is set once the server has answered in HTTP/1.1.
    check_spare: OnceLock<mpsc::Sender<()>>,
}

#[derive(Default)]
pub(crate) struct Pools(Vec<Arc<Pool>>);

impl Pools {
    pub fn for_call(&mut self, url: &str) -> Result<Arc<Pool>, Failure> {
        let origin = http::is_secure(url).then(|| Url::parse(url).and_then(|url| url.join("/")).ok()).flatten();
        let has_room = |pool: &&Arc<Pool>| pool.origin == origin && (origin.is_none() || calls(pool) < MAX_CALLS);
        if let Some(pool) = self.0.iter().find(has_room) {
            return Ok(pool.clone());
        }
        if self.0.iter().filter(|pool| calls(pool) == 0).count() >= MAX_IDLE_POOLS {
            self.0.retain(|pool| calls(pool) > 0);
        }
        Ok(self.0.push_mut(Pool::new(origin)?).clone())
    }
}

fn calls(pool: &Arc<Pool>) -> usize {
    Arc::strong_count(pool) - 1
}

impl Pool {
    pub(crate) fn new(origin: Option<Url>) -> Result<Arc<Self>, Failure> {
        let mut builder = http::http_client(origin.as_ref().map_or("", Url::as_str));
        builder = builder.pool_max_idle_per_host(MAX_IDLE_CONNECTIONS).http2_keep_alive_interval(PING_AFTER);
        if origin.is_some() {
            builder = builder.pool_idle_timeout(IDLE_TIMEOUT);
        }
        let client = builder.build().map_err(|error| Failure::transport("HTTPS could not be set up", error))?;
        Ok(Arc::new(Self { client, origin, check_spare: OnceLock::new() }))
    }

    /// A call has taken a connection, perhaps the spare one.
    pub fn took_connection(&self) {
        if let Some(check_spare) = self.check_spare.get() {
            _ = check_spare.try_send(());
        }
    }

    pub fn answered_in(self: &Arc<Self>, version: Version) {
        if let Some(origin) = self.origin.as_ref().filter(|_| version < Version::HTTP_2) {
            self.check_spare.get_or_init(|| {
                let (sender, checks) = mpsc::channel(1);
                tokio::spawn(keep_spare(Arc::downgrade(self), self.client.clone(), origin.clone(), checks));
                sender
            });
        }
    }
}

/// For as long as a call is open.
async fn keep_spare(pool: Weak<Pool>, client: Client, origin: Url, mut checks: mpsc::Receiver<()>) {
    loop {
        // hyper takes an idle connection or opens one, finds that it does not speak HTTP/2, and keeps it unused.
        _ = client.head(origin.clone()).version(Version::HTTP_2).timeout(PING_AFTER).send().await;
        let is_asked = matches!(timeout(CHECK_SPARE_EVERY, checks.recv()).await, Ok(Some(())));
        if !is_asked && pool.strong_count() <= 1 && checks.recv().await.is_none() {
            return;
        }
    }
}
