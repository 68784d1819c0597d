//! Gives out ids ahead of the write, so that a decision can name its rows without waiting for the database.

use std::sync::atomic::{AtomicI64, Ordering};

use entity::{ChangeId, MessageId, SessionId, TaskId, id_floor};
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict, Query};
use sea_orm::{ConnectionTrait, DbErr, EntityTrait, IntoActiveModel};

const TABLES: [&str; 4] = ["session", "message", "subagent_execution", "file_change"];

/// The last id given out for each of `TABLES`.
#[derive(Debug, Default)]
pub(crate) struct Ids([AtomicI64; 4]);

impl Ids {
    pub async fn load(db: &impl ConnectionTrait) -> Result<Self, DbErr> {
        let ids = Self::default();
        for (table, last) in TABLES.into_iter().zip(&ids.0) {
            last.store(highest(db, table).await?, Ordering::Relaxed);
        }
        Ok(ids)
    }

    pub fn session(&self) -> SessionId {
        SessionId(self.next(0))
    }

    pub fn message(&self) -> MessageId {
        MessageId(self.next(1))
    }

    pub fn task(&self) -> TaskId {
        TaskId(self.next(2))
    }

    pub fn change(&self) -> ChangeId {
        ChangeId(self.next(3))
    }

    fn next(&self, table: usize) -> i64 {
        self.0[table].fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// Notes the highest ids before rows are deleted, so that a restart does not give them out again.
pub(super) async fn keep_floors(db: &impl ConnectionTrait) -> Result<(), DbErr> {
    for table in TABLES {
        let floor = id_floor::Model { table_name: table.into(), highest: highest(db, table).await? };
        let replace =
            OnConflict::column(id_floor::Column::TableName).update_column(id_floor::Column::Highest).to_owned();
        id_floor::Entity::insert(floor.into_active_model()).on_conflict(replace).exec_without_returning(db).await?;
    }
    Ok(())
}

async fn highest(db: &impl ConnectionTrait, table: &'static str) -> Result<i64, DbErr> {
    let stored = db.query_one(Query::select().expr(Expr::col("id").max()).from(table)).await?;
    let stored = stored.map(|row| row.try_get_by_index::<Option<i64>>(0)).transpose()?.flatten();
    let floor = id_floor::Entity::find_by_id(table).one(db).await?.map(|floor| floor.highest);
    Ok(Ord::max(stored, floor).unwrap_or(0))
}
