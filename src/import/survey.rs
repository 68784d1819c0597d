//! Finds out which rows make up which tree, a few hundred conversations at a time and without reading their texts.

use std::collections::BTreeMap;

use actors::wire::User;
use anyhow::Result;
use entity::{SessionType, Status};
use futures::TryStreamExt;
use serde::Serialize;

use super::report::Report;
use super::row::{Reason, Row};
use super::schema::{PerTable, Table};
use super::sessions::{self, OldSession};
use super::source::{MAX_ID, Source, among};
use super::users::Owners;

const CONVERSATIONS: usize = 500;
const SESSIONS_PER_QUERY: usize = 10_000;

/// A parent and its children. Every id in it is Mao's.
pub struct Tree {
    pub owner: User,
    pub parent: Outline,
    pub children: Vec<Outline>,
}

/// A session and its rows, each list in the order of its ids.
#[derive(Serialize)]
pub struct Outline {
    pub id: i64,
    /// The `NORMAL` session that this one is, or descends from.
    pub top: i64,
    pub session: OldSession,
    pub messages: Vec<i64>,
    /// Those in which this session is the child.
    pub executions: Vec<OldExecution>,
    /// In the order of their messages.
    pub changes: Vec<OldChange>,
    /// The user in Mao whose conversation it is part of, or why it is skipped.
    #[serde(skip)]
    verdict: Result<i64, Reason>,
}

#[derive(Serialize)]
pub struct OldExecution {
    pub id: i64,
    pub status: Status,
    pub agent_type: Option<String>,
    pub start_message: Option<i64>,
    /// Only so that a delivery counts as a change of the tree.
    delivery: Option<String>,
}

#[derive(Serialize)]
pub struct OldChange {
    pub id: i64,
    pub message: i64,
    /// Relative to the workspace, if it is inside.
    pub path: String,
}

pub struct Survey {
    owners: Owners,
    /// The last conversation that has been surveyed.
    after: i64,
    seen: PerTable<u64>,
}

impl Survey {
    pub fn new(owners: Owners) -> Self {
        Self { owners, after: 0, seen: PerTable::default() }
    }

    /// The next trees, each side task after the session that it belongs to.
    pub async fn next(&mut self, source: &mut Source, report: &mut Report) -> Result<Option<Vec<Tree>>> {
        let mut outlines = self.sessions(source).await?;
        if outlines.is_empty() {
            return Ok(None);
        }
        let ids: Vec<_> = outlines.keys().copied().collect();
        for (table, columns, take) in PARTS {
            let session = table.session_column();
            let columns = [columns, &[session]].concat();
            for ids in ids.chunks(SESSIONS_PER_QUERY) {
                let mut rows = source.select(table, &columns, &[], &among(session, ids));
                while let Some(row) = rows.try_next().await? {
                    let Some(outline) = row.integer(session).and_then(|id| outlines.get_mut(&id)) else { continue };
                    self.seen[table] += 1;
                    let taken = outline.verdict.map_err(|_| "in a skipped session").and_then(|_| take(outline, &row));
                    taken.unwrap_or_else(|reason| report.skip(table, row.id(), reason));
                }
            }
        }
        Ok(Some(self.trees(outlines, report)))
    }

    /// Reports the rows that no conversation led to.
    pub async fn finish(mut self, source: &mut Source, report: &mut Report) -> Result<()> {
        for table in [Table::Session, Table::Message, Table::Execution, Table::Change] {
            let usable = format!("t.id BETWEEN 1 AND {MAX_ID}");
            let mut strays = vec![(format!("NOT ({usable})"), "with an id that is out of range")];
            if table != Table::Session {
                let filter = format!("{usable} AND {}", no_session(&format!("t.{}", table.session_column())));
                strays.push((filter, "in a session that does not exist"));
            }
            for (filter, reason) in strays {
                if self.seen[table] < report.total(table) {
                    let mut rows = source.select(table, &[], &[], &filter);
                    while let Some(row) = rows.try_next().await? {
                        self.seen[table] += 1;
                        report.skip(table, row.id(), reason);
                    }
                }
            }
            let rest = report.total(table).saturating_sub(self.seen[table]);
            report.skip_unnamed(table, rest, "not reached from any conversation");
        }
        Ok(())
    }

    /// The next conversations and all that descends from them. A session whose parent is gone counts as one.
    async fn sessions(&mut self, source: &mut Source) -> Result<BTreeMap<i64, Outline>> {
        let [kind, parent] = ["session_type", "parent_session_id"].map(|name| source.column(Table::Session, name));
        let has_parent = format!("COALESCE(UPPER(TRIM({kind})), '') IN ('SUBAGENT', 'SIDE_TASK')");
        let tops =
            format!("t.id > {} AND t.id <= {MAX_ID} AND (NOT ({has_parent}) OR {})", self.after, no_session(&parent));

        let mut outlines = BTreeMap::new();
        let mut filters = vec![format!("{tops} ORDER BY t.id LIMIT {CONVERSATIONS}")];
        while let Some(filter) = filters.pop() {
            let (mut rows, mut found) = (source.select(Table::Session, sessions::COLUMNS, &[], &filter), Vec::new());
            while let Some(row) = rows.try_next().await? {
                let outline = self.outline(&row, &outlines);
                self.after = self.after.max(outline.top);
                self.seen[Table::Session] += 1;
                found.push(outline.id);
                outlines.insert(outline.id, outline);
            }
            filters.extend(
                found.chunks(SESSIONS_PER_QUERY).map(|ids| format!("{} AND {has_parent}", among(&parent, ids))),
            );
        }
        Ok(outlines)
    }

    fn outline(&self, row: &Row, earlier: &BTreeMap<i64, Outline>) -> Outline {
        let session = OldSession::read(row);
        let parent = session.parent.and_then(|parent| earlier.get(&parent));
        let verdict = match parent {
            _ if row.flag("deleted") => Err("deleted in Mao"),
            Some(parent) if parent.session.kind == SessionType::Subagent => Err("with a parent that is a subagent"),
            Some(parent) => parent.verdict.map_err(|_| "with a parent that is deleted or skipped"),
            None if session.kind != SessionType::Normal => Err("with a parent that does not exist"),
            None => (row.integer("user_id").filter(|user| self.owners.contains_key(user)))
                .ok_or("of a user who is deleted or does not exist"),
        };
        let (id, top) = (row.id(), parent.map_or(row.id(), |parent| parent.top));
        Outline { id, top, session, messages: Vec::new(), executions: Vec::new(), changes: Vec::new(), verdict }
    }

    fn trees(&self, outlines: BTreeMap<i64, Outline>, report: &mut Report) -> Vec<Tree> {
        let (mut trees, mut children) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for mut outline in outlines.into_values() {
            outline.put_in_order(report);
            match outline.verdict {
                Err(reason) => report.skip(Table::Session, outline.id, reason),
                Ok(_) if outline.session.kind == SessionType::Subagent => {
                    children.entry(outline.session.parent).or_default().push(outline);
                }
                Ok(user) => {
                    trees.push(Tree { owner: self.owners[&user].clone(), parent: outline, children: Vec::new() })
                }
            }
        }
        for tree in &mut trees {
            tree.children = children.remove(&Some(tree.parent.id)).unwrap_or_default();
        }
        trees.sort_by_key(|Tree { parent, .. }| (parent.top, parent.id != parent.top));
        trees
    }
}

type ReadRow = fn(&mut Outline, &Row) -> Result<(), Reason>;

/// The tables that hold a session's parts, the columns that place a row, and where it goes in the outline.
const PARTS: [(Table, &[&str], ReadRow); 3] = [
    (Table::Message, &["deleted"], Outline::take_message),
    (
        Table::Execution,
        &["parent_session_id", "status", "delivery_status", "agent_type", "execution_start_message_id"],
        Outline::take_execution,
    ),
    (Table::Change, &["message_id", "file_path"], Outline::take_change),
];

impl Outline {
    /// The changes that Mao lists under one of the session's messages.
    pub fn changes_of(&self, message: i64) -> &[OldChange] {
        let rest = &self.changes[self.changes.partition_point(|change| change.message < message)..];
        &rest[..rest.partition_point(|change| change.message == message)]
    }

    fn take_message(&mut self, row: &Row) -> Result<(), Reason> {
        if row.flag("deleted") {
            return Err("deleted in Mao");
        }
        self.messages.push(row.id());
        Ok(())
    }

    fn take_execution(&mut self, row: &Row) -> Result<(), Reason> {
        if self.session.kind != SessionType::Subagent || self.session.parent != row.integer("parent_session_id") {
            return Err("whose child is not a subagent of its parent");
        }
        let is_recovering = row.named::<String>("status").is_some_and(|status| status == "RECOVERING");
        self.executions.push(OldExecution {
            id: row.id(),
            status: row.named("status").or(is_recovering.then_some(Status::Running)).ok_or("with an unknown status")?,
            agent_type: row.string("agent_type"),
            start_message: row.integer("execution_start_message_id"),
            delivery: row.string("delivery_status"),
        });
        Ok(())
    }

    fn take_change(&mut self, row: &Row) -> Result<(), Reason> {
        let path = self.session.relative(&row.string("file_path").ok_or("without a path")?);
        self.changes.push(OldChange { id: row.id(), message: row.integer("message_id").unwrap_or(0), path });
        Ok(())
    }

    /// Sorted here, since the source would have to sort on disk.
    fn put_in_order(&mut self, report: &mut Report) {
        self.messages.sort_unstable();
        self.executions.sort_by_key(|execution| execution.id);
        self.changes.sort_by_key(|change| (change.message, change.id));
        for change in self.changes.extract_if(.., |change| self.messages.binary_search(&change.message).is_err()) {
            report.skip(Table::Change, change.id, "of a message that is deleted or does not exist");
        }
    }
}

fn no_session(id: &str) -> String {
    format!("NOT EXISTS (SELECT 1 FROM `session` other WHERE other.id = {id})")
}
