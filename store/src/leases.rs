//! Which node owns which tree. Every time here is the database's.
//!
//! A lease is deleted with its term. A commit holds a share of its term's row, so a term cannot end in the middle of one.

use std::collections::BTreeSet;
use std::time::Duration;

use entity::SessionId;
use protocol::Error;
use sea_orm::sqlx::{query, query_scalar};
use uuid::Uuid;

use crate::pool::Pool;
use crate::{Database, NodeRegistration, postgres};

pub struct Leases {
    pool: Pool,
    /// A connection of its own, so that a renewal waits behind nothing.
    renewals: Pool,
    registration: NodeRegistration,
    length: Duration,
}

impl Leases {
    pub async fn join(database: &Database, length: Duration) -> Result<Self, Error> {
        let needs_postgres =
            || Error::Invalid("A cluster (nats_url) needs a PostgreSQL database (database_url).".into());
        let registration = database.registration.clone().ok_or_else(needs_postgres)?;
        registration.take(&database.writer.postgres(), Some(length)).await?;
        let pool = database.reader.0.clone();
        let renewals = postgres::pool((*pool.postgres().connect_options()).clone(), 1, NodeRegistration::default());
        Ok(Self { pool, renewals: Pool::new(renewals.into()), registration, length })
    }

    /// Returns the new epoch, which every commit checks from now on.
    pub async fn begin_term(&self, address: Uuid) -> Result<i64, Error> {
        // The last term may have ended because this connection fell silent.
        self.renewals.reconnect();
        let begin = "INSERT INTO term (address, expires_at) \
                     SELECT $1, clock_timestamp() + make_interval(secs => $2) FROM node WHERE process = $3 RETURNING epoch";
        let begin = query_scalar(begin).bind(address.to_string()).bind(self.length.as_secs_f64());
        let begin = begin.bind(self.registration.process());
        let epoch = self.renewals.within_deadline(begin.fetch_optional(&self.renewals.postgres())).await??;
        self.registration.enter_term(epoch)
    }

    /// False once the term has run out.
    pub async fn renew(&self, epoch: i64) -> Result<bool, Error> {
        let renew = "WITH seen AS (UPDATE node SET seen_at = now() WHERE process = $3) \
                     UPDATE term SET expires_at = clock_timestamp() + make_interval(secs => $2) \
                     WHERE epoch = $1 AND expires_at > clock_timestamp()";
        let renew = query(renew).bind(epoch).bind(self.length.as_secs_f64()).bind(self.registration.process());
        Ok(self.renewals.within_deadline(renew.execute(&self.renewals.postgres())).await??.rows_affected() == 1)
    }

    pub async fn end_term(&self, epoch: i64) -> Result<(), Error> {
        let end = query("DELETE FROM term WHERE epoch = $1").bind(epoch);
        self.renewals.within_deadline(end.execute(&self.renewals.postgres())).await??;
        Ok(())
    }

    /// Ends the terms that have run out, and returns the addresses of the rest.
    pub async fn nodes(&self) -> Result<Vec<Uuid>, Error> {
        let end = "DELETE FROM term WHERE epoch IN \
                   (SELECT epoch FROM term WHERE expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED)";
        self.pool.within_deadline(query(end).execute(&self.pool.postgres())).await??;
        let addresses = query_scalar("SELECT address FROM term");
        let addresses: Vec<String> = self.pool.within_deadline(addresses.fetch_all(&self.pool.postgres())).await??;
        Ok(addresses.iter().filter_map(|address| address.parse().ok()).collect())
    }

    pub async fn owner(&self, root: SessionId) -> Result<Option<Uuid>, Error> {
        let owner = query_scalar("SELECT address FROM lease JOIN term USING (epoch) WHERE session_id = $1");
        let owner: Option<String> =
            self.pool.within_deadline(owner.bind(root.0).fetch_optional(&self.pool.postgres())).await??;
        Ok(owner.and_then(|address| address.parse().ok()))
    }

    /// Changes nothing if the tree has an owner.
    pub async fn take(&self, root: SessionId, epoch: i64) -> Result<(), Error> {
        let take = query("INSERT INTO lease VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.pool.within_deadline(take.bind(root.0).bind(epoch).execute(&self.pool.postgres())).await??;
        Ok(())
    }

    pub async fn not_owned_elsewhere(
        &self,
        epoch: i64,
        roots: &BTreeSet<SessionId>,
    ) -> Result<BTreeSet<SessionId>, Error> {
        let free = "SELECT root FROM unnest($1) root WHERE NOT EXISTS (SELECT FROM lease WHERE session_id = root AND epoch <> $2)";
        let free = query_scalar(free).bind(roots.iter().map(|root| root.0).collect::<Vec<_>>()).bind(epoch);
        let free = self.pool.within_deadline(free.fetch_all(&self.pool.postgres())).await??;
        Ok(free.into_iter().map(SessionId).collect())
    }
}
