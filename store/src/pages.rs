//! Reads a transcript a page at a time, at a cost that does not depend on its length.

use entity::message::{self, Column as C};
use entity::{MessageId, Role, SessionId};
use protocol::Error;
use protocol::wire::{Message, MessagePage, MessageQuery};
use sea_orm::{ColumnTrait, DbErr, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::{Fetch, Store};

const DEFAULT_TURNS: u32 = 5;
const MAX_MESSAGES: i64 = 2_000;

impl Store {
    /// The last turns before the query's bound. Without a bound, the inbox follows them.
    pub async fn page(
        &self,
        session: SessionId,
        query: &MessageQuery,
        summarize: fn(&message::ToolCall) -> String,
    ) -> Result<MessagePage, Error> {
        let mut end = i64::MAX;
        if let Some(before) = query.before_message_id {
            end = self.position(session, before).await?;
        }
        match query.up_to_message_id {
            Some(MessageId(0)) => end = 0,
            Some(last) => end = end.min(self.position(session, last).await?.saturating_add(1)),
            None => {}
        }

        // Read first: a message that takes its place meanwhile is then found twice, rather than not at all.
        let mut inbox = Vec::new();
        if query.before_message_id.is_none() && query.up_to_message_id.is_none() {
            inbox = of(session).filter(C::Position.is_null()).order_by_asc(C::Id).rows(&self.db).await?;
        }
        let turns = query.round_limit.unwrap_or(DEFAULT_TURNS).max(1);
        let start = self.start_of_turns(session, end, turns.into()).await?;
        let rows = of(session).filter(C::Position.gte(start)).filter(C::Position.lt(end));
        let mut rows = rows.order_by_asc(C::Position).rows(&self.db).await?;

        let next_before_message_id = rows.first().filter(|_| start > 0).map(|first| first.id);
        inbox.retain(|waiting| rows.iter().all(|row| row.id != waiting.id));
        rows.append(&mut inbox);
        let messages = self.views(&rows, summarize).await?;
        Ok(MessagePage { messages, has_more: next_before_message_id.is_some(), next_before_message_id })
    }

    /// Positions count from 0 without gaps, so a start above 0 means that there is more.
    async fn start_of_turns(&self, session: SessionId, end: i64, turns: u64) -> Result<i64, DbErr> {
        let positions = || of(session).select_only().column(C::Position).filter(C::Position.lt(end));
        let Some(last) = positions().order_by_desc(C::Position).into_tuple::<i64>().one(&self.db).await? else {
            return Ok(0);
        };
        let earliest = (last + 1 - MAX_MESSAGES).max(0);
        let in_reach = || positions().filter(C::Position.gte(earliest));
        let turn = in_reach().filter(C::Role.eq(Role::User)).order_by_desc(C::Position).offset(turns - 1);
        if let Some(start) = turn.into_tuple().one(&self.db).await?.or((earliest == 0).then_some(0)) {
            return Ok(start);
        }
        // A page that is cut by its size still starts with a call rather than with its results.
        let whole_round = in_reach().filter(C::Role.ne(Role::Tool)).order_by_asc(C::Position);
        Ok(whole_round.into_tuple().one(&self.db).await?.unwrap_or(earliest))
    }

    /// A message in the inbox comes after the whole history.
    async fn position(&self, session: SessionId, id: MessageId) -> Result<i64, Error> {
        let found = of(session).select_only().column(C::Position).filter(C::Id.eq(id));
        let found = found.into_tuple::<Option<i64>>().one(&self.db).await?;
        let position = found.ok_or_else(|| Error::NotFound(format!("Session {session} has no message {id}.")))?;
        Ok(position.unwrap_or(i64::MAX))
    }

    async fn views(
        &self,
        rows: &[message::Model],
        summarize: fn(&message::ToolCall) -> String,
    ) -> Result<Vec<Message>, DbErr> {
        let references = |row: &message::Model| row.file_changes.clone().unwrap_or_default().0;
        let changes = self.changes(&rows.iter().flat_map(references).collect::<Vec<_>>()).await?;
        Ok(rows
            .iter()
            .map(|row| Message::of(row, references(row).iter().filter_map(|id| changes.get(id)), summarize))
            .collect())
    }
}

fn of(session: SessionId) -> Select<message::Entity> {
    message::Entity::find().filter(C::SessionId.eq(session))
}
