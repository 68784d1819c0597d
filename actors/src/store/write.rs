//! Writes as data, and how any number of them become a few statements.

use std::collections::BTreeMap;

use entity::session::Grants;
use entity::{
    DeliveryStatus, PermissionLevel, SessionId, SessionType, Status, TaskId, agent, execution, file_change, message,
    prompt, receipt, session,
};
use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, DbErr, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait,
};
use serde::{Deserialize, Serialize};

use super::ids;

/// Keeps a statement below both databases' limits on parameters.
pub(super) const ROWS_PER_STATEMENT: usize = 500;

/// One change to the store. A row is written whole, whether it is new or not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Write {
    Session(Box<session::Model>),
    Agent(agent::Model),
    Message(Box<message::Model>),
    Execution(Box<execution::Model>),
    FileChange(file_change::Model),
    Prompt(prompt::Model),
    Receipt(receipt::Model),
    Delivered(TaskId),
    Policy(SessionId, Policy),
    DeleteTree(SessionId),
    /// After a clean shutdown: the model calls that it cut short in these trees do not count as crashes.
    ForgetAttempts(Vec<SessionId>),
}

/// What a whole tree may do, and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub level: PermissionLevel,
    pub grants: Grants,
    pub executor: Option<String>,
}

/// Applies the writes as if one after the other, keeping only the last version of each row.
pub(super) async fn apply(db: &impl ConnectionTrait, writes: impl Iterator<Item = &Write>) -> Result<(), DbErr> {
    let (mut sessions, mut messages, mut executions) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let (mut agents, mut changes, mut receipts, mut prompts) = (BTreeMap::new(), vec![], vec![], BTreeMap::new());
    let (mut delivered, mut policies, mut deleted, mut forget) = (vec![], vec![], vec![], vec![]);
    for write in writes {
        match write {
            Write::Session(row) => _ = sessions.insert(row.id, &**row),
            Write::Message(row) => _ = messages.insert(row.id, &**row),
            Write::Execution(row) => _ = executions.insert(row.id, &**row),
            Write::Prompt(row) => _ = prompts.insert(&row.request_id, row),
            Write::Agent(row) => _ = agents.insert(row.session_id, row),
            Write::FileChange(row) => changes.push(row),
            Write::Receipt(row) => receipts.push(row),
            Write::Delivered(task) => delivered.push(*task),
            Write::Policy(root, policy) => policies.push((*root, policy)),
            Write::DeleteTree(root) => deleted.push(*root),
            Write::ForgetAttempts(roots) => forget.extend(roots.iter().copied()),
        }
    }

    put::<session::Entity>(db, sessions.into_values().collect(), Some(session_changes)).await?;
    put::<message::Entity>(db, messages.into_values().collect(), Some(message_changes)).await?;
    put::<execution::Entity>(db, executions.into_values().collect(), Some(execution_changes)).await?;
    put::<prompt::Entity>(db, prompts.into_values().collect(), Some(prompt_changes)).await?;
    put::<agent::Entity>(db, agents.into_values().collect(), Some(agent_changes)).await?;
    put::<file_change::Entity>(db, changes, None).await?;
    put::<receipt::Entity>(db, receipts, None).await?;
    for tasks in delivered.chunks(ROWS_PER_STATEMENT) {
        execution::Entity::update_many()
            .col_expr(execution::Column::DeliveryStatus, Expr::value(DeliveryStatus::Delivered))
            .filter(execution::Column::Id.is_in(tasks.iter().copied()))
            .exec(db)
            .await?;
    }
    for (root, policy) in policies {
        set_policy(db, root, policy).await?;
    }
    for root in deleted {
        delete_tree(db, root).await?;
    }
    for roots in forget.chunks(ROWS_PER_STATEMENT) {
        use session::Column as C;
        let children = Condition::all()
            .add(C::ParentSessionId.is_in(roots.to_vec()))
            .add(C::SessionType.eq(SessionType::Subagent));
        let members = Condition::any().add(C::Id.is_in(roots.to_vec())).add(children);
        let reset = session::Entity::update_many().col_expr(C::Attempts, Expr::value(0));
        reset.filter(C::Run.is_not_null()).filter(members).exec(db).await?;
    }
    Ok(())
}

async fn put<E>(
    db: &impl ConnectionTrait,
    rows: Vec<&E::Model>,
    changes: Option<fn() -> OnConflict>,
) -> Result<(), DbErr>
where
    E: EntityTrait<Model: IntoActiveModel<E::ActiveModel>>,
{
    for rows in rows.chunks(ROWS_PER_STATEMENT) {
        let mut insert = E::insert_many(rows.iter().map(|&row| row.clone().into_active_model())).into_query();
        if let Some(changes) = changes {
            insert.on_conflict(changes());
        }
        db.execute(&insert).await?;
    }
    Ok(())
}

fn session_changes() -> OnConflict {
    use session::Column::*;
    OnConflict::column(Id).update_columns([Title, Model, Phase, Run, Attempts, Usage, UpdatedAt]).to_owned()
}

fn message_changes() -> OnConflict {
    OnConflict::column(message::Column::Id).update_column(message::Column::Position).to_owned()
}

fn agent_changes() -> OnConflict {
    OnConflict::column(agent::Column::SessionId).update_column(agent::Column::Definition).to_owned()
}

fn prompt_changes() -> OnConflict {
    use prompt::Column::*;
    OnConflict::column(RequestId).update_columns([Answer, Open]).to_owned()
}

fn execution_changes() -> OnConflict {
    use execution::Column as C;
    OnConflict::column(C::Id)
        .update_columns([C::Status, C::EndReason, C::DeliveryStatus, C::Result, C::Error, C::FileChanges, C::Branch])
        .update_columns([C::CompletedAt, C::FinalMessageId, C::TotalRounds, C::TotalToolCalls])
        .update_columns([C::TotalPromptTokens, C::TotalCompletionTokens, C::TotalCachedTokens, C::TotalCostNanos])
        // Final is final, whatever a caller sends.
        .action_and_where(C::Status.eq(Status::Running))
        .to_owned()
}

/// A parent and its children. Its side tasks are trees of their own.
pub(super) fn in_tree(root: SessionId) -> Condition {
    use session::Column as C;
    let children = Condition::all().add(C::ParentSessionId.eq(root)).add(C::SessionType.eq(SessionType::Subagent));
    Condition::any().add(C::Id.eq(root)).add(children)
}

async fn set_policy(db: &impl ConnectionTrait, root: SessionId, policy: &Policy) -> Result<(), DbErr> {
    use session::Column as C;
    let level = session::Entity::update_many().col_expr(C::PermissionLevel, Expr::value(policy.level));
    level.filter(in_tree(root)).exec(db).await?;
    session::Entity::update_many()
        .col_expr(C::Grants, Expr::value(policy.grants.clone()))
        .col_expr(C::Executor, Expr::value(policy.executor.clone()))
        .filter(C::Id.eq(root))
        .exec(db)
        .await?;
    Ok(())
}

async fn delete_tree(db: &impl ConnectionTrait, root: SessionId) -> Result<(), DbErr> {
    async fn clear<E: EntityTrait>(
        db: &impl ConnectionTrait,
        session: E::Column,
        root: SessionId,
    ) -> Result<(), DbErr> {
        let members = session::Entity::find().select_only().column(session::Column::Id).filter(in_tree(root));
        E::delete_many().filter(session.in_subquery(members.into_query())).exec(db).await.map(drop)
    }

    ids::keep_floors(db).await?;
    clear::<message::Entity>(db, message::Column::SessionId, root).await?;
    clear::<file_change::Entity>(db, file_change::Column::SessionId, root).await?;
    clear::<prompt::Entity>(db, prompt::Column::SessionId, root).await?;
    clear::<receipt::Entity>(db, receipt::Column::SessionId, root).await?;
    clear::<agent::Entity>(db, agent::Column::SessionId, root).await?;
    clear::<execution::Entity>(db, execution::Column::ParentSessionId, root).await?;
    clear::<session::Entity>(db, session::Column::Id, root).await
}
