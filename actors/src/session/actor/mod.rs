//! The session actors. They decide nothing: each hands a message to its logic, and carries out the step.

mod child;
mod host;
mod parent;

use std::sync::Arc;

use actix::{Addr, Context, Recipient};
use entity::SessionId;
use protocol::Error;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::parent::{Command, Parent};
use super::step::TimerId;
use crate::journal::{EventPublisher, Journal};
use crate::llm_actor::Complete;
use crate::metrics::GaugeGuard;
use crate::rewind;
use crate::services::Services;
use crate::tree::Tree;
use host::TreeShared;

#[cfg(test)]
pub(super) use host::tell_run;
pub(crate) use parent::ParentSession;

/// A command for the tree with this root, on its way through the directory.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Route(pub SessionId, pub Command);

/// A tree offers to be unloaded.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct AtRest {
    pub root: SessionId,
    pub commands_seen: u64,
}

/// One of a session's own timers has run out.
#[derive(actix::Message)]
#[rtype(result = "()")]
struct TimerElapsed(TimerId);

/// Where a tree lives, and what ends it.
pub(crate) struct TreeContext {
    pub services: Arc<Services>,
    pub llm: Recipient<Complete>,
    pub directory: Recipient<AtRest>,
    pub halt: CancellationToken,
    /// The model calls that were cut short then do not count as crashes.
    pub was_halted_by_storage: bool,
}

/// The parent's address, which takes commands at once, and the tree's whole life from loading to its last tool's end.
/// The life ends with an error if the tree was lost and has to be loaded again.
pub(crate) fn tree(
    root: SessionId,
    tree_context: TreeContext,
) -> (Addr<ParentSession>, impl Future<Output = Result<(), Error>> + Send) {
    let (address, mailbox) = actix::dev::channel::channel(0);
    let life = async move {
        let (services, halt) = (tree_context.services.clone(), tree_context.halt.clone());
        let Some(mut stored) = services.store.load_tree(root).await? else { return Ok(()) };
        if tree_context.was_halted_by_storage {
            stored.forget_last_attempts();
        }
        stored.parent.row.model = services.models.resolve(&stored.parent.row.model).into();
        let stored = rewind::recover(&services, stored, &halt).await?;
        let _loaded = GaugeGuard::new(&services.metrics.trees);
        let mut publisher = EventPublisher::new(services.hub.clone(), services.metrics.clone(), &stored.parent.row);
        let (journal, mut entries) = Journal::new();
        let agent_types = services.agents.types(Some(&stored.parent.row)).await;
        let parent = Parent::load(&Tree::new(&stored, services.tree_services(agent_types)), stored);
        let shared = TreeShared { tree_context, journal, parents_span: Span::none().into(), mcp: Arc::default() };
        Context::with_receiver(mailbox).run(ParentSession::new(parent, Arc::new(shared)));

        let committed = entries.commit(&services.store, &mut publisher, &halt).await;
        halt.cancel();
        if committed.is_err() {
            publisher.resync_watchers();
        }
        entries.until_closed().await;
        committed
    };
    (Addr::new(address), life)
}
