//! Makes a request safe to repeat: the first reply is stored with the effect, and a repeat gets it again.

use std::collections::HashMap;
use std::sync::Arc;

use entity::{SessionId, UserId};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

/// The keys of the requests that are under way.
#[derive(Clone, Default)]
pub(crate) struct Claims(Arc<Mutex<HashMap<String, CancellationToken>>>);

/// The sole right to carry out the request with this key.
pub(crate) struct Claim {
    pub key: String,
    /// The stored reply is deleted with this session.
    pub session: SessionId,
    claims: Claims,
}

impl Claims {
    /// Waits for any earlier request with the same key to be answered.
    pub async fn take(&self, user: UserId, key: &str, session: SessionId) -> Claim {
        self.take_hashed(format!("{:x}", Sha256::digest(format!("{user} {key}"))), session).await
    }

    /// The same, for the `key` of a `Claim`.
    pub async fn take_hashed(&self, key: String, session: SessionId) -> Claim {
        loop {
            let earlier = {
                let mut claims = self.0.lock();
                let Some(earlier) = claims.get(&key) else {
                    claims.insert(key.clone(), CancellationToken::new());
                    return Claim { key, session, claims: self.clone() };
                };
                earlier.clone()
            };
            earlier.cancelled().await;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(released) = self.claims.0.lock().remove(&self.key) {
            released.cancel();
        }
    }
}
