//! A command as the tools see it: what it has printed, how it ended, and the means to stop it.

use std::time::Duration;

use protocol::ToolProgress;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::command::Printed;

const DELTA_INTERVAL: Duration = Duration::from_millis(100);
const MAX_DELTA_BYTES: usize = 16 << 10;
/// How much of the output's end is searched for the cause of a failure.
const LAST_WORDS_BYTES: usize = 8 << 10;

/// Is told what a call does before its end.
pub type ProgressSink = Box<dyn Fn(ToolProgress) + Send + Sync>;

pub(super) struct Process {
    state: watch::Sender<State>,
    pub stop: CancellationToken,
}

#[derive(Default)]
struct State {
    printed: Printed,
    /// `exit_code` and whatever else the result says of its end.
    ending: Option<Value>,
}

impl Process {
    pub fn new(stop: CancellationToken) -> Self {
        Self { state: watch::Sender::default(), stop }
    }

    pub fn print(&self, text: &str) {
        self.state.send_modify(|state| state.printed.push(text));
    }

    pub fn last_words(&self) -> String {
        self.state.borrow().printed.since(0, LAST_WORDS_BYTES)
    }

    pub fn end(&self, ending: Value) {
        self.state.send_modify(|state| state.ending = Some(ending));
    }

    pub fn is_running(&self) -> bool {
        self.state.borrow().ending.is_none()
    }

    /// Returns once it has ended, or its unread output has the text `until`.
    pub async fn wait(&self, until: Option<&str>) {
        let mut searched = 0;
        let is_over = |state: &State| {
            let from = std::mem::replace(&mut searched, state.printed.end());
            state.ending.is_some() || until.is_some_and(|text| state.printed.has_unread(text, from))
        };
        let _ = self.state.subscribe().wait_for(is_over).await;
    }

    pub fn has_unread(&self, text: &str) -> bool {
        self.state.borrow().printed.has_unread(text, 0)
    }

    /// How it ended, if it has, and the output since the last time.
    pub fn take_result(&self) -> Value {
        let mut result = json!({});
        self.state.send_if_modified(|state| {
            result = state.ending.clone().unwrap_or_else(|| json!({}));
            result["output"] = state.printed.take_unread().into();
            false
        });
        result
    }

    /// Shows the unread output to a call's watchers while `work` goes on.
    pub async fn stream_during<T>(&self, sink: Option<&ProgressSink>, work: impl Future<Output = T>) -> T {
        let Some(report) = sink else { return work.await };
        let mut updates = self.state.subscribe();
        let mut sent = updates.borrow().printed.unread_from();
        let send = |sent: &mut u64| {
            let state = self.state.borrow();
            if state.printed.end() > *sent {
                let position = std::mem::replace(sent, state.printed.end());
                report(ToolProgress::Printed(state.printed.since(position, MAX_DELTA_BYTES)));
            }
        };
        let stream = async {
            loop {
                let _ = updates.wait_for(|state| state.printed.end() > sent).await;
                send(&mut sent);
                tokio::time::sleep(DELTA_INTERVAL).await;
            }
        };
        let done = tokio::select! {
            biased;
            done = work => done,
            never = stream => never,
        };
        send(&mut sent);
        done
    }
}
