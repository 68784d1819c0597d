//! Starts and ends the whole runtime.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Arbiter};
use protocol::Error;
use protocol::wire::{ModelInfo, PermissionLevel, SessionId};
use store::{self, Accounts, Database, Store, TreePolicy, Write};
use tokio::sync::{broadcast, oneshot};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use workspace::ToolRunner;
use workspace::mcp::Catalog;

use crate::agents::ProjectLoader;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::directory::{Close, Directory, Worker};
use crate::llm_actor::Llm;
use crate::outage::Outages;
use crate::services::Services;
use crate::slots::Slots;

const TOOLS_END_WITHIN: Duration = Duration::from_secs(3);
const LAST_COMMIT_WITHIN: Duration = Duration::from_millis(500);
const HANDED_OVER_WITHIN: Duration = Duration::from_secs(4);
const MAX_UNREAD_WITHDRAWALS: usize = 256;

/// A handle on a running runtime.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # actors::run_if_reaper();
/// # use actors::{Config, Error, Model, Models, Runtime};
/// # let data = tempfile::tempdir()?;
/// # actix::System::new().block_on(async {
/// let config = Config::new(data.path().into(), Models::new(Model::demo(), Vec::new()));
/// let runtime = Runtime::start(config.clone()).await?;
/// // A data folder has one runtime at a time.
/// assert!(matches!(Runtime::start(config.clone()).await, Err(Error::Conflict(_))));
/// runtime.shutdown().await;
/// Runtime::start(config).await?.shutdown().await;
/// # Ok(())
/// # })
/// # }
/// ```
#[derive(Clone)]
pub struct Runtime {
    pub(crate) services: Arc<Services>,
    pub(crate) directory: Addr<Directory>,
    accounts: Accounts,
    database: Arc<Database>,
    cluster: Option<Arc<Cluster>>,
    pub(crate) stopping: CancellationToken,
    claim: Arc<File>,
}

impl Runtime {
    /// Claims the data folder, migrates it, and resumes every unfinished run. Must be called inside an actix system.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let worker = |_| {
            let arbiter = Arbiter::new().handle();
            Worker { llm: Llm::start_in_arbiter(&arbiter, |_| Llm::default()).recipient(), arbiter }
        };
        let workers = (0..std::thread::available_parallelism().map_or(1, usize::from)).map(worker).collect();
        Self::start_on(workers, config).await
    }

    pub(crate) async fn start_on(workers: Vec<Worker>, config: Config) -> Result<Self, Error> {
        let claim =
            if config.nats_url.is_some() { store::share(&config.data_dir) } else { store::claim(&config.data_dir) }?;
        let unusable = |error| Error::Unavailable(format!("{} cannot be used: {error}", config.data_dir.display()));
        let data_dir = config.data_dir.canonicalize().map_err(unusable)?;
        let database = Database::open(&data_dir, config.database_url.as_deref()).await?;
        let cluster = match &config.nats_url {
            Some(url) => Some(Cluster::join(url, &database, config.limits.lease_secs).await?),
            None => database.claim().await.map(|()| None)?,
        };
        let lease = cluster.as_ref().map(|cluster| cluster.deadline.subscribe());
        let undo = workspace::UndoConfig::within(&config.limits);
        let runner =
            ToolRunner::open_under(lease, config.command_settings(), undo, Some(&data_dir)).await.map_err(unusable)?;
        let limits = Arc::new(config.limits.clone());
        let services = Arc::new(Services {
            data_dir,
            agents: Arc::new(ProjectLoader::new(&config, runner.sandbox().is_ok())),
            slots: Slots::new(config.limits.max_model_calls),
            limits: limits.clone(),
            models: config.models,
            session_settings: config.session_settings,
            store: Store::start(database.clone()).await?,
            hub: Arc::default(),
            mcp: Catalog::new(config.mcp, runner.clone(), limits, llm::http_client),
            endpoints: Default::default(),
            executors: Default::default(),
            claims: Default::default(),
            withdrawals: broadcast::Sender::new(MAX_UNREAD_WITHDRAWALS),
            metrics: Arc::default(),
            outage: Ok(()).into(),
            runner,
        });

        if let Some(level) = config.resume_level {
            change_unfinished_trees(&services.store, level).await?;
        }
        let directory = Directory::new(services.clone(), workers).start();
        let outages = Outages { services: services.clone(), directory: directory.clone(), cluster: cluster.clone() };
        let (term, stopping) = (outages.resume().await?, CancellationToken::new());
        if database.registration.is_some() {
            actix::spawn(stopping.clone().run_until_cancelled_owned(outages.supervise(term)));
        }
        Ok(Self {
            services,
            directory,
            accounts: Accounts::new(database.clone()),
            database: Arc::new(database),
            cluster,
            stopping,
            claim: Arc::new(claim),
        })
    }

    /// Ends every tool and model call and drops every connection. Unfinished runs resume at the next start, or
    /// at once on another node.
    pub async fn shutdown(&self) {
        let deadline = Instant::now() + HANDED_OVER_WITHIN;
        let (trees, have_ended) = self.halt().await;
        _ = timeout(LAST_COMMIT_WITHIN, self.services.store.commit(vec![Write::ForgetAttempts(trees)])).await;
        match &self.cluster {
            Some(cluster) if have_ended => _ = timeout_at(deadline, cluster.hand_over()).await,
            // A tool may still be working, so the other nodes wait for the lease to run out.
            Some(cluster) => cluster.withdraw(),
            None => {}
        }
        self.release().await;
    }

    /// Returns the trees that were loaded, and whether all their tools have ended.
    pub(crate) async fn halt(&self) -> (Vec<SessionId>, bool) {
        self.stopping.cancel();
        let (report, closed) = oneshot::channel();
        let trees = self.directory.send(Close(report)).await.unwrap_or_default();
        self.services.hub.shut();
        (trees, timeout(TOOLS_END_WITHIN, closed).await.is_ok())
    }

    /// Lets another runtime have the store, even while clients of this one are still around.
    pub(crate) async fn release(&self) {
        _ = timeout(LAST_COMMIT_WITHIN / 5, self.database.release()).await;
        _ = self.claim.unlock();
    }

    /// An error while storage fails.
    pub fn health(&self) -> Result<(), Error> {
        self.services.store.health()?;
        self.services.outage.lock().clone()
    }

    /// Returns if another server has taken this one's place in the database. This one can then only be shut down.
    pub async fn until_replaced(&self) -> Error {
        match &self.database.registration {
            Some(executor) => executor.until_lost().await,
            None => std::future::pending().await,
        }
    }

    /// Counts and timings, in the OpenMetrics text format that Prometheus reads.
    pub fn metrics(&self) -> String {
        self.services.metrics.text()
    }

    /// Whether any session has a run on this node.
    pub fn has_runs(&self) -> bool {
        self.services.metrics.runs.get() > 0
    }

    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub fn models(&self) -> Vec<ModelInfo> {
        self.services.models.list()
    }
}

async fn change_unfinished_trees(store: &Store, level: PermissionLevel) -> Result<(), Error> {
    let mut writes = Vec::new();
    for root in store.unfinished_trees().await? {
        writes.extend(
            store.session(root).await?.map(|row| Write::Policy(root, TreePolicy { level, ..TreePolicy::of(&row) })),
        );
    }
    store.commit(writes).await
}
