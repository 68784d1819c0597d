//! Three nodes on one PostgreSQL database and NATS. These tests run under `.ci/cluster`, one at a time.

mod failures;
mod mcp;
mod routing;

use serde_json::json;

use crate::rig::Rig;
use crate::rig::services::{new_database, setting};

/// The nodes, and their database's URL. A tree belongs to the first node that gets a command for it.
async fn three_nodes(lease_secs: u32) -> ([Rig; 3], String) {
    let (mut first, url) = (Rig::new().await, new_database().await);
    first.set("database_url", &url).set("nats_url", setting("NATS")).set("lease_secs", lease_secs);
    first.set("log", "info,actors=debug");
    let mut nodes = [first.sibling(), first.sibling(), first];
    futures::future::join_all(nodes.iter_mut().map(Rig::serve)).await;
    // A node is ready before every other has dialled it. A reply that has passed through a link shows that it is up.
    for owner in &nodes {
        let session = owner.session().await;
        for node in [owner].into_iter().chain(&nodes) {
            node.tool(session, "check_subagent", json!({})).await;
        }
    }
    (nodes, url)
}
