//! The connection to Mao's database: one read-only snapshot, whose rows are streamed.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono_tz::Tz;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError};
use sqlx::{AssertSqlSafe, ConnectOptions};
use url::Url;

use super::row::Row;
use super::schema::{PerTable, Table};

/// Far above any real id, and low enough that the new ids stay exact in JavaScript.
pub const MAX_ID: i64 = 1 << 40;
/// The most that Mao's own text columns hold. Its JSON columns can hold more.
const MAX_VALUE_BYTES: usize = 16 << 20;
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const FORM: &str = "mysql://USER:PASSWORD@HOST:PORT/DATABASE";
const NO_SUCH_TABLE: u16 = 1146;

pub struct Source {
    pub database: String,
    pub zone: Tz,
    connection: MySqlConnection,
    columns: PerTable<HashSet<String>>,
}

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub rows: u64,
    pub highest_id: i64,
}

impl Source {
    /// No error repeats the URL, which can hold a password.
    pub async fn connect(url: &str, zone: Tz) -> Result<Self> {
        let options = options(url)?;
        let database = options.get_database().with_context(|| format!("--from names no database. Use {FORM}"))?;
        let server = match options.get_socket() {
            Some(path) => path.display().to_string(),
            None => format!("{}:{}", options.get_host(), options.get_port()),
        };
        let connection = match tokio::time::timeout(CONNECT_WITHIN, options.connect()).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(sqlx::Error::Database(refusal))) => bail!("The server at {server} refused: {}", refusal.message()),
            Ok(Err(sqlx::Error::Io(cause))) => bail!("Cannot connect to a MySQL server at {server}: {cause}"),
            Ok(Err(cause)) => bail!("Cannot connect to a MySQL server at {server}: {cause}"),
            Err(_) => bail!("Cannot connect to a MySQL server at {server}: no answer within {CONNECT_WITHIN:?}"),
        };

        let mut source = Self { database: database.into(), zone, connection, columns: PerTable::default() };
        source.all("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ".into()).await?;
        source.all("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT".into()).await?;
        for table in Table::ALL {
            source.columns[table] = source.columns_of(table).await?;
        }
        Ok(source)
    }

    pub async fn totals(&mut self) -> Result<PerTable<Total>> {
        let mut totals = PerTable::<Total>::default();
        for table in Table::ALL {
            let sums = format!("COUNT(*) AS total, MAX(IF(id <= {MAX_ID}, id, 0)) AS id");
            for row in self.all(format!("SELECT {sums} FROM `{}`", table.name())).await? {
                totals[table] = Total { rows: row.integer("total").unwrap_or(0).unsigned_abs(), highest_id: row.id() };
            }
        }
        Ok(totals)
    }

    /// A column of the table that is called `t` in a query.
    pub fn column(&self, table: Table, name: &str) -> String {
        if self.columns[table].contains(name) { format!("t.`{name}`") } else { "NULL".into() }
    }

    /// The rows that pass `filter`, with `id` and these columns. A `long` one is left out if it is too large.
    pub fn select(&mut self, table: Table, short: &[&str], long: &[&str], filter: &str) -> BoxStream<'_, Result<Row>> {
        let too_large = |name: &&str| format!("LENGTH({}) > {MAX_VALUE_BYTES}", self.column(table, name));
        let bounded = |name: &&str| format!("IF({}, NULL, {}) AS `{name}`", too_large(name), self.column(table, name));
        let mut columns = vec!["t.id".to_owned()];
        columns.extend(short.iter().map(|name| format!("{} AS `{name}`", self.column(table, name))));
        columns.extend(long.iter().map(bounded));
        if !long.is_empty() {
            columns.push(format!("{} AS too_large", long.iter().map(too_large).collect::<Vec<_>>().join(" OR ")));
        }
        self.stream(format!("SELECT {} FROM `{}` t WHERE {filter}", columns.join(", "), table.name()))
    }

    async fn columns_of(&mut self, table: Table) -> Result<HashSet<String>> {
        let (database, name) = (self.database.clone(), table.name());
        let rows = self.all(format!("SHOW COLUMNS FROM `{name}`")).await.map_err(|error| {
            match error.downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number) {
                Some(NO_SUCH_TABLE) => anyhow!("The database {database} has no table `{name}`. Is it Mao's?"),
                _ => error.context(format!("Cannot read the table `{name}` of {database}")),
            }
        })?;
        let columns: HashSet<_> = rows.iter().filter_map(|row| Some(row.text("Field")?.to_lowercase())).collect();
        match table.required().iter().find(|column| !columns.contains(**column)) {
            Some(column) => bail!("The table `{name}` of {database} has no column `{column}`. Is it Mao's?"),
            None => Ok(columns),
        }
    }

    async fn all(&mut self, sql: String) -> Result<Vec<Row>> {
        self.stream(sql).try_collect().await
    }

    /// Statements are made of this module's own names and of integers, never of text from outside.
    fn stream(&mut self, sql: String) -> BoxStream<'_, Result<Row>> {
        let zone = self.zone;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut self.connection);
        let failure = |error| match error {
            sqlx::Error::Database(refusal) => anyhow::Error::new(*refusal.downcast::<MySqlDatabaseError>()),
            other => anyhow!("The connection to Mao's database failed: {other}"),
        };
        rows.map_ok(move |values| Row::new(values, zone)).map_err(failure).boxed()
    }
}

/// A filter for the rows with a usable id whose `column` is one of `ids`.
pub fn among(column: &str, ids: &[i64]) -> String {
    let ids: Vec<_> = ids.iter().map(i64::to_string).collect();
    format!("{column} IN ({}) AND t.id BETWEEN 1 AND {MAX_ID}", ids.join(","))
}

/// Filters that fetch these rows in the order of their ids, by the primary key alone.
pub fn by_id(ids: &[i64]) -> impl Iterator<Item = String> {
    ids.chunks(1_000).map(|ids| format!("{} ORDER BY t.id", among("t.id", ids)))
}

fn options(url: &str) -> Result<MySqlConnectOptions> {
    let malformed = format!("--from must be {FORM}, with / ? # and @ in the password written as %2F %3F %23 and %40");
    let url = Url::parse(url.trim()).ok().context(malformed.clone())?;
    // Otherwise a part of the password has been taken for the host or the database, which errors do name.
    let is_whole = !url[url::Position::BeforePath..].contains('@');
    ensure!(matches!(url.scheme(), "mysql" | "mariadb") && url.has_host() && is_whole, malformed);

    // The server's own zone, so that a TIMESTAMP column reads as Mao wrote it.
    let options = MySqlConnectOptions::from_url(&url).context("--from has a wrong option")?.timezone(None);
    Ok(match std::env::var("MYSQL_PWD") {
        Ok(password) if url.password().is_none() => options.password(&password),
        _ => options,
    })
}
