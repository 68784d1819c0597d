//! Writes as data, and how any number of them become a few statements.

use std::borrow::Cow;
use std::collections::BTreeMap;

use entity::execution::{self, Branch};
use entity::session::{self, Grants};
use entity::{
    DeliveryStatus, PermissionLevel, RecordedChangeId, RewindId, SessionId, SessionType, TaskId, agent, file_change,
    image, message, prompt, receipt, recorded_change, rewind,
};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, DbBackend, DbErr, EntityTrait, QueryFilter, QuerySelect, QueryTrait,
    Statement, StatementBuilder,
};
use serde::{Deserialize, Serialize};

use crate::ids;
use crate::tables::Table;

/// Keeps a statement below both databases' limits on parameters.
pub(crate) const ROWS_PER_STATEMENT: usize = 500;

/// One change to the store. A row is written whole, whether it is new or not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Write {
    Session(Box<session::Model>),
    Agent(agent::Model),
    Message(Box<message::Model>),
    Execution(Box<execution::Model>),
    FileChange(file_change::Model),
    Image(image::Model),
    Prompt(prompt::Model),
    Receipt(receipt::Model),
    RecordedChange(Box<recorded_change::Model>),
    Rewind(rewind::Model),
    /// Marks changes as taken back by a rewind or, without one, as redone.
    TakenBack(Vec<RecordedChangeId>, Option<RewindId>),
    /// What has become of a task's work since. It changes no status.
    Work {
        task: TaskId,
        is_undone: bool,
        branch: Option<Branch>,
    },
    Delivered(TaskId),
    Policy(SessionId, TreePolicy),
    /// Its executions stay for the audit, without their texts.
    DeleteTree(SessionId),
    /// For a tree that was never whole, and so leaves nothing to audit.
    DeleteExecutions(SessionId),
    /// After a clean shutdown: the model calls that it cut short in these trees do not count as crashes.
    ForgetAttempts(Vec<SessionId>),
}

/// What a whole tree may do, and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreePolicy {
    pub level: PermissionLevel,
    pub grants: Grants,
    pub executor: Option<String>,
}

impl TreePolicy {
    pub fn of(root: &session::Model) -> Self {
        Self { level: root.permission_level, grants: root.grants.clone(), executor: root.executor.clone() }
    }

    /// Whoever lowers the level expects to be asked again, so that clears the remembered approvals.
    pub fn set_level(&mut self, level: PermissionLevel) {
        if level < self.level {
            self.grants.0.clear();
        }
        self.level = level;
    }
}

/// Why a transaction failed.
pub(crate) enum Failed {
    RolledBack(DbErr),
    /// The commit itself failed, so the writes may or may not be stored, and must not be tried again.
    Uncertain(DbErr),
}

/// What takes the statements that writes become.
pub(crate) trait StatementSink {
    fn put<T: Table>(&mut self, rows: &[&T::Model]) -> Result<(), DbErr>;
    fn run(&mut self, statement: &impl StatementBuilder) -> Result<(), DbErr>;
}

/// Applies the writes as if one after the other, keeping only the last version of each row.
pub(crate) fn to_statements<'a>(
    writes: impl Iterator<Item = &'a Write>,
    sink: &mut impl StatementSink,
) -> Result<(), DbErr> {
    let (mut sessions, mut messages, mut executions) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let (mut agents, mut changes, mut receipts, mut prompts) = (BTreeMap::new(), vec![], vec![], BTreeMap::new());
    let (mut delivered, mut policies, mut deleted, mut forget) = (vec![], vec![], vec![], vec![]);
    let mut unaudited = vec![];
    let mut images = BTreeMap::new();
    let (mut recorded, mut rewinds, mut taken_back, mut work) = (vec![], BTreeMap::new(), vec![], vec![]);
    for write in writes {
        match write {
            Write::RecordedChange(row) => recorded.push(&**row),
            Write::Rewind(row) => _ = rewinds.insert(row.id, row),
            Write::TakenBack(changes, rewind) => taken_back.push((changes, *rewind)),
            Write::Work { task, is_undone, branch } => work.push((*task, *is_undone, branch)),
            Write::Session(row) => _ = sessions.insert(row.id, &**row),
            Write::Message(row) => _ = messages.insert(row.id, &**row),
            Write::Execution(row) => _ = executions.insert(row.id, Cow::Borrowed(&**row)),
            Write::Prompt(row) => _ = prompts.insert(&row.request_id, row),
            Write::Agent(row) => _ = agents.insert(row.session_id, row),
            Write::FileChange(row) => changes.push(row),
            Write::Image(row) => _ = images.insert((row.session_id, &row.id), row),
            Write::Receipt(row) => receipts.push(row),
            Write::Delivered(task) => match executions.get_mut(task) {
                Some(row) => row.to_mut().delivery_status = DeliveryStatus::Delivered,
                None => delivered.push(*task),
            },
            Write::Policy(root, policy) => policies.push((*root, policy)),
            Write::DeleteTree(root) => deleted.push(*root),
            Write::DeleteExecutions(root) => unaudited.push(*root),
            Write::ForgetAttempts(roots) => forget.extend(roots.iter().copied()),
        }
    }

    sink.put::<session::Entity>(&Vec::from_iter(sessions.into_values()))?;
    sink.put::<message::Entity>(&Vec::from_iter(messages.into_values()))?;
    sink.put::<execution::Entity>(&Vec::from_iter(executions.values().map(Cow::as_ref)))?;
    sink.put::<prompt::Entity>(&Vec::from_iter(prompts.into_values()))?;
    sink.put::<agent::Entity>(&Vec::from_iter(agents.into_values()))?;
    sink.put::<file_change::Entity>(&changes)?;
    for image in images.into_values() {
        sink.put::<image::Entity>(&[image])?;
    }
    sink.put::<receipt::Entity>(&receipts)?;
    sink.put::<recorded_change::Entity>(&recorded)?;
    sink.put::<rewind::Entity>(&Vec::from_iter(rewinds.into_values()))?;
    for (changes, rewind) in taken_back {
        changes.chunks(ROWS_PER_STATEMENT).try_for_each(|changes| mark_taken_back(changes, rewind, sink))?;
    }
    work.into_iter().try_for_each(|(task, is_undone, branch)| set_work(task, is_undone, branch.as_ref(), sink))?;
    delivered.chunks(ROWS_PER_STATEMENT).try_for_each(|tasks| mark_delivered(tasks, sink))?;
    policies.into_iter().try_for_each(|(root, policy)| set_policy(root, policy, sink))?;
    deleted.into_iter().try_for_each(|root| delete_tree(root, sink))?;
    for root in unaudited {
        sink.run(execution::Entity::delete_many().filter(execution::Column::ParentSessionId.eq(root)).as_query())?;
    }
    forget.chunks(ROWS_PER_STATEMENT).try_for_each(|roots| forget_attempts(roots, sink))
}

/// Applies the writes through sea-orm, where each statement is a round trip and so takes many rows.
pub(crate) async fn apply(db: &impl ConnectionTrait, writes: impl Iterator<Item = &Write>) -> Result<(), DbErr> {
    let mut sink = Batched { backend: db.get_database_backend(), statements: Vec::new() };
    to_statements(writes, &mut sink)?;
    for statement in sink.statements {
        db.execute_raw(statement).await?;
    }
    Ok(())
}

struct Batched {
    backend: DbBackend,
    statements: Vec<Statement>,
}

impl StatementSink for Batched {
    fn put<T: Table>(&mut self, rows: &[&T::Model]) -> Result<(), DbErr> {
        rows.chunks(ROWS_PER_STATEMENT).try_for_each(|rows| self.run(&T::upsert(rows)))
    }

    fn run(&mut self, statement: &impl StatementBuilder) -> Result<(), DbErr> {
        self.statements.push(self.backend.build(statement));
        Ok(())
    }
}

/// A parent and its children. Its side tasks are trees of their own.
pub(crate) fn in_tree(root: SessionId) -> Condition {
    use session::Column as C;
    let children = Condition::all().add(C::ParentSessionId.eq(root)).add(C::SessionType.eq(SessionType::Subagent));
    Condition::any().add(C::Id.eq(root)).add(children)
}

fn mark_delivered(tasks: &[TaskId], sink: &mut impl StatementSink) -> Result<(), DbErr> {
    use execution::Column as C;
    let update = execution::Entity::update_many().col_expr(C::DeliveryStatus, Expr::value(DeliveryStatus::Delivered));
    sink.run(update.filter(C::Id.is_in(tasks.iter().copied())).as_query())
}

fn mark_taken_back(
    changes: &[RecordedChangeId],
    rewind: Option<RewindId>,
    sink: &mut impl StatementSink,
) -> Result<(), DbErr> {
    use recorded_change::Column as C;
    let update = recorded_change::Entity::update_many().col_expr(C::RewindId, Expr::value(rewind.map(|id| id.0)));
    sink.run(update.filter(C::Id.is_in(changes.iter().copied())).as_query())
}

fn set_work(
    task: TaskId,
    is_undone: bool,
    branch: Option<&Branch>,
    sink: &mut impl StatementSink,
) -> Result<(), DbErr> {
    use execution::Column as C;
    let update = execution::Entity::update_many()
        .col_expr(C::IsUndone, Expr::value(is_undone))
        .apply_if(branch, |update, branch| update.col_expr(C::Branch, Expr::value(branch.clone())));
    sink.run(update.filter(C::Id.eq(task)).as_query())
}

fn set_policy(root: SessionId, policy: &TreePolicy, sink: &mut impl StatementSink) -> Result<(), DbErr> {
    use session::Column as C;
    let level = session::Entity::update_many().col_expr(C::PermissionLevel, Expr::value(policy.level));
    sink.run(level.filter(in_tree(root)).as_query())?;
    let rest = session::Entity::update_many()
        .col_expr(C::Grants, Expr::value(policy.grants.clone()))
        .col_expr(C::Executor, Expr::value(policy.executor.clone()));
    sink.run(rest.filter(C::Id.eq(root)).as_query())
}

fn forget_attempts(roots: &[SessionId], sink: &mut impl StatementSink) -> Result<(), DbErr> {
    use session::Column as C;
    let children =
        Condition::all().add(C::ParentSessionId.is_in(roots.to_vec())).add(C::SessionType.eq(SessionType::Subagent));
    let members = Condition::any().add(C::Id.is_in(roots.to_vec())).add(children);
    let reset = session::Entity::update_many().col_expr(C::Attempts, Expr::value(0));
    sink.run(reset.filter(C::Run.is_not_null()).filter(members).as_query())
}

fn erase_execution_texts(root: SessionId, sink: &mut impl StatementSink) -> Result<(), DbErr> {
    use execution::Column as C;
    let erase = execution::Entity::update_many()
        .col_expr(C::TaskDescription, Expr::value(""))
        .col_expr(C::OriginalTask, Expr::cust("NULL"))
        .col_expr(C::ChangesIncomplete, Expr::cust("NULL"))
        .col_expr(C::Result, Expr::cust("NULL"))
        .col_expr(C::Error, Expr::cust("NULL"))
        .col_expr(C::ErrorDetails, Expr::cust("NULL"))
        // A branch is named after its task.
        .col_expr(C::Branch, Expr::cust("NULL"));
    sink.run(erase.filter(C::ParentSessionId.eq(root)).as_query())
}

fn delete_tree(root: SessionId, sink: &mut impl StatementSink) -> Result<(), DbErr> {
    fn clear<E: EntityTrait>(session: E::Column, root: SessionId, sink: &mut impl StatementSink) -> Result<(), DbErr> {
        let members = session::Entity::find().select_only().column(session::Column::Id).filter(in_tree(root));
        sink.run(E::delete_many().filter(session.in_subquery(members.into_query())).as_query())
    }

    ids::keep_floors().try_for_each(|statement| sink.run(&statement))?;
    clear::<message::Entity>(message::Column::SessionId, root, sink)?;
    clear::<file_change::Entity>(file_change::Column::SessionId, root, sink)?;
    clear::<image::Entity>(image::Column::SessionId, root, sink)?;
    clear::<recorded_change::Entity>(recorded_change::Column::TreeId, root, sink)?;
    clear::<rewind::Entity>(rewind::Column::TreeId, root, sink)?;
    clear::<prompt::Entity>(prompt::Column::SessionId, root, sink)?;
    clear::<receipt::Entity>(receipt::Column::SessionId, root, sink)?;
    clear::<agent::Entity>(agent::Column::SessionId, root, sink)?;
    erase_execution_texts(root, sink)?;
    clear::<session::Entity>(session::Column::Id, root, sink)
}
