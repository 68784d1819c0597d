//! Reads the part of a transcript that a session still needs: after a compaction, little more than its model is sent.

use std::collections::BTreeMap;

use entity::message::{self, Column as C, Seen};
use entity::metadata::Metadata;
use entity::{Role, SessionId};
use sea_orm::{ColumnTrait, Condition, DbErr, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::pages::bytes_of;
use crate::{Fetch, Store};

const FINGERPRINT_ROWS_PER_READ: u64 = 2_000;

impl Store {
    /// Every message that has its place, in order, unless their texts are more than `max_bytes`.
    pub async fn whole_history(
        &self,
        session: SessionId,
        max_bytes: i64,
    ) -> Result<Option<Vec<message::Model>>, DbErr> {
        let size = bytes_of(&["content", "thinking", "CAST(tool_calls AS text)", "CAST(replay AS text)"]);
        let size =
            message::Entity::find().filter(C::SessionId.eq(session)).select_only().expr(size.sum().cast_as("bigint"));
        if size.into_tuple::<Option<i64>>().one(&self.db).await?.flatten() > Some(max_bytes) {
            return Ok(None);
        }
        in_order(session).filter(C::Position.is_not_null()).rows(&self.db).await.map(Some)
    }

    /// The messages from which the same state follows as from all of them, in order, and the inbox among them.
    pub(crate) async fn needed_messages(&self, session: SessionId) -> Result<Vec<message::Model>, DbErr> {
        let notices = in_order(session).filter(C::Role.eq(Role::System)).filter(C::Position.is_not_null());
        let notices = notices.filter(C::Metadata.is_not_null()).select_only().columns([C::Position, C::Metadata]);
        let notices: Vec<(i64, Metadata)> = notices.into_tuple().all(&self.db).await?;
        let Some((start, mut earlier)) = needed_positions(&notices) else {
            return in_order(session).rows(&self.db).await;
        };

        let needed = Condition::any().add(C::Position.gte(start)).add(C::Position.is_null());
        let mut messages = Vec::new();
        earlier.sort_unstable();
        earlier.dedup();
        for positions in earlier.chunks(crate::write::ROWS_PER_STATEMENT) {
            messages.extend(in_order(session).filter(C::Position.is_in(positions.to_vec())).rows(&self.db).await?);
        }
        messages.extend(in_order(session).filter(needed).rows(&self.db).await?);
        // The first message stands in for those that are left out.
        if let Some(first) = messages.iter_mut().find(|row| row.position.is_some()) {
            let mut seen = self.seen_before(session, start).await?;
            seen.extend(first.seen.take().unwrap_or_default().0);
            first.seen = Some(Seen(seen));
        }
        Ok(messages)
    }

    /// The fingerprints of the files that the session had read or written by then.
    async fn seen_before(&self, session: SessionId, end: i64) -> Result<BTreeMap<String, String>, DbErr> {
        let (mut all, mut start) = (BTreeMap::new(), 0);
        loop {
            let rows = in_order(session).filter(C::Position.between(start, end - 1)).filter(C::Seen.is_not_null());
            let rows = rows.select_only().columns([C::Position, C::Seen]).limit(FINGERPRINT_ROWS_PER_READ);
            let rows: Vec<(i64, Seen)> = rows.into_tuple().all(&self.db).await?;
            if rows.is_empty() {
                return Ok(all);
            }
            for (position, seen) in rows {
                all.extend(seen.0);
                start = position + 1;
            }
        }
    }
}

/// If there has been a compaction: the position from which every message is needed, and those needed before it.
fn needed_positions(notices: &[(i64, Metadata)]) -> Option<(i64, Vec<i64>)> {
    let cuts = notices.iter().rev().filter_map(|(position, metadata)| Some((*position, metadata.compaction.as_ref()?)));
    let (mut start, mut earlier) = (i64::MAX, Vec::<i64>::new());
    // What the latest summary keeps can reach back past an earlier summary, which then needs what it kept too.
    for (position, cut) in cuts {
        if start != i64::MAX && position < start {
            break;
        }
        start = std::cmp::min(start, std::cmp::min(cut.kept_from.unwrap_or(position), position));
        earlier.extend(&cut.pinned);
    }
    // A warning can say what is left out of every later request.
    earlier.extend(notices.iter().filter(|(_, metadata)| metadata.warning).map(|(position, _)| *position));
    earlier.retain(|position| *position < start);
    (start != i64::MAX).then_some((start, earlier))
}

fn in_order(session: SessionId) -> Select<message::Entity> {
    message::Entity::find().filter(C::SessionId.eq(session)).order_by_asc(C::Position)
}
