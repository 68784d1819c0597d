//! The tables of a Mao database that are read, and the columns that every version of them has.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    User,
    Session,
    Message,
    Execution,
    Change,
}

impl Table {
    pub const ALL: [Self; 5] = [Self::User, Self::Session, Self::Message, Self::Execution, Self::Change];

    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Session => "session",
            Self::Message => "message",
            Self::Execution => "subagent_execution",
            Self::Change => "message_file_change",
        }
    }

    /// Any other column reads as NULL where it is missing.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Self::User => &["id", "username"],
            Self::Session => &["id", "user_id"],
            Self::Message => &["id", "session_id", "role", "content"],
            Self::Execution => &["id", "parent_session_id", "child_session_id", "status"],
            Self::Change => &["id", "message_id", "session_id", "file_path"],
        }
    }

    /// The column that names the session which a row is part of.
    pub fn session_column(self) -> &'static str {
        match self {
            Self::Execution => "child_session_id",
            _ => "session_id",
        }
    }

    /// What a user calls one row.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Execution => "execution",
            Self::Change => "file change",
            _ => self.name(),
        }
    }
}

/// One value for each table.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PerTable<T>([T; 5]);

impl<T> PerTable<T> {
    pub fn map<U>(self, each: impl FnMut(T) -> U) -> PerTable<U> {
        PerTable(self.0.map(each))
    }
}

impl<T> Index<Table> for PerTable<T> {
    type Output = T;

    fn index(&self, table: Table) -> &T {
        &self.0[table as usize]
    }
}

impl<T> IndexMut<Table> for PerTable<T> {
    fn index_mut(&mut self, table: Table) -> &mut T {
        &mut self.0[table as usize]
    }
}
