//! Shows an import's progress, and ends it with its counts and with what it skipped and why.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::io::{Write, stderr};

use indicatif::{ProgressBar, ProgressStyle};

use super::row::Reason;
use super::schema::{PerTable, Table};
use super::survey::Tree;

/// More ids than this with the same reason are only counted.
const LISTED_IDS: usize = 50;
const LOGGED_STEPS: u64 = 20;

pub struct Report {
    totals: PerTable<u64>,
    imported: PerTable<u64>,
    /// Imported by an earlier run.
    found: PerTable<u64>,
    skipped: BTreeMap<(Table, Reason), Skipped>,
    remarks: Vec<String>,
    refreshed: u64,
    has_new_users: bool,
    dry_run: bool,
    /// Counts messages, which are nearly all the work.
    bar: ProgressBar,
    logged_step: u64,
}

#[derive(Default)]
struct Skipped {
    count: u64,
    ids: Vec<i64>,
}

impl Report {
    pub fn new(totals: PerTable<u64>, dry_run: bool) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} messages, {eta} left");
        Self {
            totals,
            imported: PerTable::default(),
            found: PerTable::default(),
            skipped: BTreeMap::new(),
            remarks: Vec::new(),
            refreshed: 0,
            has_new_users: false,
            dry_run,
            bar: ProgressBar::new(totals[Table::Message]).with_style(style.expect("the template is valid")),
            logged_step: 0,
        }
    }

    /// The rows that the source has.
    pub fn total(&self, table: Table) -> u64 {
        self.totals[table]
    }

    pub fn imported(&mut self, table: Table) {
        self.imported[table] += 1;
        self.advance(table, 1);
    }

    pub fn counts(&self) -> PerTable<u64> {
        self.imported
    }

    pub fn imported_since(&self, mut counts: PerTable<u64>) -> PerTable<u64> {
        for table in Table::ALL {
            counts[table] = self.imported[table] - counts[table];
        }
        counts
    }

    pub fn rows_imported(&self) -> u64 {
        Table::ALL.into_iter().map(|table| self.imported[table]).sum()
    }

    pub fn found(&mut self, table: Table, rows: u64) {
        self.found[table] += rows;
    }

    /// A tree that is left as it is, of which an earlier run imported `rows`. With a reason, Mao has more of it.
    pub fn leave_unchanged(&mut self, tree: &Tree, rows: PerTable<u64>, reason: Option<Reason>) {
        for table in Table::ALL {
            self.found(table, rows[table]);
        }
        let messages: usize = tree.children.iter().chain([&tree.parent]).map(|each| each.messages.len()).sum();
        self.advance(Table::Message, messages as u64);
        if let Some(reason) = reason {
            self.skip(Table::Session, tree.parent.id, reason);
        }
    }

    pub fn skip(&mut self, table: Table, id: i64, reason: Reason) {
        self.skip_unnamed(table, 1, reason);
        let ids = &mut self.skipped.entry((table, reason)).or_default().ids;
        if ids.len() < LISTED_IDS {
            ids.insert(ids.partition_point(|listed| *listed < id), id);
        }
    }

    pub fn skip_unnamed(&mut self, table: Table, rows: u64, reason: Reason) {
        if rows > 0 {
            self.skipped.entry((table, reason)).or_default().count += rows;
            self.advance(table, rows);
        }
    }

    pub fn refreshed(&mut self) {
        self.refreshed += 1;
    }

    pub fn added_user(&mut self) {
        self.has_new_users = true;
    }

    pub fn remark(&mut self, sentence: String) {
        self.remarks.push(sentence);
    }

    /// Where there is no terminal to draw the bar on, a few lines stand in for it.
    pub fn log_progress(&mut self) {
        let (done, total) = (self.bar.position(), self.totals[Table::Message]);
        let step = done * LOGGED_STEPS / total.max(1);
        if self.bar.is_hidden() && std::mem::replace(&mut self.logged_step, step) < step {
            let _ = writeln!(stderr(), "{done} of {total} messages");
        }
    }

    pub fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    fn advance(&self, table: Table, rows: u64) {
        if table == Table::Message {
            self.bar.inc(rows);
        }
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let heading = if self.dry_run { "to import" } else { "imported" };
        writeln!(out, "{:12} {:>10} {heading:>10} {:>10} {:>10}", "", "in Mao", "earlier", "skipped")?;
        for table in Table::ALL {
            let skipped = self.skipped.iter().filter(|((of, _), _)| *of == table);
            let skipped: u64 = skipped.map(|(_, rows)| rows.count).sum();
            let (total, imported, found) = (self.totals[table], self.imported[table], self.found[table]);
            writeln!(out, "{:12} {total:>10} {imported:>10} {found:>10} {skipped:>10}", format!("{}s", table.noun()))?;
        }

        if !self.skipped.is_empty() {
            writeln!(out, "\nSkipped, with their ids in Mao:")?;
        }
        for ((table, reason), Skipped { count, ids }) in &self.skipped {
            let mut listed: Vec<_> = ids.iter().map(i64::to_string).collect();
            listed.extend((*count > ids.len() as u64).then(|| "…".into()));
            let plural = if *count == 1 { "" } else { "s" };
            writeln!(out, "  {count} {}{plural} {reason}: {}", table.noun(), listed.join(", "))?;
        }

        let refreshed =
            format!("Sessions that had changed in Mao, and replace their earlier copies: {}", self.refreshed);
        let closing = [
            (self.refreshed > 0, refreshed.as_str()),
            (self.has_new_users, "New users have no token. `midcourse token add NAME` prints one."),
            (self.dry_run, "This was a dry run, and nothing was changed."),
        ];
        let closing = closing.into_iter().filter_map(|(applies, sentence)| applies.then_some(sentence));
        let remarks: Vec<_> = self.remarks.iter().map(String::as_str).chain(closing).collect();
        if remarks.is_empty() { Ok(()) } else { writeln!(out, "\n{}", remarks.join("\n")) }
    }
}
