//! What a parent and its children have in common.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use entity::{MessageId, SessionId, UserId};
use llm::{Model, Models};
use parking_lot::Mutex;
use protocol::Limits;
use protocol::wire::ModelWait;
use store::{Ids, StoredTree, TreePolicy, Write};
use tokio::sync::Semaphore;

use crate::agents::AgentTypes;
use crate::client_settings::SessionSettings;
use crate::services::Services;

/// More would only take threads, and hold their results in memory until the writer got to them.
const MAX_READS: usize = 16;

pub(crate) struct Tree {
    pub root: SessionId,
    pub user: UserId,
    pub user_is_admin: bool,
    /// Whether this machine can enforce the shell sandbox.
    pub sandboxed: bool,
    /// As they were when the tree was loaded.
    pub agent_types: Arc<AgentTypes>,
    server_models: Models,
    session_settings: SessionSettings,
    /// The session whose client's settings count: the root, or a side task's parent.
    settings_owner: SessionId,
    pub limits: Arc<Limits>,
    pub ids: Arc<Ids>,
    pub mcp_allow: Arc<[String]>,
    /// One for the whole tree, which is why a child can never exceed its parent's level.
    policy: Mutex<TreePolicy>,
    /// Of the sessions whose model calls wait, so that a late watcher of the parent is told of its children's too.
    pub model_waits: Mutex<BTreeMap<SessionId, ModelWait>>,
    /// A permit for each file that is being read, and for each search.
    pub reads: Semaphore,
    /// The parent's latest user message, or 0.
    turn: AtomicI64,
    budget: Option<i64>,
    spent: AtomicI64,
}

/// What a tree takes from the runtime around it.
#[derive(Clone)]
pub(crate) struct TreeServices {
    pub sandboxed: bool,
    pub agent_types: Arc<AgentTypes>,
    pub models: Models,
    pub session_settings: SessionSettings,
    pub limits: Arc<Limits>,
    pub ids: Arc<Ids>,
    pub mcp_allow: Arc<[String]>,
}

impl Services {
    pub fn tree_services(&self, agent_types: AgentTypes) -> TreeServices {
        TreeServices {
            sandboxed: self.runner.sandbox().is_ok(),
            models: self.models.clone(),
            session_settings: self.session_settings.clone(),
            agent_types: Arc::new(agent_types),
            limits: self.limits.clone(),
            ids: self.store.ids.clone(),
            mcp_allow: self.mcp.config.allow.clone(),
        }
    }
}

impl Tree {
    pub fn new(stored: &StoredTree, services: TreeServices) -> Arc<Self> {
        let row = &stored.parent.row;
        let policy = TreePolicy::of(row);
        Arc::new(Self {
            root: row.id,
            user: row.user_id,
            user_is_admin: stored.user_is_admin,
            sandboxed: services.sandboxed,
            agent_types: services.agent_types,
            server_models: services.models,
            session_settings: services.session_settings,
            settings_owner: row.parent_session_id.unwrap_or(row.id),
            limits: services.limits,
            ids: services.ids,
            mcp_allow: services.mcp_allow,
            policy: Mutex::new(policy),
            model_waits: Mutex::default(),
            reads: Semaphore::new(MAX_READS),
            turn: AtomicI64::new(0),
            budget: row.token_budget,
            spent: AtomicI64::new(stored.spent),
        })
    }

    /// Its client's, or else the server's.
    pub fn models(&self) -> Models {
        self.session_settings.models(self.settings_owner, &self.server_models)
    }

    /// A client can have brought other models since the call was ordered, and then their default stands in.
    pub fn model(&self, name: &str) -> Option<Arc<Model>> {
        let models = self.models();
        models.find(models.or_default(name)).cloned()
    }

    pub fn awaits_models(&self) -> bool {
        self.session_settings.awaits_models(self.settings_owner)
    }

    pub async fn until_models(&self) {
        self.session_settings.until_models(self.settings_owner).await;
    }

    /// Its client's, if its commands are to see those in place of the server's.
    pub fn variables(&self) -> Option<Arc<BTreeMap<String, String>>> {
        self.session_settings.get(self.settings_owner).map(|settings| settings.variables)
    }

    pub fn policy(&self) -> TreePolicy {
        self.policy.lock().clone()
    }

    pub fn change_policy(&self, writes: &mut Vec<Write>, change: impl FnOnce(&mut TreePolicy)) {
        let mut policy = self.policy.lock();
        change(&mut policy);
        writes.push(Write::Policy(self.root, policy.clone()));
    }

    pub fn turn(&self) -> MessageId {
        MessageId(self.turn.load(Ordering::Relaxed))
    }

    pub fn begin_turn(&self, message: MessageId) {
        self.turn.store(message.0, Ordering::Relaxed);
    }

    pub fn spend(&self, tokens: i64) {
        self.spent.store(self.spent.load(Ordering::Relaxed).saturating_add(tokens), Ordering::Relaxed);
    }

    pub fn check_budget(&self) -> Result<(), String> {
        let spent = self.spent.load(Ordering::Relaxed);
        match self.budget {
            Some(budget) if spent >= budget => {
                Err(format!("The token budget is spent: {spent} tokens used of a tokenBudget of {budget}."))
            }
            _ => Ok(()),
        }
    }
}
