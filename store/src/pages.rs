//! Reads a transcript a page at a time, at a cost that does not depend on its length.

use std::collections::HashMap;

use entity::message::{self, Column as C};
use entity::{MessageId, Role, SessionId};
use protocol::Error;
use protocol::wire::{Message, MessagePage, MessageQuery};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, DbErr, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::{Fetch, Store};

const DEFAULT_TURNS: u32 = 5;
const MAX_MESSAGES: i64 = 2_000;
/// 4 MiB, less room for the envelope and for the summaries that are added later.
const PAGE_BYTES: usize = (4 << 20) - (64 << 10);

impl Store {
    /// The last turns before the query's bound. Without a bound, the inbox follows them. What does not fit is left for
    /// the page before.
    pub async fn page(
        &self,
        session: SessionId,
        query: &MessageQuery,
        summarize: fn(&message::ToolCall) -> String,
    ) -> Result<MessagePage, Error> {
        let (mut end, mut inbox) =
            (i64::MAX, Some(of(session).filter(C::Position.is_null()).filter(C::Role.eq(Role::User))));
        if let Some(before) = query.before_message_id {
            end = self.position(session, before).await?;
            inbox = inbox.filter(|_| end == i64::MAX).map(|inbox| inbox.filter(C::Id.lt(before)));
        }
        if let Some(last) = query.up_to_message_id {
            let after_last =
                if last == MessageId(0) { 0 } else { self.position(session, last).await?.saturating_add(1) };
            (end, inbox) = (end.min(after_last), None);
        }

        // Read first: a message that takes its place meanwhile is then found twice, rather than not at all.
        let mut newest_first = match inbox {
            Some(inbox) => self.stored_sizes(inbox.order_by_desc(C::Id)).await?,
            None => Vec::new(),
        };
        let turns = query.round_limit.unwrap_or(DEFAULT_TURNS).max(1);
        let start = self.start_of_turns(session, end, turns.into()).await?;
        let history = of(session).filter(C::Position.gte(start)).filter(C::Position.lt(end));
        let mut history = self.stored_sizes(history.order_by_desc(C::Position)).await?;
        newest_first.retain(|waiting| !history.contains(waiting));
        newest_first.append(&mut history);

        let mut messages = self.first_that_fit(&newest_first, summarize).await?;
        let is_cut = messages.len() < newest_first.len();
        // A page that is cut by its size still starts with a call rather than with its results.
        if let Some(first) = messages.iter().rposition(|message| message.role != Role::Tool).filter(|_| is_cut) {
            messages.truncate(first + 1);
        }
        messages.reverse();
        let next_before_message_id = messages.first().filter(|_| is_cut || start > 0).map(|first| first.id);
        Ok(MessagePage { messages, has_more: next_before_message_id.is_some(), next_before_message_id })
    }

    async fn stored_sizes(&self, rows: Select<message::Entity>) -> Result<Vec<(MessageId, i64)>, DbErr> {
        let size = bytes_of(&["content", "thinking", "CAST(tool_calls AS text)"]);
        rows.select_only().column(C::Id).expr(size).into_tuple().all(&self.db).await
    }

    /// The stored sizes keep much more than a page from being read. What counts is the size of the JSON.
    async fn first_that_fit(
        &self,
        stored_sizes: &[(MessageId, i64)],
        summarize: fn(&message::ToolCall) -> String,
    ) -> Result<Vec<Message>, DbErr> {
        let count = count_within_page(stored_sizes.iter().map(|(_, bytes)| *bytes));
        let ids: Vec<_> = stored_sizes[..count].iter().map(|(id, _)| *id).collect();
        let rows = message::Entity::find().filter(C::Id.is_in(ids.clone())).rows(&self.db).await?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.id, row)).collect();

        let (mut messages, mut bytes) = (Vec::new(), 0);
        for id in ids {
            let Some(row) = rows.remove(&id) else { continue };
            let message = self.view(&row, summarize).await?;
            bytes += serde_json::to_vec(&message).map_or(0, |json| json.len() + ",".len());
            if bytes > PAGE_BYTES && !messages.is_empty() {
                break;
            }
            messages.push(message);
        }
        Ok(messages)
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
        // A page that is cut by its count starts with a call too.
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

    async fn view(&self, row: &message::Model, summarize: fn(&message::ToolCall) -> String) -> Result<Message, DbErr> {
        let references = row.file_changes.as_ref().map_or(&[][..], |references| &references.0);
        let changes = self.changes(references).await?;
        Ok(Message::of(row, references.iter().filter_map(|id| changes.get(id)), summarize))
    }
}

/// The size of these text columns together.
pub(crate) fn bytes_of(columns: &[&str]) -> Expr {
    let size = |column| format!("CAST(coalesce(octet_length({column}), 0) AS bigint)");
    Expr::cust(columns.iter().map(size).collect::<Vec<_>>().join(" + "))
}

/// How many rows of these sizes make a page: at least one, however large it is.
pub(crate) fn count_within_page(sizes: impl Iterator<Item = i64>) -> usize {
    let mut bytes = 0;
    let fits = |(place, size): &(usize, i64)| {
        bytes += *size;
        *place == 0 || bytes <= PAGE_BYTES as i64
    };
    sizes.enumerate().take_while(fits).count()
}

fn of(session: SessionId) -> Select<message::Entity> {
    message::Entity::find().filter(C::SessionId.eq(session))
}
