//! Copies a SQLite store into an empty PostgreSQL database. It follows the schema, so a new table needs nothing here.

use std::path::Path;

use futures::TryStreamExt;
use protocol::Error;
use sea_orm::prelude::{DateTimeUtc, Json};
use sea_orm::sea_query::{Asterisk, Expr, Query, SqliteQueryBuilder};
use sea_orm::sqlx::{self, AssertSqlSafe};
use sea_orm::{ConnectionTrait, DbBackend, DbErr, QueryResult, RuntimeErr, Statement, TryGetableMany, Value};

use crate::Database;
use crate::database::SQLITE_FILE;
use crate::postgres::sql;
use crate::write::ROWS_PER_STATEMENT;

const BYTES_PER_STATEMENT: usize = 4 << 20;
const TABLES: &str = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' \
                      AND name <> 'seaql_migrations' ORDER BY rowid";
const COLUMNS: &str = "SELECT column_name::text, data_type::text FROM information_schema.columns \
                       WHERE table_schema = current_schema() AND table_name = $1";

/// Copies everything or nothing, and returns the number of rows by table. No server may be using either store.
pub async fn copy_to_postgres(data_dir: &Path, database_url: &str) -> Result<Vec<(String, u64)>, Error> {
    if !data_dir.join(SQLITE_FILE).exists() {
        return Err(Error::NotFound(format!("There is no SQLite store in {}.", data_dir.display())));
    }
    let _claim = crate::database::claim(data_dir)?;
    let source = Database::open(data_dir, None).await?;
    let target = Database::open(data_dir, Some(database_url)).await?;
    target.claim().await?;

    let transaction = target.begin_alone().await?;
    let mut copied = Vec::new();
    for table in all::<String>(&source.reader, sqlite(TABLES)).await? {
        if transaction.query_one(Query::select().expr(1).from(table.clone()).limit(1)).await?.is_some() {
            return Err(Error::Conflict(format!(
                "The PostgreSQL database is not empty: its table `{table}` has rows. Copy into a new database."
            )));
        }
        let rows = copy_table(&source, &transaction, &table).await?;
        copied.push((table, rows));
    }
    for (table, last) in all::<(String, i64)>(&source.reader, sqlite("SELECT name, seq FROM sqlite_sequence")).await? {
        let advance = "SELECT setval(pg_get_serial_sequence(quote_ident($1), 'id'), $2)";
        transaction.execute_raw(sql(advance, [table.into(), last.max(1).into()])).await?;
    }
    transaction.commit().await?;
    Ok(copied)
}

async fn copy_table(source: &Database, target: &impl ConnectionTrait, table: &str) -> Result<u64, DbErr> {
    let columns = all::<(String, String)>(target, sql(COLUMNS, [table.into()])).await?;
    let mut empty = Query::insert();
    empty.into_table(table.to_owned()).columns(columns.iter().map(|(name, _)| name.clone()));

    let every_row = Query::select().column(Asterisk).from(table.to_owned()).to_string(SqliteQueryBuilder);
    let reader = source.reader.0.current();
    let mut stream = sqlx::query(AssertSqlSafe(every_row)).fetch(reader.get_sqlite_connection_pool());
    let (mut insert, mut rows, mut bytes, mut total) = (empty.clone(), 0, 0, 0);
    while let Some(row) = stream.try_next().await.map_err(|error| DbErr::Query(RuntimeErr::SqlxError(error.into())))? {
        let row = QueryResult::from(row);
        let values = columns.iter().map(|(name, kind)| value(&row, name, kind)).collect::<Result<Vec<_>, _>>()?;
        (rows, bytes, total) = (rows + 1, bytes + values.iter().map(weight).sum::<usize>(), total + 1);
        insert.values_panic(values.into_iter().map(Expr::value));
        if rows == ROWS_PER_STATEMENT || bytes >= BYTES_PER_STATEMENT {
            target.execute(&insert).await?;
            (insert, rows, bytes) = (empty.clone(), 0, 0);
        }
    }
    if rows > 0 {
        target.execute(&insert).await?;
    }
    Ok(total)
}

/// SQLite keeps times, JSON and booleans as text and numbers, so the target's column says what a value is.
fn value(row: &QueryResult, column: &str, kind: &str) -> Result<Value, DbErr> {
    Ok(match kind {
        "bigint" | "integer" => row.try_get_by::<Option<i64>, _>(column)?.into(),
        "double precision" => row.try_get_by::<Option<f64>, _>(column)?.into(),
        "bytea" => row.try_get_by::<Option<Vec<u8>>, _>(column)?.into(),
        "boolean" => row.try_get_by::<Option<bool>, _>(column)?.into(),
        "json" => row.try_get_by::<Option<Json>, _>(column)?.into(),
        "timestamp with time zone" => row.try_get_by::<Option<DateTimeUtc>, _>(column)?.into(),
        _ => row.try_get_by::<Option<String>, _>(column)?.into(),
    })
}

fn weight(value: &Value) -> usize {
    match value {
        Value::String(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        Value::Json(Some(json)) => json.to_string().len(),
        _ => size_of::<Value>(),
    }
}

async fn all<T: TryGetableMany>(db: &impl ConnectionTrait, query: Statement) -> Result<Vec<T>, DbErr> {
    db.query_all_raw(query).await?.iter().map(QueryResult::try_get_many_by_index).collect()
}

fn sqlite(query: &str) -> Statement {
    Statement::from_string(DbBackend::Sqlite, query)
}
