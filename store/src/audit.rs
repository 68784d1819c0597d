//! Reads executions across users a page at a time, at a cost that does not depend on how deep the page is.

use chrono::{DateTime, Datelike, Utc};
use entity::execution::{self, Column as C};
use entity::{TaskId, user};
use protocol::Error;
use protocol::wire::{AuditPage, AuditQuery, AuditedExecution, Execution};
use sea_orm::{ColumnTrait, EntityTrait, ExprTrait, JoinType, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use crate::Store;
use crate::pages::{bytes_of, count_within_page};
use crate::verbatim::restored;

const DEFAULT_ITEMS: u32 = 50;
const MAX_ITEMS: u32 = 200;

impl Store {
    pub async fn audit(&self, query: AuditQuery) -> Result<AuditPage, Error> {
        let after = query.cursor.as_deref().filter(|cursor| !cursor.is_empty()).map(read_cursor).transpose()?;
        check_period(query.from, query.to)?;
        let limit = query.limit.unwrap_or(DEFAULT_ITEMS).clamp(1, MAX_ITEMS) as usize;
        // One upper bound, since an index is entered by only one.
        let latest = query.to.into_iter().chain(after.map(|(time, _)| time)).min();

        let owner = execution::Entity::belongs_to(user::Entity).from(C::UserId).to(user::Column::Id);
        let rows = execution::Entity::find()
            .apply_if(query.user_id, |rows, user| rows.filter(C::UserId.eq(user)))
            .apply_if(query.status, |rows, status| rows.filter(C::Status.eq(status)))
            .apply_if(query.end_reason, |rows, reason| rows.filter(C::EndReason.eq(reason)))
            .apply_if(query.invocation_type, |rows, invocation| rows.filter(C::InvocationType.eq(invocation)))
            .apply_if(query.from, |rows, from| rows.filter(C::StartedAt.gte(from)))
            .apply_if(latest, |rows, latest| rows.filter(C::StartedAt.lte(latest)))
            .apply_if(after, |rows, (time, id)| rows.filter(C::StartedAt.lt(time).or(C::Id.lt(id))))
            .join(JoinType::LeftJoin, owner.into())
            .order_by_desc(C::StartedAt)
            .order_by_desc(C::Id);
        let sizes = rows.clone().select_only().expr(bytes_of(&["task_description", "result", "error"]));
        let sizes: Vec<i64> = sizes.limit(limit as u64).into_tuple().all(&self.db).await?;
        let limit = std::cmp::max(count_within_page(sizes.into_iter()), 1);
        let mut rows = rows.limit(limit as u64 + 1).select_also(user::Entity).all(&self.db).await?;

        let next_cursor = (rows.len() > limit).then(|| cursor_of(&rows[limit - 1].0));
        rows.truncate(limit);
        let view = |(row, owner): (execution::Model, Option<user::Model>)| AuditedExecution {
            execution: Execution::of(&restored::<execution::Entity>(row, &self.db)),
            user_name: owner.map(|owner| owner.name).unwrap_or_default(),
        };
        Ok(AuditPage { items: rows.into_iter().map(view).collect(), next_cursor })
    }
}

/// It holds the place itself, so it still works once its execution has been deleted.
fn cursor_of(row: &execution::Model) -> String {
    format!("{}_{}", row.started_at.timestamp_micros(), row.id)
}

fn read_cursor(cursor: &str) -> Result<(DateTime<Utc>, TaskId), Error> {
    let read = || {
        let (micros, id) = cursor.split_once('_')?;
        Some((DateTime::from_timestamp_micros(micros.parse().ok()?).filter(is_storable)?, TaskId(id.parse().ok()?)))
    };
    read().ok_or_else(|| Error::Invalid("`cursor` is not the nextCursor of an earlier page.".into()))
}

fn check_period(from: Option<DateTime<Utc>>, to: Option<DateTime<Utc>>) -> Result<(), Error> {
    match (from, to) {
        _ if !from.iter().chain(&to).all(is_storable) => {
            Err(Error::Invalid("`from` and `to` must lie in the years 1 to 9999.".into()))
        }
        (Some(from), Some(to)) if from > to => Err(Error::Invalid("`from` is later than `to`.".into())),
        _ => Ok(()),
    }
}

/// SQLite compares times as text, which is their order only while the year has four digits.
fn is_storable(time: &DateTime<Utc>) -> bool {
    (1..=9999).contains(&time.year())
}
