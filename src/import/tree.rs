//! Imports one tree, unless an earlier import has. One that has since changed only in Mao is imported afresh.

use std::collections::{BTreeMap, HashMap};

use actors::import_support::agent_definition;
use anyhow::Result;
use entity::{ChangeType, DeliveryStatus, Role, SessionId, TaskId, Usage, file_change};
use futures::TryStreamExt;

use super::executions::{self, ExecutionRange};
use super::ledger::{Copied, fingerprint, state_here};
use super::row::{Reason, Row};
use super::schema::Table;
use super::source::by_id;
use super::survey::{OldChange, Outline, Tree};
use super::transcript::{Transcript, reported_task};
use super::{Import, content};

/// What the steps of one tree's import hand on to each other.
#[derive(Default)]
struct CopiedMessages<'a> {
    ranges: BTreeMap<TaskId, (i64, ExecutionRange<'a>)>,
    /// The file changes to import, by their ids in Mao.
    changes: BTreeMap<i64, (SessionId, &'a str)>,
    usage: HashMap<SessionId, Usage>,
    pending: u64,
}

impl Import {
    pub(super) async fn tree(&mut self, tree: &Tree, earlier: &HashMap<i64, Copied>) -> Result<()> {
        let (there, copied) = (fingerprint(&(&tree.parent, &tree.children)), earlier.get(&tree.parent.id));
        let is_current = copied.is_some_and(|copied| copied.there == there);
        let obstacle = if is_current { None } else { self.obstacle(&tree.parent, earlier).await? };
        if is_current || obstacle.is_some() {
            self.report.leave_unchanged(tree, copied.map(|copied| copied.rows).unwrap_or_default(), obstacle);
            return Ok(());
        }
        if copied.is_some() {
            self.writer.delete_tree(self.numbering.session(tree.parent.id)).await?;
            self.report.refreshed();
        }

        let before = self.report.counts();
        let here = self.copy(tree).await?;
        let copied = Copied { there, here, rows: self.report.imported_since(before) };
        self.ledger.write_tree(&mut self.writer, tree, &copied);
        Ok(())
    }

    /// What a user has done here that importing the tree would undo.
    async fn obstacle(&self, parent: &Outline, earlier: &HashMap<i64, Copied>) -> Result<Option<Reason>> {
        // A new side task depends only on its conversation still being here.
        let Some(known) = [parent.id, parent.top].into_iter().find(|id| earlier.contains_key(id)) else {
            return Ok(None);
        };
        let (sessions, pending) = self.writer.tree(self.numbering.session(known)).await?;
        Ok(match earlier.get(&parent.id) {
            _ if sessions.is_empty() => Some("deleted here after an earlier import"),
            Some(copied) if copied.here != state_here(&sessions, pending) => Some("changed both here and in Mao"),
            _ => None,
        })
    }

    /// Returns the state that it leaves the tree in.
    async fn copy(&mut self, tree: &Tree) -> Result<String> {
        let mut copied_messages = CopiedMessages::default();
        // The children come first, since the parent's reports refer to their file changes.
        for child in &tree.children {
            let (transcript, tasks) = self.messages(child, &mut copied_messages).await?;
            transcript.close(child.is_unfinished(), &mut self.writer).await?;
            let ranges = ExecutionRange::all(child, &tasks).into_iter();
            copied_messages.ranges.extend(ranges.map(|(old, range)| (self.numbering.task(old), (old, range))));
        }
        let (mut transcript, _) = self.messages(&tree.parent, &mut copied_messages).await?;
        self.executions(tree, &mut transcript, &mut copied_messages).await?;
        transcript.close(tree.parent.is_unfinished(), &mut self.writer).await?;
        self.changes(&copied_messages).await?;

        let sessions = self.sessions(tree)?;
        let here = state_here(&sessions, copied_messages.pending);
        let agent_types = std::iter::once(None).chain(tree.children.iter().map(|child| Some(child.built_in_type())));
        for (mut session, agent_type) in sessions.into_iter().zip(agent_types) {
            session.usage = copied_messages.usage.remove(&session.id).unwrap_or_default();
            self.writer.add_session(session, agent_definition(agent_type)?).await?;
            self.report.imported(Table::Session);
        }
        Ok(here)
    }

    /// Also returns the ids in Mao of the `USER` messages.
    async fn messages<'a>(
        &mut self,
        of: &'a Outline,
        copied_messages: &mut CopiedMessages<'a>,
    ) -> Result<(Transcript, Vec<i64>)> {
        let Self { source, writer, numbering, report, .. } = self;
        let (mut transcript, mut tasks) = (Transcript::new(of, numbering), Vec::new());
        for filter in by_id(&of.messages) {
            let mut rows = source.select(Table::Message, content::SHORT_COLUMNS, content::LONG_COLUMNS, &filter);
            while let Some(row) = rows.try_next().await? {
                let (id, bytes, message) = (row.id(), row.bytes(), content::read(&row, of, numbering));
                drop(row);
                let mut changes = of.changes_of(id);
                let mut skip_changes = |reason| {
                    for change in of.changes_of(id) {
                        report.skip(Table::Change, change.id, reason);
                    }
                };
                let message = match message {
                    Ok(message) => message,
                    Err(reason) => {
                        skip_changes("of a skipped message");
                        report.skip(Table::Message, id, reason);
                        continue;
                    }
                };

                let reported = reported_task(&message).and_then(|task| copied_messages.ranges.get(&task));
                if let Some((_, range)) = reported.filter(|(_, range)| range.has_originals()) {
                    skip_changes("copied to a report, which lists the subagent's own instead");
                    changes = range.changes;
                } else {
                    let own = changes.iter().map(|change| (change.id, (message.session_id, change.path.as_str())));
                    copied_messages.changes.extend(own);
                }
                tasks.extend((message.role == Role::User).then_some(id));
                let change = |change: &OldChange| (numbering.change(change.id), change.path.clone());
                transcript.push((message, bytes), changes.iter().map(change).collect(), numbering);
                transcript.store(writer).await?;
                report.imported(Table::Message);
            }
        }
        Ok((transcript, tasks))
    }

    async fn executions(
        &mut self,
        tree: &Tree,
        parent: &mut Transcript,
        copied_messages: &mut CopiedMessages<'_>,
    ) -> Result<()> {
        let Self { source, writer, numbering, report, .. } = self;
        let ids: Vec<_> = copied_messages.ranges.values().map(|(old, _)| *old).collect();
        for filter in by_id(&ids) {
            let mut rows =
                source.select(Table::Execution, executions::SHORT_COLUMNS, executions::LONG_COLUMNS, &filter);
            while let Some(row) = rows.try_next().await? {
                let Some((_, range)) = copied_messages.ranges.get(&numbering.task(row.id())) else { continue };
                let execution = match range.read(&row, tree.owner.id, parent, numbering) {
                    Ok(execution) => execution,
                    Err(reason) => {
                        report.skip(Table::Execution, row.id(), reason);
                        continue;
                    }
                };
                let call_id = execution.parent_tool_call_id.as_deref();
                if let Some(call_id) = call_id.filter(|id| parent.awaits(id)) {
                    parent.supply_result(call_id, &executions::old_result(&execution), writer);
                }
                copied_messages.pending += u64::from(execution.delivery_status == DeliveryStatus::Pending);
                *copied_messages.usage.entry(execution.child_session_id).or_default() += Usage {
                    prompt_tokens: execution.total_prompt_tokens,
                    completion_tokens: execution.total_completion_tokens,
                    ..Usage::default()
                };
                writer.add_execution(execution, row.bytes()).await?;
                report.imported(Table::Execution);
            }
        }
        Ok(())
    }

    async fn changes(&mut self, copied_messages: &CopiedMessages<'_>) -> Result<()> {
        const SHORT_COLUMNS: &[&str] = &["change_type", "lines_added", "lines_deleted"];
        const LONG_COLUMNS: &[&str] = &["patch_content", "before_content", "after_content"];
        for filter in by_id(&copied_messages.changes.keys().copied().collect::<Vec<_>>()) {
            let mut rows = self.source.select(Table::Change, SHORT_COLUMNS, LONG_COLUMNS, &filter);
            while let Some(row) = rows.try_next().await? {
                let Some(&(session_id, path)) = copied_messages.changes.get(&row.id()) else { continue };
                if let Err(reason) = row.check_size() {
                    self.report.skip(Table::Change, row.id(), reason);
                    continue;
                }
                let change_type = row.named("change_type").unwrap_or(ChangeType::Modified);
                let patch = patch(&row, path, change_type);
                let bytes = patch.len();
                let change = file_change::Model {
                    id: self.numbering.change(row.id()),
                    session_id,
                    path: path.into(),
                    change_type,
                    lines_added: row.count("lines_added"),
                    lines_deleted: row.count("lines_deleted"),
                    patch,
                };
                self.writer.add_change(change, bytes).await?;
                self.report.imported(Table::Change);
            }
        }
        Ok(())
    }
}

/// Mao keeps a small file as it was before and after, and a large one as a patch.
fn patch(row: &Row, path: &str, change_type: ChangeType) -> String {
    match (row.string("patch_content"), row.text("before_content"), row.text("after_content")) {
        (Some(patch), ..) => patch,
        (None, None, None) => String::new(),
        (None, before, after) => {
            let before = (change_type != ChangeType::Created).then(|| before.unwrap_or_default());
            workspace::patch::describe(path, before.as_deref().map(str::as_bytes), after.unwrap_or_default().as_bytes())
                .patch_content
        }
    }
}
