//! Finds a tree's owner, or gives it one.

use std::sync::Arc;

use entity::{ExecutionMode, SessionId};
use protocol::Error;
use tokio::time::{Instant, timeout_at};

use super::Term;
use super::outgoing::Link;
use crate::session::Command;

/// Past this many, the known owners are forgotten and looked up again.
const MAX_KNOWN_OWNERS: usize = 1 << 16;

pub(crate) enum Place {
    Here,
    There(Link),
}

impl Term {
    /// The link to the tree's owner, if that is known to be another node and can be reached.
    pub fn known_owner(&self, root: SessionId) -> Option<Link> {
        self.owners.lock().get(&root).filter(|link| link.is_up()).cloned()
    }

    /// Waits for an owner that does not answer to come back, or to lose its lease.
    pub fn place(
        self: &Arc<Self>,
        root: SessionId,
        first: &Command,
    ) -> impl Future<Output = Result<Place, Error>> + use<> {
        // A tree whose folder is gone for good can still be deleted.
        let (term, needs_folder) = (self.clone(), !matches!(first, Command::Delete(_)));
        async move {
            let deadline = Instant::now() + term.cluster.timing.owner_wait();
            loop {
                let links_changed = term.links_changed.notified();
                if let Some(place) = term.try_to_place(root, needs_folder).await? {
                    return Ok(place);
                }
                timeout_at(deadline, links_changed).await.map_err(|_| {
                    Error::Unavailable(format!("The node that has session {root} cannot be reached over NATS."))
                })?;
            }
        }
    }

    /// False if this node lacks the tree's folder. Another node may still have been quicker.
    pub(super) async fn try_to_take(&self, root: SessionId) -> Result<bool, Error> {
        let on_server =
            self.services.store.session(root).await?.filter(|row| row.execution_mode == ExecutionMode::Cloud);
        if let Some(folder) = on_server.map(|row| row.workspace).filter(|folder| !folder.is_empty())
            && !tokio::fs::metadata(folder).await.is_ok_and(|found| found.is_dir())
        {
            return Ok(false);
        }
        self.cluster.leases.take(root, self.epoch).await?;
        Ok(true)
    }

    async fn try_to_place(self: &Arc<Self>, root: SessionId, needs_folder: bool) -> Result<Option<Place>, Error> {
        let leases = &self.cluster.leases;
        let mut owner = leases.owner(root).await?;
        if owner.is_none() {
            let reaches_every_node = self.links.lock().values().all(Link::is_up);
            if !self.try_to_take(root).await? && !self.offer(root).await {
                match (needs_folder, reaches_every_node) {
                    (false, _) => leases.take(root, self.epoch).await?,
                    (true, false) => return Ok(None),
                    (true, true) => return Err(no_folder(root)),
                }
            }
            owner = leases.owner(root).await?;
        }
        if owner == Some(self.address) {
            self.services.store.catch_up_on_ids().await?;
            return Ok(Some(Place::Here));
        }
        let Some(link) = owner.map(|owner| self.link(owner)).filter(Link::is_up) else { return Ok(None) };
        let mut owners = self.owners.lock();
        if owners.len() >= MAX_KNOWN_OWNERS {
            owners.clear();
        }
        owners.insert(root, link.clone());
        Ok(Some(Place::There(link)))
    }

    async fn offer(&self, root: SessionId) -> bool {
        let links: Vec<_> = self.links.lock().values().cloned().collect();
        for link in links {
            if link.offer(root).await {
                return true;
            }
        }
        false
    }
}

fn no_folder(root: SessionId) -> Error {
    Error::Unavailable(format!("No running node has the workspace folder of session {root}."))
}
