//! What all the trees and clients of one runtime share.

use std::path::PathBuf;
use std::sync::Arc;

use llm::Models;
use parking_lot::Mutex;
use protocol::{Error, Limits};
use store::Store;
use tokio::sync::broadcast;
use workspace::ToolRunner;
use workspace::mcp::Catalog;

use crate::agents::{AgentTypes, Library};
use crate::client::Claims;
use crate::executors::Executors;
use crate::metrics::Metrics;
use crate::run::Slots;
use crate::session::Surroundings;
use crate::watch::Hub;

pub(crate) struct Services {
    /// Absolute, and free of symbolic links.
    pub data_dir: PathBuf,
    pub limits: Arc<Limits>,
    pub models: Models,
    pub agents: Arc<Library>,
    pub store: Store,
    pub hub: Arc<Hub>,
    pub executors: Executors,
    pub slots: Slots,
    pub runner: ToolRunner,
    pub mcp: Catalog,
    pub claims: Claims,
    /// The hashed names of the requests that clients take back.
    pub withdrawals: broadcast::Sender<String>,
    pub metrics: Arc<Metrics>,
    /// An error while every tree is halted for want of the database.
    pub outage: Mutex<Result<(), Error>>,
}

impl Services {
    pub fn surroundings(&self, agent_types: AgentTypes) -> Surroundings {
        Surroundings {
            sandboxed: self.runner.sandbox().is_ok(),
            models: self.models.clone(),
            agent_types: Arc::new(agent_types),
            limits: self.limits.clone(),
            ids: self.store.ids.clone(),
            mcp_allow: self.mcp.config.allow.clone(),
        }
    }
}
