//! What a test of the runtime can ask of the stores that it starts on its own thread.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sea_orm::DbErr;

thread_local! {
    static LOSES_NEXT: Arc<AtomicBool> = Arc::default();
    static HAS_VIRTUAL_TIME: Cell<bool> = const { Cell::new(false) };
}

/// The next commit is stored but reported as failed, as when a connection drops at that moment.
pub fn lose_next_acknowledgement() {
    LOSES_NEXT.with(|loses| loses.store(true, Ordering::SeqCst));
}

/// The test's clock jumps by minutes, which must not look like a database that does not answer.
pub fn use_virtual_time() {
    HAS_VIRTUAL_TIME.set(true);
}

pub(crate) fn has_virtual_time() -> bool {
    HAS_VIRTUAL_TIME.get()
}

/// What a writer's acknowledgements pass through.
pub(crate) struct Acknowledgements(Arc<AtomicBool>);

impl Default for Acknowledgements {
    fn default() -> Self {
        Self(LOSES_NEXT.with(Arc::clone))
    }
}

impl Acknowledgements {
    pub fn acknowledge(&self) -> Result<(), DbErr> {
        let is_lost = self.0.swap(false, Ordering::SeqCst);
        if is_lost { Err(DbErr::Custom("the acknowledgement was lost".into())) } else { Ok(()) }
    }
}
