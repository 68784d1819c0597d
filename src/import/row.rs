//! One row of the source, read as text.
//!
//! MySQL and MariaDB give JSON, binary collations and zero dates different types, but they write them out alike.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, NaiveDateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::Row as _;
use sqlx::mysql::MySqlRow;

/// Why a row is skipped.
pub type Reason = &'static str;

pub struct Row {
    values: MySqlRow,
    zone: Tz,
}

impl Row {
    pub fn new(values: MySqlRow, zone: Tz) -> Self {
        Self { values, zone }
    }

    pub fn id(&self) -> i64 {
        self.integer("id").unwrap_or_default()
    }

    pub fn text(&self, column: &str) -> Option<Cow<'_, str>> {
        self.values.try_get_unchecked::<Option<&[u8]>, _>(column).ok().flatten().map(String::from_utf8_lossy)
    }

    /// `None` for an empty text too.
    pub fn string(&self, column: &str) -> Option<String> {
        self.text(column).filter(|text| !text.is_empty()).map(Cow::into_owned)
    }

    pub fn integer(&self, column: &str) -> Option<i64> {
        self.text(column)?.parse().ok()
    }

    /// Small enough for the store to add up.
    pub fn count(&self, column: &str) -> i64 {
        self.integer(column).unwrap_or(0).clamp(0, i32::MAX.into())
    }

    pub fn flag(&self, column: &str) -> bool {
        self.integer(column).is_some_and(|value| value != 0)
    }

    /// One of the upper-case names of an enum.
    pub fn named<T: DeserializeOwned>(&self, column: &str) -> Option<T> {
        serde_json::from_value(Value::String(self.text(column)?.trim().to_uppercase())).ok()
    }

    /// `None` for a zero date, and for the first and last years that stand in for "never".
    pub fn time(&self, column: &str) -> Option<DateTime<Utc>> {
        let local = NaiveDateTime::parse_from_str(&self.text(column)?, "%Y-%m-%d %H:%M:%S%.f").ok()?;
        // A time that the clocks skipped is read as the one that they went on to.
        let in_zone = |local| self.zone.from_local_datetime(&local).earliest();
        let time = in_zone(local).or_else(|| in_zone(local + TimeDelta::hours(1)))?;
        (1970..9999).contains(&time.year()).then(|| time.to_utc())
    }

    /// About how much memory the row takes.
    pub fn bytes(&self) -> usize {
        let length = |index| self.values.try_get_unchecked::<&[u8], usize>(index).map_or(0, <[u8]>::len);
        (0..self.values.len()).map(length).sum()
    }

    /// The source leaves such a value out, and says so in this column.
    pub fn check_size(&self) -> Result<(), Reason> {
        if self.flag("too_large") { Err("with a value over 16 MiB") } else { Ok(()) }
    }
}
