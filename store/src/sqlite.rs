//! The writer's own connection to SQLite.
//!
//! The driver that sea-orm uses hands each statement to another thread and back, which cost a commit as much as its
//! fsync. This one runs a whole transaction on the caller's thread, a row at a time, with statements prepared once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chrono::SecondsFormat;
use rusqlite::types::Value as Stored;
use rusqlite::{Connection, TransactionBehavior, params_from_iter};
use sea_orm::sea_query::SqliteQueryBuilder;
use sea_orm::{DbBackend, DbErr, StatementBuilder, Value};
use tokio::sync::Mutex;

use crate::tables::Table;
use crate::write::{self, Failed, StatementSink, Write};

/// How long a write waits for another process, such as `midcourse user add`.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Sqlite {
    connection: Connection,
    /// The statement that writes one row, by table.
    upserts: HashMap<&'static str, String>,
    turn: Arc<Mutex<()>>,
}

impl Sqlite {
    /// Opens a file that has been migrated, and so is in WAL mode already.
    pub fn open(file: &Path, turn: Arc<Mutex<()>>) -> Result<Self, DbErr> {
        let connection = Connection::open(file).map_err(db_error)?;
        connection.busy_timeout(BUSY_TIMEOUT).map_err(db_error)?;
        connection.pragma_update(None, "synchronous", "FULL").map_err(db_error)?;
        // On macOS a plain fsync leaves the data in the drive's cache.
        connection.pragma_update(None, "fullfsync", "ON").map_err(db_error)?;
        Ok(Self { connection, upserts: HashMap::new(), turn })
    }

    /// Blocks its thread until the writes are on disk.
    pub async fn transact(&mut self, writes: impl Iterator<Item = &Write>) -> Result<(), Failed> {
        let _turn = self.turn.lock().await;
        let begun = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let transaction = begun.map_err(|error| Failed::RolledBack(db_error(error)))?;
        let mut sink = Immediate { connection: &transaction, upserts: &mut self.upserts };
        write::to_statements(writes, &mut sink).map_err(Failed::RolledBack)?;
        transaction.commit().map_err(|error| Failed::Uncertain(db_error(error)))
    }
}

/// Runs each statement as it comes.
struct Immediate<'a> {
    connection: &'a Connection,
    upserts: &'a mut HashMap<&'static str, String>,
}

impl StatementSink for Immediate<'_> {
    fn put<T: Table>(&mut self, rows: &[&T::Model]) -> Result<(), DbErr> {
        rows.iter().try_for_each(|row| {
            let make = || T::upsert(&[row]).build(SqliteQueryBuilder).0;
            execute(self.connection, self.upserts.entry(T::default().table_name()).or_insert_with(make), T::values(row))
        })
    }

    fn run(&mut self, statement: &impl StatementBuilder) -> Result<(), DbErr> {
        let statement = DbBackend::Sqlite.build(statement);
        execute(self.connection, &statement.sql, statement.values.into_iter().flatten())
    }
}

fn execute(connection: &Connection, sql: &str, values: impl Iterator<Item = Value>) -> Result<(), DbErr> {
    let values: Vec<Stored> = values.map(stored).collect::<Result<_, _>>()?;
    let mut statement = connection.prepare_cached(sql).map_err(db_error)?;
    statement.execute(params_from_iter(values)).map(drop).map_err(db_error)
}

/// In the form that sea-orm's driver writes, since times are compared as text.
fn stored(value: Value) -> Result<Stored, DbErr> {
    Ok(match value {
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::BigInt(value) => value.into(),
        Value::Float(value) => value.map(f64::from).into(),
        Value::Double(value) => value.into(),
        Value::String(text) => text.into(),
        Value::Bytes(bytes) => bytes.into(),
        Value::Json(json) => json.map(|json| json.to_string()).into(),
        Value::ChronoDateTimeUtc(time) => time.map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, false)).into(),
        other => return Err(DbErr::Type(format!("no column holds a value like {other:?}"))),
    })
}

fn db_error(error: rusqlite::Error) -> DbErr {
    DbErr::Exec(sea_orm::RuntimeErr::Internal(error.to_string()))
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use sea_orm::{ConnectionTrait, Statement};

    use super::*;
    use crate::Database;

    #[tokio::test]
    async fn both_drivers_store_a_value_alike() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(folder.path(), None).await.unwrap();
        let own = database.connect_to_file().unwrap().unwrap().connection;
        let times = [0, 1_000, 1_234_567].map(|micros| DateTime::from_timestamp_micros(micros).into());
        let others = [true.into(), 7_i64.into(), "é".into(), serde_json::json!({"b": [1], "a": null}).into()];
        for value in times.into_iter().chain(others).chain([
            Value::Json(None),
            0.1_f64.into(),
            0.5_f32.into(),
            vec![0_u8, 255].into(),
        ]) {
            let quoted = Statement::from_sql_and_values(DbBackend::Sqlite, "SELECT quote(?)", [value.clone()]);
            let theirs: String = database.reader.query_one_raw(quoted).await.unwrap().unwrap().try_get_by(0).unwrap();
            assert_eq!(own.query_one("SELECT quote(?)", [stored(value).unwrap()], |row| row.get(0)), Ok(theirs));
        }
    }
}
