//! Takes in history that was made elsewhere, while no runtime is using the store.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use chrono::{DateTime, Utc};
use entity::{
    DeliveryStatus, MessageId, SessionId, UserId, agent, execution, file_change, import_note, message, session, user,
};
use protocol::Error;
use protocol::wire::User;
use sea_orm::ActiveValue::{NotSet, Set};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ActiveModelTrait, ColumnTrait, DbErr, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter};
use serde_json::Value;
use tempfile::TempDir;

use crate::database::SQLITE_FILE;
use crate::write::{self, ROWS_PER_STATEMENT, in_tree};
use crate::{Accounts, Database, Fetch, Transaction, Write, ids};

/// Rows wait in memory until they are this many bytes, or fill a statement.
const QUEUED_BYTES: usize = 2 << 20;

/// The importer's way into the store. All that is added between two commits is stored together or not at all, and
/// reads see only what is committed.
pub struct ImportWriter {
    db: Database,
    /// Absent in a dry run, which writes nothing.
    claim: Option<File>,
    transaction: Option<Transaction>,
    queued: Vec<Write>,
    queued_bytes: usize,
    notes: Vec<import_note::Model>,
    last_message: i64,

    /// Holds an empty store for a dry run that finds none.
    _stand_in: Option<TempDir>,
}

impl ImportWriter {
    /// Ids are given out in memory, so only a dry run can share the store with a runtime.
    pub async fn open(data_dir: &Path, database_url: Option<&str>, dry_run: bool) -> Result<Self, Error> {
        let claim = (!dry_run).then(|| crate::database::claim(data_dir)).transpose()?;
        let would_make_store = dry_run && database_url.is_none() && !data_dir.join(SQLITE_FILE).exists();
        let stand_in = would_make_store.then(TempDir::new).transpose();
        let stand_in =
            stand_in.map_err(|error| Error::Unavailable(format!("No temporary folder can be made: {error}")))?;
        let db = Database::open(stand_in.as_ref().map_or(data_dir, TempDir::path), database_url).await?;
        if !dry_run {
            db.claim().await?;
        }
        Ok(Self {
            last_message: ids::highest(&db.reader, "message").await?,
            db,
            claim,
            transaction: None,
            queued: Vec::new(),
            queued_bytes: 0,
            notes: Vec::new(),

            _stand_in: stand_in,
        })
    }

    /// Every user. The first is the admin, who is made if missing, so that nobody imported takes that place.
    pub async fn users(&self) -> Result<Vec<User>, Error> {
        let accounts = Accounts::new(self.db.clone());
        if self.claim.is_some() {
            accounts.ensure_admin().await?;
        }
        let users = accounts.users().await?;
        Ok(if users.is_empty() { vec![User { id: UserId(1), name: "admin".into(), is_admin: true }] } else { users })
    }

    /// A user who is no admin and has no token.
    pub async fn add_user(&mut self, name: String, created_at: DateTime<Utc>) -> Result<User, Error> {
        let row = user::ActiveModel {
            id: NotSet,
            name: Set(name.clone()),
            is_admin: Set(false),
            created_at: Set(created_at),
        };
        let id = match self.transaction().await? {
            Some(transaction) => row.insert(transaction).await?.id,
            None => UserId(0),
        };
        Ok(User { id, name, is_admin: false })
    }

    /// Sets `count` ids of a table aside for good, and returns the first. Once per table, before any row is added.
    pub async fn reserve(&mut self, table: &'static str, count: i64) -> Result<i64, Error> {
        let highest = ids::highest(&self.db.reader, table).await?;
        if let Some(transaction) = self.transaction().await? {
            ids::raise_floor(transaction, table, highest + count).await?;
        }
        if table == "message" {
            self.last_message = highest + count;
        }
        Ok(highest + 1)
    }

    /// An id beyond the reserved ones, for a message that the history lacks.
    pub fn message_id(&mut self) -> MessageId {
        self.last_message += 1;
        MessageId(self.last_message)
    }

    pub async fn add_session(&mut self, row: session::Model, definition: agent::Definition) -> Result<(), Error> {
        self.queue(Write::Agent(agent::Model { session_id: row.id, definition }), 0).await?;
        self.queue(Write::Session(Box::new(row)), 0).await
    }

    /// `bytes`, here and below, is about the size of the row.
    pub async fn add_message(&mut self, row: message::Model, bytes: usize) -> Result<(), Error> {
        self.queue(Write::Message(Box::new(row)), bytes).await
    }

    pub async fn add_execution(&mut self, row: execution::Model, bytes: usize) -> Result<(), Error> {
        self.queue(Write::Execution(Box::new(row)), bytes).await
    }

    pub async fn add_change(&mut self, row: file_change::Model, bytes: usize) -> Result<(), Error> {
        self.queue(Write::FileChange(row), bytes).await
    }

    /// A parent and its children as they are stored, and how many of its outcomes are undelivered.
    pub async fn tree(&self, root: SessionId) -> Result<(Vec<session::Model>, u64), Error> {
        use execution::Column as C;
        let sessions = session::Entity::find().filter(in_tree(root)).rows(&self.db.reader).await?;
        let executions = execution::Entity::find().filter(C::ParentSessionId.eq(root));
        Ok((sessions, executions.filter(C::DeliveryStatus.eq(DeliveryStatus::Pending)).count(&self.db.reader).await?))
    }

    pub async fn delete_tree(&mut self, root: SessionId) -> Result<(), Error> {
        self.queued.extend([Write::DeleteTree(root), Write::DeleteExecutions(root)]);
        // At once, since a batch's deletes come after its rows, and would take the tree's new rows too.
        Ok(self.flush().await?)
    }

    pub async fn notes(&self, keys: &[String]) -> Result<HashMap<String, Value>, Error> {
        let mut found = HashMap::new();
        for keys in keys.chunks(ROWS_PER_STATEMENT) {
            let rows = import_note::Entity::find().filter(import_note::Column::Key.is_in(keys));
            found.extend(rows.rows(&self.db.reader).await?.into_iter().map(|row| (row.key, row.note)));
        }
        Ok(found)
    }

    /// Takes the place of an earlier commit's note with this key.
    pub fn note(&mut self, key: String, note: Value) {
        self.notes.push(import_note::Model { key, note });
    }

    pub async fn commit(&mut self) -> Result<(), Error> {
        self.flush().await?;
        if let Some(transaction) = self.transaction.take() {
            transaction.commit().await?;
        }
        Ok(())
    }

    async fn queue(&mut self, write: Write, bytes: usize) -> Result<(), Error> {
        self.queued.push(write);
        self.queued_bytes += bytes;
        if self.queued.len() >= ROWS_PER_STATEMENT || self.queued_bytes >= QUEUED_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), DbErr> {
        use import_note::Column as C;
        let (writes, notes) = (std::mem::take(&mut self.queued), std::mem::take(&mut self.notes));
        self.queued_bytes = 0;
        let Some(transaction) = self.transaction().await? else { return Ok(()) };
        write::apply(transaction, writes.iter()).await?;
        for notes in notes.chunks(ROWS_PER_STATEMENT) {
            import_note::Entity::insert_many(notes.iter().map(|note| note.clone().into_active_model()))
                .on_conflict(OnConflict::column(C::Key).update_column(C::Note).to_owned())
                .exec_without_returning(transaction)
                .await?;
        }
        Ok(())
    }

    async fn transaction(&mut self) -> Result<Option<&Transaction>, DbErr> {
        if self.claim.is_some() && self.transaction.is_none() {
            self.transaction = Some(self.db.begin_alone().await?);
        }
        Ok(self.transaction.as_ref())
    }
}
