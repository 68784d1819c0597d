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

use crate::agents::ProjectLoader;
use crate::claims::Claims;
use crate::executors::Executors;
use crate::metrics::Metrics;
use crate::slots::Slots;
use crate::watch::Hub;

pub(crate) struct Services {
    /// Absolute, and free of symbolic links.
    pub data_dir: PathBuf,
    pub limits: Arc<Limits>,
    pub models: Models,
    pub agents: Arc<ProjectLoader>,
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
