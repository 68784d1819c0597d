//! Keeps text and JSON unchanged in PostgreSQL, whose `text` refuses NUL and whose `jsonb` also reorders keys.
//!
//! Parameters are escaped by the connection. Rows are restored by [`Fetch`], so models are read through that.

use sea_orm::prelude::async_trait::async_trait;
use sea_orm::sea_query::ColumnType;
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, EntityTrait, ExecResult, Iterable, ModelTrait,
    QueryResult, Select, Statement, Value,
};

/// The control character SUB. Names and labels, which hold no control characters, need no restoring.
const ESCAPE: &str = "\x1a";
const ESCAPED_NUL: &str = "\x1a0";
const ESCAPED_ESCAPE: &str = "\x1a1";

/// A connection or a transaction that takes any text. On SQLite it changes nothing.
#[derive(Clone)]
pub struct Verbatim<C>(pub C);

impl Verbatim<DatabaseTransaction> {
    pub async fn commit(self) -> Result<(), DbErr> {
        self.0.commit().await
    }
}

#[async_trait]
impl<C: ConnectionTrait> ConnectionTrait for Verbatim<C> {
    fn get_database_backend(&self) -> DbBackend {
        self.0.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.0.execute_raw(escaped(statement)).await
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.0.execute_unprepared(sql).await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        self.0.query_one_raw(escaped(statement)).await
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.0.query_all_raw(escaped(statement)).await
    }
}

/// `Select::all` and `Select::one`, with the text as it was written.
pub trait Fetch<M> {
    async fn rows(self, db: &impl ConnectionTrait) -> Result<Vec<M>, DbErr>;
    async fn row(self, db: &impl ConnectionTrait) -> Result<Option<M>, DbErr>;
}

impl<E: EntityTrait> Fetch<E::Model> for Select<E> {
    async fn rows(self, db: &impl ConnectionTrait) -> Result<Vec<E::Model>, DbErr> {
        Ok(self.all(db).await?.into_iter().map(|row| restored::<E>(row, db)).collect())
    }

    async fn row(self, db: &impl ConnectionTrait) -> Result<Option<E::Model>, DbErr> {
        Ok(self.one(db).await?.map(|row| restored::<E>(row, db)))
    }
}

fn escaped(mut statement: Statement) -> Statement {
    let (DbBackend::Postgres, Some(values)) = (statement.db_backend, &mut statement.values) else { return statement };
    // The driver would send JSON as `jsonb`. Text that is cast to `json` is stored as it is.
    let mut pieces = statement.sql.split('$');
    let mut sql = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        let value = number.parse::<usize>().ok().and_then(|number| values.0.get(number.checked_sub(1)?));
        sql.extend(["$", number, if matches!(value, Some(Value::Json(_))) { "::json" } else { "" }, rest]);
    }
    for value in &mut values.0 {
        match value {
            Value::Json(json) => *value = Value::String(json.as_ref().map(ToString::to_string)),
            Value::String(Some(text)) if text.contains('\0') || text.contains(ESCAPE) => {
                *text = text.replace(ESCAPE, ESCAPED_ESCAPE).replace('\0', ESCAPED_NUL);
            }
            _ => {}
        }
    }
    Statement { sql, ..statement }
}

pub(crate) fn restored<E: EntityTrait>(mut row: E::Model, db: &impl ConnectionTrait) -> E::Model {
    if db.get_database_backend() != DbBackend::Postgres {
        return row;
    }
    let is_text =
        |column: &E::Column| matches!(column.def().get_column_type(), ColumnType::String(_) | ColumnType::Text);
    for column in E::Column::iter().filter(is_text) {
        if let Value::String(Some(text)) = row.get(column)
            && text.contains(ESCAPE)
        {
            row.set(column, text.replace(ESCAPED_NUL, "\0").replace(ESCAPED_ESCAPE, ESCAPE).into());
        }
    }
    row
}
