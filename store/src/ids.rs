//! Gives out ids ahead of the write, so that a decision can name its rows without waiting for the database.

use std::sync::atomic::{AtomicI64, Ordering};

use entity::{ChangeId, MessageId, RecordedChangeId, RewindId, SessionId, TaskId, id_floor};
use sea_orm::sea_query::{Expr, ExprTrait, InsertStatement, OnConflict, Query};
use sea_orm::{ConnectionTrait, DbErr, EntityTrait};

use crate::postgres::MAX_NODES;

const TABLES: [&str; 6] = ["session", "message", "subagent_execution", "file_change", "recorded_change", "rewind"];

#[derive(Debug, Default)]
pub struct Ids {
    /// The last id given out for each of `TABLES`, in a cluster without the digits of the node's number.
    last: [AtomicI64; TABLES.len()],
    /// In a cluster every id ends in the node's number, so nodes need not ask each other.
    node_number: Option<i64>,
}

impl Ids {
    pub async fn load(db: &impl ConnectionTrait) -> Result<Self, DbErr> {
        let ids = Self::default();
        for (table, last) in TABLES.into_iter().zip(&ids.last) {
            last.store(highest(db, table).await?, Ordering::Relaxed);
        }
        Ok(ids)
    }

    pub(crate) fn for_node(mut self, node_number: Option<i32>) -> Self {
        if node_number.is_some() {
            for last in &mut self.last {
                *last.get_mut() /= i64::from(MAX_NODES);
            }
        }
        Self { node_number: node_number.map(i64::from), ..self }
    }

    /// An inbox, a parent's tasks, its changes and its rewinds are ordered by id.
    pub(crate) async fn catch_up(&self, db: &impl ConnectionTrait) -> Result<(), DbErr> {
        for table in [1, 2, 4, 5] {
            self.last[table].fetch_max(highest(db, TABLES[table]).await? / i64::from(MAX_NODES), Ordering::Relaxed);
        }
        Ok(())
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

    pub fn recorded_change(&self) -> RecordedChangeId {
        RecordedChangeId(self.next(4))
    }

    pub fn rewind(&self) -> RewindId {
        RewindId(self.next(5))
    }

    fn next(&self, table: usize) -> i64 {
        let next = self.last[table].fetch_add(1, Ordering::Relaxed) + 1;
        self.node_number.map_or(next, |node_number| next * i64::from(MAX_NODES) + node_number)
    }
}

/// Notes the highest ids before rows are deleted, so that a restart does not give them out again.
pub(crate) fn keep_floors() -> impl Iterator<Item = InsertStatement> {
    let highest = |table| Query::select().expr(Expr::col("id").max().if_null(0)).from(table).take();
    TABLES.into_iter().map(move |table| raising(table, highest(table).into()))
}

pub(crate) async fn raise_floor(db: &impl ConnectionTrait, table: &str, highest: i64) -> Result<(), DbErr> {
    db.execute(&raising(table, highest.into())).await.map(drop)
}

fn raising(table: &str, highest: Expr) -> InsertStatement {
    use id_floor::Column::{Highest, TableName};
    let is_lower = Expr::col((id_floor::Entity, Highest)).lt(Expr::col(("excluded", Highest)));
    Query::insert()
        .into_table(id_floor::Entity)
        .columns([TableName, Highest])
        .values_panic([table.into(), highest])
        .on_conflict(OnConflict::column(TableName).update_column(Highest).action_and_where(is_lower).to_owned())
        .take()
}

pub(crate) async fn highest(db: &impl ConnectionTrait, table: &'static str) -> Result<i64, DbErr> {
    let stored = db.query_one(Query::select().expr(Expr::col("id").max()).from(table)).await?;
    let stored = stored.map(|row| row.try_get_by_index::<Option<i64>>(0)).transpose()?.flatten();
    let floor = id_floor::Entity::find_by_id(table).one(db).await?.map(|floor| floor.highest);
    Ok(Ord::max(stored, floor).unwrap_or(0))
}
