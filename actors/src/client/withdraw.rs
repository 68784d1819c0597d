//! Lets a client take back an open request by sending another, which need not reach the same node.

use sha2::{Digest, Sha256};
use tokio::sync::broadcast::error::RecvError;

use super::Client;
use crate::watch::Relayed;

impl Client {
    /// Returns once this user calls `withdraw` with the same name for the request.
    pub fn until_withdrawn(&self, request: &str) -> impl Future<Output = ()> + use<> {
        let (request, mut withdrawals) = (self.hashed(request), self.services().withdrawals.subscribe());
        async move {
            loop {
                match withdrawals.recv().await {
                    Ok(withdrawn) if withdrawn != request => {}
                    Err(RecvError::Lagged(_)) => {}
                    Ok(_) | Err(RecvError::Closed) => return,
                }
            }
        }
    }

    /// Does nothing if no such request is open.
    pub fn withdraw(&self, request: &str) {
        let (request, services) = (self.hashed(request), self.services());
        services.hub.tell_other_nodes(|| Relayed::Withdrawn(request.clone()));
        _ = services.withdrawals.send(request);
    }

    fn hashed(&self, request: &str) -> String {
        format!("{:x}", Sha256::digest(format!("{} {request}", self.user.id)))
    }
}
