//! Reads the record of changes, and the executions and rewinds that it concerns.

use std::collections::HashSet;

use entity::rewind::{self, RewindScope};
use entity::{EndReason, MessageId, Role, SessionId, TaskId, execution, message, recorded_change};
use protocol::Error;
use sea_orm::{ColumnTrait, DbErr, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::{Fetch, Store};

/// The most changes that are reviewed or taken back at once.
pub const MAX_CHANGES: u64 = 200_000;

impl Store {
    /// Oldest first, whether or not they are taken back.
    pub async fn recorded_changes(
        &self,
        tree: SessionId,
        scope: RewindScope,
    ) -> Result<Vec<recorded_change::Model>, Error> {
        use recorded_change::Column as C;
        let in_scope = match scope {
            RewindScope::Task { first_task, .. } => C::FirstTaskId.eq(first_task),
            RewindScope::LatestTask { child } => match self.latest_execution(tree, child).await? {
                Some(latest) => C::FirstTaskId.eq(latest.first_task()),
                None => return Ok(Vec::new()),
            },
            RewindScope::Since(turn) => C::TurnId.gte(turn).and(C::IsInWorktree.eq(false)),
        };
        let rows = recorded_change::Entity::find().filter(C::TreeId.eq(tree)).filter(in_scope).order_by_asc(C::Id);
        match rows.limit(MAX_CHANGES + 1).rows(&self.db).await? {
            rows if rows.len() as u64 > MAX_CHANGES => Err(Error::TooLarge(format!(
                "That is more than {MAX_CHANGES} changes, the most that are handled at once. Choose one task, or a later message."
            ))),
            rows => Ok(rows),
        }
    }

    pub async fn has_recorded_changes(&self, tree: SessionId) -> Result<bool, DbErr> {
        Ok(recorded_change::Entity::find()
            .filter(recorded_change::Column::TreeId.eq(tree))
            .row(&self.db)
            .await?
            .is_some())
    }

    pub async fn has_recorded_call(&self, tree: SessionId, call_key: &str) -> Result<bool, DbErr> {
        use recorded_change::Column as C;
        let rows = recorded_change::Entity::find().filter(C::TreeId.eq(tree)).filter(C::CallKey.eq(call_key));
        Ok(rows.row(&self.db).await?.is_some())
    }

    /// Oldest first.
    pub async fn unfinished_rewinds(&self, tree: SessionId) -> Result<Vec<rewind::Model>, DbErr> {
        use rewind::Column as C;
        let rows = rewind::Entity::find().filter(C::IsFinished.eq(false)).filter(C::TreeId.eq(tree));
        rows.order_by_asc(C::Id).rows(&self.db).await
    }

    pub async fn latest_execution(&self, tree: SessionId, child: SessionId) -> Result<Option<execution::Model>, DbErr> {
        executions_of(tree, child).order_by_desc(execution::Column::Id).row(&self.db).await
    }

    /// The execution with which each of a child's tasks began, oldest first.
    pub async fn first_tasks(&self, tree: SessionId, child: SessionId) -> Result<Vec<TaskId>, DbErr> {
        use execution::Column as C;
        let firsts = executions_of(tree, child).filter(C::FirstTaskId.is_null()).order_by_asc(C::Id);
        firsts.select_only().column(C::Id).into_tuple().all(&self.db).await
    }

    /// The execution that stands in the place of a corrected one, after all further corrections.
    pub async fn successor(&self, corrected: &execution::Model) -> Result<Option<execution::Model>, DbErr> {
        use execution::Column as C;
        let later =
            executions_of(corrected.parent_session_id, corrected.child_session_id).filter(C::Id.gt(corrected.id));
        let stands = C::EndReason.is_null().or(C::EndReason.ne(EndReason::Corrected));
        later.filter(stands).order_by_asc(C::Id).row(&self.db).await
    }

    /// The latest execution of the task that began with this one.
    pub async fn latest_of_task(&self, tree: SessionId, first_task: TaskId) -> Result<Option<execution::Model>, DbErr> {
        use execution::Column as C;
        let rows = execution::Entity::find().filter(C::ParentSessionId.eq(tree));
        let rows = rows.filter(C::Id.eq(first_task).or(C::FirstTaskId.eq(first_task)));
        rows.order_by_desc(C::Id).row(&self.db).await
    }

    /// The paths that a parent's messages list as changed, from this one on.
    pub async fn paths_listed_since(&self, parent: SessionId, since: MessageId) -> Result<Vec<String>, DbErr> {
        use message::Column as C;
        let lists = message::Entity::find().select_only().column(C::FileChanges).filter(C::SessionId.eq(parent));
        let lists = lists.filter(C::Id.gte(since)).filter(C::FileChanges.is_not_null()).limit(MAX_CHANGES);
        let lists = lists.into_tuple::<entity::file_change::References>().all(&self.db).await?;
        let ids: Vec<_> = lists.into_iter().flat_map(|list| list.0).collect();
        Ok(self.changes(&ids).await?.into_values().map(|change| change.path).collect())
    }

    pub async fn is_user_message(&self, session: SessionId, id: MessageId) -> Result<bool, DbErr> {
        let found = message::Entity::find_by_id(id).row(&self.db).await?;
        Ok(found.is_some_and(|row| row.session_id == session && row.role == Role::User))
    }

    /// The paths whose every change by the task is taken back.
    pub(crate) async fn paths_taken_back(&self, task: &execution::Model) -> Result<HashSet<String>, DbErr> {
        use recorded_change::Column as C;
        let rows = recorded_change::Entity::find().filter(C::TreeId.eq(task.parent_session_id));
        let rows = rows.filter(C::FirstTaskId.eq(task.first_task())).limit(MAX_CHANGES).rows(&self.db).await?;
        let (taken_back, in_effect): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.rewind_id.is_some());
        let in_effect: HashSet<_> = in_effect.into_iter().map(|row| row.path).collect();
        Ok(taken_back.into_iter().map(|row| row.path).filter(|path| !in_effect.contains(path)).collect())
    }
}

fn executions_of(tree: SessionId, child: SessionId) -> sea_orm::Select<execution::Entity> {
    use execution::Column as C;
    execution::Entity::find().filter(C::ParentSessionId.eq(tree)).filter(C::ChildSessionId.eq(child))
}
