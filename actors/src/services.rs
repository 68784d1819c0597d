//! What all the trees and clients of one runtime share.

use std::path::PathBuf;
use std::sync::Arc;

use entity::{ExecutionMode, session};
use llm::{Endpoints, Models};
use parking_lot::Mutex;
use protocol::{Error, Limits};
use store::Store;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use workspace::ToolRunner;
use workspace::mcp::Catalog;

use crate::agents::{Project, ProjectLoader, local};
use crate::claims::Claims;
use crate::client_settings::SessionSettings;
use crate::executors::Executors;
use crate::metrics::Metrics;
use crate::slots::Slots;
use crate::watch::Hub;

pub(crate) struct Services {
    /// Absolute, and free of symbolic links.
    pub data_dir: PathBuf,
    pub limits: Arc<Limits>,
    pub models: Models,
    pub session_settings: SessionSettings,
    pub agents: Arc<ProjectLoader>,
    pub store: Store,
    pub hub: Arc<Hub>,
    pub endpoints: Endpoints,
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
    /// What the session would start with now, read on the machine that has its workspace.
    pub async fn read_project(&self, row: &session::Model, cancel: &CancellationToken) -> Project {
        let files = match row.execution_mode {
            ExecutionMode::Local => {
                cancel.run_until_cancelled(local::read_project(&self.executors, &self.hub, row)).await
            }
            ExecutionMode::Cloud => {
                self.runner.read_project(row.workspace.as_ref(), Default::default(), cancel).await.ok()
            }
        };
        self.agents.project(row.execution_mode, files.unwrap_or_default()).await
    }
}
