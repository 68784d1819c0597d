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

use super::journal::{Audience, Hold, Journal};
use super::parent::Parent;
use super::step::Stimulus;
use super::tree::Tree;
use crate::directory::AtRest;
use crate::llm_actor::Complete;
use crate::metrics::Counted;
use crate::services::Services;
use host::Shared;

pub(crate) use parent::ParentSession;

/// From a session's own run or timers.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Heard(pub Stimulus, pub Option<Hold>);

/// Where a tree lives, and what ends it.
pub(crate) struct Home {
    pub services: Arc<Services>,
    pub llm: Recipient<Complete>,
    pub directory: Recipient<AtRest>,
    pub halt: CancellationToken,
}

/// The parent's address, which takes commands at once, and the tree's whole life from loading to its last tool's end.
/// The life ends with an error if the tree was lost and has to be loaded again.
pub(crate) fn tree(
    root: SessionId,
    home: Home,
) -> (Addr<ParentSession>, impl Future<Output = Result<(), Error>> + Send) {
    let (address, mailbox) = actix::dev::channel::channel(0);
    let life = async move {
        let (services, halt) = (home.services.clone(), home.halt.clone());
        let Some(mut stored) = services.store.load_tree(root).await? else { return Ok(()) };
        stored.parent.row.model = services.models.resolve(&stored.parent.row.model).into();
        let _loaded = Counted::new(&services.metrics.trees);
        let mut audience = Audience::new(services.hub.clone(), services.metrics.clone(), &stored.parent.row);
        let (journal, mut entries) = Journal::new();
        let project = services.agents.project(Some(&stored.parent.row)).await;
        let parent = Parent::load(&Tree::new(&stored, services.surroundings(project.types)), stored);
        let shared = Shared { home, journal, parents_span: Span::none().into(), mcp: Arc::default() };
        Context::with_receiver(mailbox).run(ParentSession::new(parent, Arc::new(shared)));

        let committed = entries.commit(&services.store, &mut audience, &halt).await;
        halt.cancel();
        if committed.is_err() {
            audience.dismiss();
        }
        entries.until_deserted().await;
        committed
    };
    (Addr::new(address), life)
}
