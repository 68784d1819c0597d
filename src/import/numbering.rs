//! Turns Mao's ids into ours, also where they occur in text.
//!
//! Each import sets a block of our ids aside for the ids that are new in Mao. So any id can be turned without a table
//! of them all, turns out the same in every import, and leads nowhere if its row was skipped.

use std::sync::LazyLock;

use anyhow::Result;
use entity::{ChangeId, MessageId, SessionId, TaskId};
use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};
use store::ImportWriter;

use super::ledger::Ledger;
use super::schema::{PerTable, Table};
use super::source::Total;

/// Matches keys only, since a quote inside a JSON string has a backslash before it.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let sessions = "child_session_id|childSessionId|parentSessionId|sourceSessionId";
    Regex::new(&format!(r#"("(?:({sessions})|task_id|taskId|executionId)"\s*:\s*)(?:(\d+)|"\s*(\d+)\s*")"#))
        .expect("the pattern is valid")
});

#[derive(Default, Serialize, Deserialize)]
pub struct Numbering(PerTable<Vec<Block>>);

/// Mao's ids above the block before, up to `last`.
#[derive(Serialize, Deserialize)]
struct Block {
    last: i64,
    shift: i64,
}

impl Numbering {
    /// That of the earlier imports, and a further block for each table that has grown.
    pub async fn extend(writer: &mut ImportWriter, ledger: &Ledger, totals: &PerTable<Total>) -> Result<Self> {
        let mut numbering: Self = ledger.read(writer, "ids").await?;
        for (table, ours) in [
            (Table::Session, "session"),
            (Table::Message, "message"),
            (Table::Execution, "subagent_execution"),
            (Table::Change, "file_change"),
        ] {
            let (covered, last) = (numbering.0[table].last().map_or(0, |block| block.last), totals[table].highest_id);
            if last > covered {
                let first = writer.reserve(ours, last - covered).await?;
                numbering.0[table].push(Block { last, shift: first - covered - 1 });
            }
        }
        ledger.write(writer, "ids", &numbering);
        Ok(numbering)
    }

    pub fn session(&self, old: i64) -> SessionId {
        SessionId(self.translate(Table::Session, old))
    }

    pub fn message(&self, old: i64) -> MessageId {
        MessageId(self.translate(Table::Message, old))
    }

    pub fn task(&self, old: i64) -> TaskId {
        TaskId(self.translate(Table::Execution, old))
    }

    pub fn change(&self, old: i64) -> ChangeId {
        ChangeId(self.translate(Table::Change, old))
    }

    /// Turns the ids in JSON text and keeps every other byte, so it also works on JSON that was cut short.
    pub fn relink(&self, json: &str) -> String {
        let link = |found: &Captures| {
            let table = if found.get(2).is_some() { Table::Session } else { Table::Execution };
            let (digits, quote) = found.get(3).map_or_else(|| (&found[4], "\""), |bare| (bare.as_str(), ""));
            format!("{}{quote}{}{quote}", &found[1], self.translate(table, digits.parse().unwrap_or(0)))
        };
        LINK.replace_all(json, link).into_owned()
    }

    /// An id that Mao never gave out becomes 0, which no row has.
    fn translate(&self, table: Table, old: i64) -> i64 {
        self.0[table].iter().find(|block| (1..=block.last).contains(&old)).map_or(0, |block| old + block.shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ids_that_are_links_are_turned() {
        let mut numbering = Numbering::default();
        numbering.0[Table::Session] = vec![Block { last: 5, shift: 100 }, Block { last: 9, shift: 300 }];
        numbering.0[Table::Execution] = vec![Block { last: 5, shift: 20 }];
        for (old, new) in [
            (
                r#"{"child_session_id": 5,"task_id":5,"rounds":5}"#,
                r#"{"child_session_id": 105,"task_id":25,"rounds":5}"#,
            ),
            (r#"[{"childSessionId":"6","taskId":1}]"#, r#"[{"childSessionId":"306","taskId":21}]"#),
            (r#"{"child_session_id":2,"task":"cut sh"#, r#"{"child_session_id":102,"task":"cut sh"#),
            (r#"{"child_session_id":10,"task_id":99999999999999999999}"#, r#"{"child_session_id":0,"task_id":0}"#),
            (r#"{"result":"{\"task_id\":1}"}"#, r#"{"result":"{\"task_id\":1}"}"#),
            (r#"{"executionId":"1f0c-77"}"#, r#"{"executionId":"1f0c-77"}"#),
        ] {
            assert_eq!(numbering.relink(old), new);
        }
    }
}
