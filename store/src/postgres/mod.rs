//! Connects to PostgreSQL and migrates it. No message quotes the URL, which can hold a password.

mod node;

use std::time::Duration;

use migration::{Migrator, MigratorTrait};
use protocol::Error;
use sea_orm::sqlx::postgres::{PgConnectOptions, PgConnection, PgPool, PgPoolOptions};
use sea_orm::sqlx::{self, ConnectOptions, Executor};
use sea_orm::{ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbErr, Statement, TransactionTrait, Value};
use tracing::subscriber::{NoSubscriber, with_default};

pub(crate) use self::node::MAX_NODES;
pub use self::node::NodeRegistration;

const READERS: u32 = 12;
/// How long a statement waits for a connection. A shorter outage is only a delay.
const CONNECT_WITHIN: Duration = Duration::from_secs(2);
const FIRST_CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// Frees the locks of a machine that has vanished after 45 s, and makes sure that a commit is on disk.
const SESSION_SETTINGS: &str = "
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

const FACTS: &str = "SELECT current_setting('server_version'), current_setting('server_encoding'), \
                     coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)";

/// The first key of every advisory lock: "midc".
pub(crate) const LOCKS: i32 = 0x6d69_6463;
pub(crate) const TURN_LOCK: i32 = -3;

/// Returns the reader and the writer. Every new connection of the writer takes up `registration` again.
pub(crate) async fn open(
    url: &str,
    registration: NodeRegistration,
) -> Result<(DatabaseConnection, DatabaseConnection), Error> {
    // A pool reports only that it timed out, and a single connection says why.
    try_postgres(url).await?;
    let options = options(url)?;
    let (reader, writer) =
        (pool(options.clone(), READERS, NodeRegistration::default()).into(), pool(options, 1, registration).into());
    migrate(&reader).await.map_err(unusable)?;
    Ok((reader, writer))
}

/// Returns the server's version if the database will do, and changes nothing in it.
pub async fn try_postgres(url: &str) -> Result<String, Error> {
    let options = options(url)?;
    let asked = async {
        let mut connection = options.connect().await?;
        let facts: (String, String, bool) = sqlx::query_as(FACTS).fetch_one(&mut connection).await?;
        _ = sqlx::Connection::close(connection).await;
        Ok::<_, sqlx::Error>(facts)
    };
    let facts = tokio::time::timeout(FIRST_CONNECT_WITHIN, asked).await.map_err(|_| unusable("it does not answer"))?;
    // The driver would add a line number in PostgreSQL's own source.
    let cause = |error: sqlx::Error| error.as_database_error().map_or(error.to_string(), |said| said.message().into());
    let (version, encoding, may_create) = facts.map_err(|error| unusable(cause(error)))?;
    // SQL_ASCII keeps bytes as they are.
    if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
        return Err(unusable(format!("its encoding is {encoding}, which cannot hold all text. Make one with UTF8.")));
    }
    may_create.then_some(version).ok_or_else(|| unusable("this user may not create tables in it. Make it the owner."))
}

fn options(url: &str) -> Result<PgConnectOptions, Error> {
    // The driver would log a parameter that it does not know, such as a misspelt password, with its value.
    let options = with_default(NoSubscriber::new(), || url.parse::<PgConnectOptions>());
    Ok(options.map_err(unusable)?.disable_statement_logging())
}

pub(crate) fn pool(options: PgConnectOptions, connections: u32, registration: NodeRegistration) -> PgPool {
    let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(CONNECT_WITHIN);
    #[cfg(feature = "test-support")]
    let pool =
        if crate::test_support::has_virtual_time() { pool.acquire_timeout(Duration::from_secs(86_400)) } else { pool };
    let pool = pool.idle_timeout(None).max_lifetime(None).after_connect(move |connection, _| {
        let registration = registration.clone();
        Box::pin(async move { prepare(connection, &registration).await })
    });
    pool.connect_lazy_with(options)
}

async fn prepare(connection: &mut PgConnection, registration: &NodeRegistration) -> Result<(), sqlx::Error> {
    connection.execute(SESSION_SETTINGS).await?;
    registration.retake(connection).await
}

/// Processes that start together take turns, so that only one of them migrates.
async fn migrate(db: &DatabaseConnection) -> Result<(), DbErr> {
    let transaction = db.begin().await?;
    take_turn(&transaction).await?;
    Migrator::up(&transaction, None).await?;
    transaction.commit().await
}

/// Waits for every other transaction that has called this.
pub(crate) async fn take_turn(transaction: &DatabaseTransaction) -> Result<(), DbErr> {
    transaction.execute_raw(sql("SELECT pg_advisory_xact_lock($1, $2)", [LOCKS.into(), TURN_LOCK.into()])).await?;
    Ok(())
}

pub(crate) fn sql<const N: usize>(text: &str, values: [Value; N]) -> Statement {
    Statement::from_sql_and_values(sea_orm::DbBackend::Postgres, text, values)
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("The PostgreSQL database (database_url) cannot be opened: {error}"))
}
