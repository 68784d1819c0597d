//! How a whole row is written to each table, and which columns may change once it is there.

use entity::{
    Status, agent, execution, file_change, image, message, prompt, receipt, recorded_change, rewind, session,
};
use sea_orm::sea_query::{Expr, ExprTrait, InsertStatement, OnConflict, Query};
use sea_orm::{EntityTrait, Iterable, ModelTrait, Value};

pub(crate) trait Table: EntityTrait {
    /// Without any, a row can be written only once. They take no parameter, so a statement's are its rows' values.
    fn changes() -> Option<OnConflict> {
        None
    }

    fn values(row: &Self::Model) -> impl Iterator<Item = Value> {
        Self::Column::iter().map(|column| row.get(column))
    }

    fn upsert(rows: &[&Self::Model]) -> InsertStatement {
        let mut insert = Query::insert();
        insert.into_table(Self::default()).columns(Self::Column::iter());
        insert.values_from_panic(rows.iter().map(|row| Self::values(row).map(Expr::Value)));
        if let Some(changes) = Self::changes() {
            insert.on_conflict(changes);
        }
        insert
    }
}

impl Table for file_change::Entity {}

impl Table for receipt::Entity {}

impl Table for recorded_change::Entity {}

impl Table for rewind::Entity {
    fn changes() -> Option<OnConflict> {
        Some(OnConflict::column(rewind::Column::Id).update_column(rewind::Column::IsFinished).to_owned())
    }
}

impl Table for session::Entity {
    fn changes() -> Option<OnConflict> {
        use session::Column::*;
        Some(OnConflict::column(Id).update_columns([Title, Model, Phase, Run, Attempts, Usage, UpdatedAt]).to_owned())
    }
}

impl Table for message::Entity {
    fn changes() -> Option<OnConflict> {
        Some(OnConflict::column(message::Column::Id).update_column(message::Column::Position).to_owned())
    }
}

impl Table for agent::Entity {
    fn changes() -> Option<OnConflict> {
        Some(OnConflict::column(agent::Column::SessionId).update_column(agent::Column::Definition).to_owned())
    }
}

impl Table for image::Entity {
    fn changes() -> Option<OnConflict> {
        Some(OnConflict::columns([image::Column::SessionId, image::Column::Id]).do_nothing().to_owned())
    }
}

impl Table for prompt::Entity {
    fn changes() -> Option<OnConflict> {
        use prompt::Column::*;
        Some(OnConflict::column(RequestId).update_columns([Answer, Open]).to_owned())
    }
}

impl Table for execution::Entity {
    fn changes() -> Option<OnConflict> {
        use execution::Column as C;
        let mut changes = OnConflict::column(C::Id);
        changes
            .update_columns([C::Status, C::EndReason, C::DeliveryStatus, C::Result, C::Error, C::FileChanges])
            .update_columns([C::Branch, C::CompletedAt, C::FinalMessageId, C::TotalRounds, C::TotalToolCalls])
            .update_columns([C::TotalPromptTokens, C::TotalCompletionTokens, C::TotalCachedTokens, C::TotalCostNanos])
            .update_columns([C::StoppedBy, C::FilesLeftOut, C::ChangesIncomplete, C::ErrorDetails])
            // Final is final, whatever a caller sends.
            .action_and_where(Expr::col((Self, C::Status)).eq(Expr::Constant(Status::Running.into())));
        Some(changes)
    }
}
