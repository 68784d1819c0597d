//! Tells open sockets that their token has been revoked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use actors::Accounts;
use actors::wire::TokenId;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

type Watched = HashMap<TokenId, Weak<CancellationToken>>;

#[derive(Default)]
pub struct Revocations {
    watched: Mutex<Watched>,
    opened: Notify,
}

impl Revocations {
    /// A signal of the token's revocation, which is watched for as long as the signal is held.
    pub fn watch(&self, token: TokenId) -> Arc<CancellationToken> {
        let mut watched = self.watched();
        let signal = watched.get(&token).and_then(Weak::upgrade).unwrap_or_default();
        watched.insert(token, Arc::downgrade(&signal));
        self.opened.notify_one();
        signal
    }

    pub fn announce(&self, token: TokenId) {
        if let Some(signal) = self.watched().remove(&token).and_then(|signal| signal.upgrade()) {
            signal.cancel();
        }
    }

    /// Finds what another process has revoked. SQLite cannot notify, so this reads, but only while sockets are open.
    pub async fn follow(&self, accounts: &Accounts) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let in_use = self.in_use();
            if in_use.is_empty() {
                self.opened.notified().await;
            } else if let Ok(valid) = accounts.token_ids().await {
                for token in in_use.into_iter().filter(|token| !valid.contains(token)) {
                    self.announce(token);
                }
            }
        }
    }

    fn in_use(&self) -> Vec<TokenId> {
        let mut watched = self.watched();
        watched.retain(|_, signal| signal.strong_count() > 0);
        watched.keys().copied().collect()
    }

    fn watched(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
