//! What earlier imports of the same database have done. Each note is committed with the rows that it is about.

use std::collections::HashMap;

use anyhow::Result;
use entity::session;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use store::ImportWriter;

use super::schema::{PerTable, Table};
use super::source::Source;
use super::survey::Tree;

pub struct Ledger {
    source: String,
}

/// A tree as it was when it was imported.
#[derive(Serialize, Deserialize)]
pub struct Copied {
    /// Differs once the tree has changed in Mao.
    pub there: String,
    /// Differs once the tree has changed here.
    pub here: String,
    pub rows: PerTable<u64>,
}

impl Ledger {
    /// A database is known by its name and its first user, who is made when Mao is installed. Its address can change.
    pub async fn of(source: &mut Source) -> Result<Self> {
        let first: Vec<_> =
            source.select(Table::User, &["created_at"], &[], "TRUE ORDER BY t.id LIMIT 1").try_collect().await?;
        let first = first.first().map(|user| (user.id(), user.text("created_at")));
        Ok(Self { source: fingerprint(&(&source.database, first)) })
    }

    pub async fn read<T: Default + DeserializeOwned>(&self, writer: &ImportWriter, subject: &str) -> Result<T> {
        let note = writer.notes(&[self.key(subject)]).await?.into_values().next();
        Ok(note.map(serde_json::from_value).transpose()?.unwrap_or_default())
    }

    pub fn write(&self, writer: &mut ImportWriter, subject: &str, note: &impl Serialize) {
        writer.note(self.key(subject), json!(note));
    }

    /// Those of the trees that have been imported, by their ids in Mao.
    pub async fn trees(&self, writer: &ImportWriter, trees: &[Tree]) -> Result<HashMap<i64, Copied>> {
        let keys: Vec<_> = trees.iter().map(|tree| self.key(&tree.parent.id.to_string())).collect();
        let mut notes = writer.notes(&keys).await?;
        let found = trees.iter().zip(&keys).filter_map(|(tree, key)| Some((tree.parent.id, notes.remove(key)?)));
        found.map(|(id, note)| Ok((id, serde_json::from_value(note)?))).collect()
    }

    pub fn write_tree(&self, writer: &mut ImportWriter, tree: &Tree, copied: &Copied) {
        self.write(writer, &tree.parent.id.to_string(), copied);
    }

    fn key(&self, subject: &str) -> String {
        format!("mao/{}/{subject}", self.source)
    }
}

/// Whatever is done to a tree here changes a session of it, or delivers an outcome.
pub fn state_here(sessions: &[session::Model], pending: u64) -> String {
    let mut states: Vec<_> = sessions
        .iter()
        .map(|row| (row.id, &row.title, row.permission_level, row.updated_at.timestamp_micros()))
        .collect();
    states.sort_by_key(|(id, ..)| *id);
    fingerprint(&(states, pending))
}

pub fn fingerprint(value: &impl Serialize) -> String {
    format!("{:.24x}", Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}
