//! Decides whose each Mao user's history becomes. Nobody gains a token, a right or another person's history unasked.

use std::collections::{BTreeMap, HashMap};

use actors::wire::{User, UserId};
use anyhow::Result;
use chrono::Utc;
use futures::TryStreamExt;

use super::Import;
use super::schema::Table;

/// Leaves room for a suffix within the 100 characters of a name.
const MAX_NAME_CHARS: usize = 80;

/// Our users, by their ids in Mao.
pub type Owners = HashMap<i64, User>;

impl Import {
    /// `ours` starts with the first admin.
    pub(super) async fn users(&mut self, ours: Vec<User>, merge: bool) -> Result<Owners> {
        let mut known: BTreeMap<i64, UserId> = self.ledger.read(&self.writer, "users").await?;
        let by_id: HashMap<_, _> = ours.iter().map(|user| (user.id, user)).collect();
        let mut by_name: HashMap<_, _> = ours.iter().map(|user| (user.name.clone(), user.clone())).collect();
        let mut owners = Owners::new();

        let mut rows =
            self.source.select(Table::User, &["username", "deleted", "created_at"], &[], "TRUE ORDER BY t.id");
        while let Some(row) = rows.try_next().await? {
            if row.flag("deleted") {
                self.report.skip(Table::User, row.id(), "deleted in Mao");
                continue;
            }
            if let Some(&user) = known.get(&row.id()).and_then(|id| by_id.get(id)) {
                self.report.found(Table::User, 1);
                owners.insert(row.id(), user.clone());
                continue;
            }

            let name = usable_name(&row.text("username").unwrap_or_default(), row.id());
            // The first admin can read every transcript anyway, so that one match gives nothing away.
            let joins = |user: &&User| by_id.contains_key(&user.id) && (merge || user.id == ours[0].id);
            let user = if let Some(user) = by_name.get(&name).filter(joins) {
                self.report.remark(format!("Mao's user {name} is the user of that name here."));
                user.clone()
            } else {
                let free = free_name(&name, |name| by_name.contains_key(name));
                if free != name {
                    self.report.remark(format!("Mao's user {name} is {free} here, since that name is taken."));
                }
                let user = self.writer.add_user(free, row.time("created_at").unwrap_or_else(Utc::now)).await?;
                by_name.insert(user.name.clone(), user.clone());
                self.report.added_user();
                user
            };
            self.report.imported(Table::User);
            known.insert(row.id(), user.id);
            owners.insert(row.id(), user);
        }
        self.ledger.write(&mut self.writer, "users", &known);
        Ok(owners)
    }
}

fn usable_name(name: &str, id: i64) -> String {
    let name: String = name.chars().filter(|letter| !letter.is_control()).take(MAX_NAME_CHARS).collect();
    if name.trim().is_empty() { format!("mao-{id}") } else { name.trim().into() }
}

fn free_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2_u64..).map(|number| format!("{name}-mao{number}"));
    [name.into(), format!("{name}-mao")].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
