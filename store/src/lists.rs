//! Reads the lists that clients show.

use std::collections::HashMap;
use std::pin::pin;

use entity::{SessionId, SessionType, TaskId, UserId, execution, file_change, prompt, session};
use futures::{Stream, TryStreamExt, stream};
use protocol::wire;
use protocol::wire::grown::ExecutionDetails;
use sea_orm::{ColumnTrait, DbErr, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};

use crate::pages::{bytes_of, count_within_page};
use crate::write::in_tree;
use crate::{Fetch, Store};

const DEFAULT_SESSIONS: u32 = 50;
const MAX_SESSIONS: u32 = 200;
const SEARCHED_AT_ONCE: usize = 500;
const EXECUTIONS_AT_ONCE: u64 = 500;

impl Store {
    /// A user's `NORMAL` sessions, newest first, starting after `before`.
    pub async fn sessions(
        &self,
        user: UserId,
        query: &wire::SessionQuery,
        mut before: Option<session::Model>,
    ) -> Result<Vec<wire::Session>, DbErr> {
        use session::Column as C;
        let limit = query.limit.unwrap_or(DEFAULT_SESSIONS).clamp(1, MAX_SESSIONS) as usize;
        // Titles are searched here, since SQLite, and PostgreSQL in some locales, know the letter case of ASCII only.
        let keyword = query.keyword.as_deref().unwrap_or_default().to_uppercase();
        let batch = if keyword.is_empty() { limit } else { SEARCHED_AT_ONCE };
        let mut found = Vec::new();
        loop {
            let rows = newest_first(SessionType::Normal).filter(C::UserId.eq(user)).apply_if(before, |rows, last| {
                let earlier = C::CreatedAt.lt(last.created_at).or(C::Id.lt(last.id));
                rows.filter(C::CreatedAt.lte(last.created_at)).filter(earlier)
            });
            let mut rows = rows.limit(batch as u64).rows(&self.db).await?;
            let matching = rows.iter().filter(|row| row.title.to_uppercase().contains(&keyword));
            found.extend(matching.take(limit - found.len()).map(wire::Session::of));
            if found.len() == limit || rows.len() < batch {
                return Ok(found);
            }
            before = rows.pop();
        }
    }

    pub async fn side_tasks(&self, parent: SessionId) -> Result<Vec<wire::SideTask>, DbErr> {
        let rows = newest_first(SessionType::SideTask).filter(session::Column::ParentSessionId.eq(parent));
        let view = |row: session::Model| wire::SideTask {
            id: row.id,
            title: row.title,
            phase: row.phase,
            created_at: row.created_at,
        };
        Ok(rows.rows(&self.db).await?.into_iter().map(view).collect())
    }

    pub async fn subagents(&self, parent: SessionId) -> Result<Vec<wire::Subagent>, DbErr> {
        let children = newest_first(SessionType::Subagent).filter(session::Column::ParentSessionId.eq(parent));
        let children = children.rows(&self.db).await?;
        let (mut latest, mut pages) = (HashMap::new(), pin!(self.clone().executions(parent)));
        while let Some(page) = pages.try_next().await? {
            let without_result = |each: ExecutionDetails| wire::Execution { result: None, ..each.execution };
            latest
                .extend(page.into_iter().map(without_result).map(|execution| (execution.child_session_id, execution)));
        }
        let lines = self.lines_changed(parent).await?;

        let view = |child: session::Model| {
            let execution = latest.remove(&child.id);
            let (lines_added, lines_deleted) = lines.get(&child.id).copied().unwrap_or_default();
            wire::Subagent {
                id: child.id,
                title: child.title,
                phase: child.phase,
                created_at: child.created_at,
                invocation_type: execution.as_ref().map(|execution| execution.invocation_type),
                end_reason: execution.as_ref().and_then(|execution| execution.end_reason),
                agent_type: execution.as_ref().and_then(|execution| execution.agent_type.clone()),
                task_description: execution.map(|execution| execution.task_description),
                lines_added,
                lines_deleted,
            }
        };
        Ok(children.into_iter().map(view).collect())
    }

    /// Oldest first, a page at a time. No page is empty.
    pub fn executions(self, parent: SessionId) -> impl Stream<Item = Result<Vec<ExecutionDetails>, DbErr>> {
        stream::try_unfold((self, TaskId(i64::MIN)), move |(store, after)| async move {
            let page = store.executions_after(parent, after).await?;
            Ok(page.last().map(|last| last.execution.id).map(|last| (page, (store, last))))
        })
    }

    async fn executions_after(&self, parent: SessionId, after: TaskId) -> Result<Vec<ExecutionDetails>, DbErr> {
        use execution::Column as C;
        let rows = execution::Entity::find().filter(C::ParentSessionId.eq(parent)).filter(C::Id.gt(after));
        let rows = rows.order_by_asc(C::Id);
        let sizes = rows.clone().select_only().expr(bytes_of(&["task_description", "result", "error"]));
        let sizes: Vec<i64> = sizes.limit(EXECUTIONS_AT_ONCE).into_tuple().all(&self.db).await?;
        let rows = rows.limit(count_within_page(sizes.into_iter()) as u64).rows(&self.db).await?;
        Ok(rows.iter().map(ExecutionDetails::of).collect())
    }

    /// The open prompts of a session and its children, oldest first.
    pub async fn open_prompts(&self, session: SessionId) -> Result<Vec<wire::Prompt>, DbErr> {
        use prompt::Column as C;
        let open = prompt::Entity::find().filter(C::SessionId.in_subquery(members(session))).filter(C::Open.eq(true));
        let rows = open.order_by_asc(C::CreatedAt).order_by_asc(C::CallIndex).rows(&self.db).await?;
        let view = |row: prompt::Model| {
            Some(wire::Prompt { session_id: row.session_id, ask: serde_json::from_value(row.request).ok()? })
        };
        Ok(rows.into_iter().filter_map(view).collect())
    }

    async fn lines_changed(&self, root: SessionId) -> Result<HashMap<SessionId, (i64, i64)>, DbErr> {
        use file_change::Column as C;
        let sums = file_change::Entity::find()
            .select_only()
            .column(C::SessionId)
            .expr(C::LinesAdded.sum().cast_as("bigint"))
            .expr(C::LinesDeleted.sum().cast_as("bigint"))
            .filter(C::SessionId.in_subquery(members(root)))
            .group_by(C::SessionId);
        let sums = sums.into_tuple::<(SessionId, i64, i64)>().all(&self.db).await?;
        Ok(sums.into_iter().map(|(session, added, deleted)| (session, (added, deleted))).collect())
    }
}

fn newest_first(kind: SessionType) -> Select<session::Entity> {
    use session::Column as C;
    session::Entity::find().filter(C::SessionType.eq(kind)).order_by_desc(C::CreatedAt).order_by_desc(C::Id)
}

fn members(root: SessionId) -> sea_orm::sea_query::SelectStatement {
    session::Entity::find().select_only().column(session::Column::Id).filter(in_tree(root)).into_query()
}
