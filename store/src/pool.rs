//! A pool of connections that is replaced when PostgreSQL falls silent.
//!
//! The driver has no TCP keepalives, and it tests a returned connection without a deadline. So one whose server has
//! vanished would keep its place in the pool for ever.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use sea_orm::prelude::async_trait::async_trait;
use sea_orm::sqlx::PgPool;
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, DbErr, ExecResult, QueryResult, Statement};

/// Less than the time after which PostgreSQL frees the lock of a silent connection.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Pool {
    current: Arc<RwLock<DatabaseConnection>>,
    backend: DbBackend,
    has_deadline: bool,
}

impl Pool {
    pub(crate) fn new(connections: DatabaseConnection) -> Self {
        let backend = connections.get_database_backend();
        let has_deadline = backend == DbBackend::Postgres;
        #[cfg(feature = "test-support")]
        let has_deadline = has_deadline && !crate::test_support::has_virtual_time();
        Self { current: Arc::new(RwLock::new(connections)), backend, has_deadline }
    }

    pub(crate) fn current(&self) -> DatabaseConnection {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn postgres(&self) -> PgPool {
        self.current().get_postgres_connection_pool().clone()
    }

    /// Later statements get new connections. A pool that has been closed stays so.
    pub(crate) fn reconnect(&self) {
        if self.backend != DbBackend::Postgres {
            return;
        }
        let old = self.postgres();
        if !old.is_closed() {
            let new = old.options().clone().connect_lazy_with((*old.connect_options()).clone());
            *self.current.write().unwrap_or_else(PoisonError::into_inner) = new.into();
        }
    }

    /// Gives up work on these connections that outlasts the deadline, and the connections with it.
    pub(crate) async fn within_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T, DbErr> {
        if !self.has_deadline {
            return Ok(work.await);
        }
        tokio::time::timeout(ANSWER_WITHIN, work).await.map_err(|_| {
            self.reconnect();
            DbErr::ConnectionAcquire(sea_orm::ConnAcquireErr::Timeout)
        })
    }
}

#[async_trait]
impl ConnectionTrait for Pool {
    fn get_database_backend(&self) -> DbBackend {
        self.backend
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.within_deadline(self.current().execute_raw(statement)).await?
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.within_deadline(self.current().execute_unprepared(sql)).await?
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        self.within_deadline(self.current().query_one_raw(statement)).await?
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.within_deadline(self.current().query_all_raw(statement)).await?
    }
}
