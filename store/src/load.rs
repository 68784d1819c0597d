//! Reads what the actors are built from. Loading a tree is recovering it.

use std::collections::{BTreeSet, HashMap};

use entity::agent::{self, Definition, Worktree};
use entity::{
    ChangeId, DeliveryStatus, EndReason, Role, SessionId, SessionType, Status, TaskId, Usage, execution, file_change,
    message, prompt, receipt, rewind, session, user,
};
use protocol::wire::FileChange;
use sea_orm::{ColumnTrait, DbErr, EntityTrait, ExprTrait, JoinType, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde_json::Value;

use crate::write::{ROWS_PER_STATEMENT, in_tree};
use crate::{Fetch, Store};

/// What is stored of one session, less the messages that a summary has replaced.
#[derive(Clone, Debug)]
pub struct StoredSession {
    pub row: session::Model,
    pub agent: Definition,
    pub history: Vec<message::Model>,
    pub inbox: Vec<message::Model>,
    /// Those of the latest reply's calls.
    pub prompts: Vec<prompt::Model>,
    /// What the calls that a crash cut short had changed. Recovery fills it in.
    pub recovered: Vec<FileChange>,
}

/// An execution with the file changes that it refers to.
#[derive(Clone, Debug)]
pub struct Task {
    pub row: execution::Model,
    pub changes: Vec<file_change::Model>,
}

/// A child, and its unfinished execution if it has one.
#[derive(Clone, Debug)]
pub struct StoredChild {
    pub session: StoredSession,
    pub task: Option<Task>,
    /// Its worktree has been discarded, so it can do no more work.
    pub is_discarded: bool,
}

/// A parent, its running children and its undelivered outcomes.
#[derive(Clone, Debug)]
pub struct StoredTree {
    pub parent: StoredSession,
    pub children: Vec<StoredChild>,
    pub pending: Vec<Task>,
    /// The tokens spent by the whole tree. Counted only where there is a budget.
    pub spent: i64,
    pub user_is_admin: bool,
}

impl StoredTree {
    /// Takes each session's latest model call off its count of crashes.
    pub fn forget_last_attempts(&mut self) {
        for session in self.children.iter_mut().map(|child| &mut child.session).chain([&mut self.parent]) {
            session.row.attempts = std::cmp::max(session.row.attempts - 1, 0);
        }
    }
}

impl Store {
    /// The trees that have work to resume.
    pub async fn unfinished_trees(&self) -> Result<BTreeSet<SessionId>, DbErr> {
        let with_run = session::Entity::find()
            .select_only()
            .column(session::Column::Id)
            .filter(session::Column::Run.is_not_null())
            .filter(session::Column::SessionType.ne(SessionType::Subagent));
        let with_child = execution::Entity::find()
            .select_only()
            .column(execution::Column::ParentSessionId)
            .filter(execution::Column::CompletedAt.is_null())
            .filter(execution::Column::Status.eq(Status::Running));
        // A child's inbox, and a notice in anyone's, wait for a run and start none.
        let owner =
            message::Entity::belongs_to(session::Entity).from(message::Column::SessionId).to(session::Column::Id);
        let with_inbox = message::Entity::find()
            .select_only()
            .column(message::Column::SessionId)
            .join(JoinType::InnerJoin, owner.into())
            .filter(message::Column::Position.is_null())
            .filter(message::Column::Role.eq(Role::User))
            .filter(session::Column::SessionType.ne(SessionType::Subagent));
        let with_rewind = rewind::Entity::find()
            .select_only()
            .column(rewind::Column::TreeId)
            .filter(rewind::Column::IsFinished.eq(false));
        let mut roots = BTreeSet::new();
        roots.extend(with_run.into_tuple::<SessionId>().all(&self.db).await?);
        roots.extend(with_child.into_tuple::<SessionId>().all(&self.db).await?);
        roots.extend(with_inbox.into_tuple::<SessionId>().all(&self.db).await?);
        roots.extend(with_rewind.into_tuple::<SessionId>().all(&self.db).await?);
        Ok(roots)
    }

    pub async fn load_tree(&self, root: SessionId) -> Result<Option<StoredTree>, DbErr> {
        let Some(row) = self.session(root).await? else { return Ok(None) };
        let spent = if row.token_budget.is_some() { self.tree_usage(root).await?.total() } else { 0 };
        let user_is_admin =
            user::Entity::find_by_id(row.user_id).row(&self.db).await?.is_some_and(|user| user.is_admin);
        let parent = self.load_session(row).await?;

        use execution::Column as C;
        let open = C::Status.eq(Status::Running).or(C::DeliveryStatus.eq(DeliveryStatus::Pending));
        let open = execution::Entity::find().filter(C::ParentSessionId.eq(root)).filter(open);
        let (mut children, mut pending) = (Vec::new(), Vec::new());
        for row in open.order_by_asc(C::CompletedAt).order_by_asc(C::Id).rows(&self.db).await? {
            let task = self.with_changes(row).await?;
            if task.row.status != Status::Running {
                pending.push(task);
            } else if let Some(child) = self.session(task.row.child_session_id).await? {
                children.push(StoredChild {
                    session: self.load_session(child).await?,
                    task: Some(task),
                    is_discarded: false,
                });
            }
        }
        Ok(Some(StoredTree { parent, children, pending, spent, user_is_admin }))
    }

    pub async fn load_session(&self, row: session::Model) -> Result<StoredSession, DbErr> {
        let agent = self.agent(row.id).await?;
        let messages = self.needed_messages(row.id).await?;
        let (history, mut inbox): (Vec<_>, Vec<_>) = messages.into_iter().partition(|row| row.position.is_some());
        inbox.sort_by_key(|row| row.id);

        let mut prompts = Vec::new();
        if let Some(reply) = history.iter().rfind(|row| row.tool_calls.is_some()).filter(|_| row.run.is_some()) {
            let of_reply = prompt::Column::SessionId.eq(row.id).and(prompt::Column::MessageId.eq(reply.id));
            prompts = prompt::Entity::find().filter(of_reply).rows(&self.db).await?;
        }
        Ok(StoredSession { row, agent, history, inbox, prompts, recovered: Vec::new() })
    }

    pub async fn agent(&self, id: SessionId) -> Result<Definition, DbErr> {
        Ok(agent::Entity::find_by_id(id).row(&self.db).await?.map(|agent| agent.definition).unwrap_or_default())
    }

    pub async fn session(&self, id: SessionId) -> Result<Option<session::Model>, DbErr> {
        session::Entity::find_by_id(id).row(&self.db).await
    }

    pub async fn task(&self, id: TaskId) -> Result<Option<Task>, DbErr> {
        match execution::Entity::find_by_id(id).row(&self.db).await? {
            Some(row) => self.with_changes(row).await.map(Some),
            None => Ok(None),
        }
    }

    /// A parent's latest executions, oldest first, without those that a correction replaced.
    pub async fn latest_tasks(&self, parent: SessionId, limit: u64) -> Result<Vec<execution::Model>, DbErr> {
        use execution::Column as C;
        let stands = C::EndReason.is_null().or(C::EndReason.ne(EndReason::Corrected));
        let rows = execution::Entity::find().filter(C::ParentSessionId.eq(parent)).filter(stands);
        Ok(rows.order_by_desc(C::Id).limit(limit).rows(&self.db).await?.into_iter().rev().collect())
    }

    /// Those of a parent's children, which are the ones that work elsewhere.
    pub async fn worktrees(&self, parent: &session::Model) -> Result<Vec<Box<Worktree>>, DbErr> {
        let elsewhere = session::Entity::find().select_only().column(session::Column::Id).filter(in_tree(parent.id));
        let elsewhere = elsewhere.filter(session::Column::Workspace.ne(&parent.workspace)).into_query();
        let agents =
            agent::Entity::find().filter(agent::Column::SessionId.in_subquery(elsewhere)).all(&self.db).await?;
        Ok(agents.into_iter().filter_map(|agent| agent.definition.restrictions.worktree).collect())
    }

    pub async fn receipt(&self, key: &str) -> Result<Option<Value>, DbErr> {
        Ok(receipt::Entity::find_by_id(key).row(&self.db).await?.map(|receipt| receipt.reply))
    }

    pub(crate) async fn changes(&self, ids: &[ChangeId]) -> Result<HashMap<ChangeId, file_change::Model>, DbErr> {
        let mut found = HashMap::new();
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            let rows = file_change::Entity::find().filter(file_change::Column::Id.is_in(ids.iter().copied()));
            found.extend(rows.rows(&self.db).await?.into_iter().map(|row| (row.id, row)));
        }
        Ok(found)
    }

    /// Without the files that have been taken back.
    pub async fn with_changes(&self, row: execution::Model) -> Result<Task, DbErr> {
        let mut found = self.changes(&row.file_changes.0).await?;
        if row.is_undone {
            let taken_back = self.paths_taken_back(&row).await?;
            found.retain(|_, change| !taken_back.contains(&change.path));
        }
        Ok(Task { changes: row.file_changes.0.iter().filter_map(|id| found.remove(id)).collect(), row })
    }

    /// What a session and its children have spent.
    pub async fn tree_usage(&self, root: SessionId) -> Result<Usage, DbErr> {
        let usages = session::Entity::find().select_only().column(session::Column::Usage).filter(in_tree(root));
        let mut sum = Usage::default();
        for usage in usages.into_tuple::<Usage>().all(&self.db).await? {
            sum += usage;
        }
        Ok(sum)
    }
}
