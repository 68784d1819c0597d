//! The audit: every user's executions, as an admin reads them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::*;

/// Which executions to list. An execution must pass every filter that is given.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    pub user_id: Option<UserId>,
    pub status: Option<Status>,
    pub end_reason: Option<EndReason>,
    pub invocation_type: Option<InvocationType>,
    /// Started at or after this time.
    pub from: Option<DateTime<Utc>>,
    /// Started at or before this time.
    pub to: Option<DateTime<Utc>>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
    /// 50 by default, and at most 200.
    #[param(format = Int64, maximum = 4294967295u32)]
    pub limit: Option<u32>,
}

/// Executions across users, newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditPage {
    pub items: Vec<AuditedExecution>,
    /// Absent on the last page.
    pub next_cursor: Option<String>,
}

/// An execution, and whose it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditedExecution {
    #[serde(flatten)]
    pub execution: Execution,
    pub user_name: String,
}
