//! One model call: its turn at the endpoint, its slot, and what follows each failed attempt.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use entity::run_error::Advice;
use futures::FutureExt;
use llm::{Admission, Busy, Endpoint, Failure, FailureKind, Model, Request};
use protocol::limits::seconds;
use protocol::wire::{ModelWait, Retry, WaitReason};
use tokio::time::{Instant, sleep};

use super::attempt::attempt;
use super::{RunContext, RunReport, images};
use crate::journal::CommitSignal;
use crate::llm_actor::Complete;
use crate::slots::Slot;

const ATTEMPTS: usize = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for longer is not waited for, unless `model_patience_secs` is longer still.
const LONGEST_WAIT: Duration = Duration::from_secs(3_600);

struct ModelCall<'a> {
    run: &'a RunContext,
    model: &'a Arc<Model>,
    endpoint: Endpoint,
    request: Arc<Request>,
    /// Until the step that ordered the call is stored, its request is sent but for the last byte.
    committed: Option<CommitSignal>,
    /// When the call first had to wait for a busy provider.
    busy_since: Option<Instant>,
    /// Whether the session has been told of a wait, and not of its end.
    is_waiting: bool,
}

pub(super) async fn call(run: &RunContext, mut request: Arc<Request>, mut committed: Option<CommitSignal>) {
    let ended = async {
        let Some(model) = &run.tree.model(&request.model) else {
            let failure =
                Failure::new(FailureKind::Permanent, format!("No model named \"{}\" is configured.", request.model));
            return Err(failure.with_advice(Advice::AddModel));
        };
        if model.images != Some(false) {
            images::load(run, &mut request, &mut committed).await?;
        }
        let endpoint = run.services.endpoints.of(model);
        ModelCall { run, model, endpoint, request, committed, busy_since: None, is_waiting: false }.make().await
    };
    if let Err(failure) = ended.await {
        run.report(RunReport::Failed(failure));
    }
}

impl ModelCall<'_> {
    async fn make(&mut self) -> Result<(), Failure> {
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_BACKOFF).with_max_times(ATTEMPTS - 1);
        let (mut backoff, mut attempts) = (backoff.with_jitter().build(), 0);
        loop {
            let Err((failure, mut admission)) = self.attempt().await? else { return Ok(()) };
            attempts += 1;
            let (busy, asked) = match failure.kind {
                FailureKind::Busy { cause, retry_after } => (Some(cause), retry_after),
                FailureKind::Unreached if self.endpoint.has_answered() => (Some(Busy::Unavailable), None),
                FailureKind::Unreached => (None, None),
                FailureKind::Retryable { retry_after } => (None, retry_after),
                FailureKind::Adjusted => (None, Some(Duration::ZERO)),
                FailureKind::Refused(_) | FailureKind::Overflow | FailureKind::Permanent => return Err(failure),
            };
            if let Some(asked) = asked.filter(|asked| *asked > LONGEST_WAIT.max(self.patience())) {
                return Err(with_remark(failure, &format!("the provider asks to wait {} s", asked.as_secs())));
            }
            let retry = |delay: Duration| {
                RunReport::Retry(Retry {
                    reason: failure.message.clone(),
                    attempt: attempts,
                    delay_seconds: delay.as_secs_f64(),
                })
            };
            if let Some(busy) = busy {
                admission.refused(busy, asked, &failure);
                self.run.report(retry(self.endpoint.pause().unwrap_or_default()));
                continue;
            }

            drop(admission);
            let Some(delay) = backoff.next().map(|delay| asked.unwrap_or(delay)) else {
                return Err(with_remark(failure, &format!("after {attempts} attempts")));
            };
            // Putting a request right is no retry that a watcher needs to hear of.
            if failure.kind != FailureKind::Adjusted {
                self.run.report(retry(delay));
                self.report_wait(WaitReason::Retry, Some(failure), Some(delay));
                sleep(delay).await;
            }
        }
    }

    /// The outer error ends the call before a request is sent. The slot is held only while one is open.
    async fn attempt(&mut self) -> Result<Result<(), (Failure, Admission)>, Failure> {
        loop {
            let mut admission = self.wait_for_endpoint().await?;
            let _slot = self.wait_for_slot().await;
            let permanent = |message: String| Failure::new(FailureKind::Permanent, message);
            // The endpoint may have been paused, or the budget spent, while this call waited.
            self.run.tree.check_budget().map_err(permanent)?;
            if !admission.is_valid() {
                continue;
            }
            let chunks = self.run.llm.send(Complete(self.model.clone(), self.request.clone())).await;
            if let Some(committed) = self.committed.take() {
                committed.wait().await;
            }
            let chunks =
                chunks.map_err(|_| permanent("The model client is gone.".into()).with_advice(Advice::RestartServer))?;
            if std::mem::take(&mut self.is_waiting) {
                self.run.report(RunReport::Wait(None));
            }
            return Ok(attempt(self.run, self.model, chunks, &mut admission)
                .await
                .map_err(|failure| (failure, admission)));
        }
    }

    async fn wait_for_endpoint(&mut self) -> Result<Admission, Failure> {
        let queued = match self.endpoint.enter(self.request.priority) {
            Ok(admission) => return Ok(admission),
            Err(queued) => queued,
        };
        self.report_wait(WaitReason::ProviderBusy, self.endpoint.last_refusal(), self.endpoint.pause());
        let since = *self.busy_since.get_or_insert_with(Instant::now);
        // Boxed, so that a call that never waits does not carry the room for it.
        Box::pin(queued.admitted(since, self.patience())).await.ok_or_else(|| {
            let (message, quote) = words_of(self.endpoint.last_refusal());
            let failure = Failure { quote, ..Failure::new(FailureKind::Permanent, message) };
            with_remark(failure, &format!("no call has got through for {} s", self.patience().as_secs_f64()))
                .with_advice(Advice::CheckRateLimits)
        })
    }

    async fn wait_for_slot(&mut self) -> Slot {
        let run = self.run;
        let mut turn = pin!(run.services.slots.acquire(run.tree.user));
        match turn.as_mut().now_or_never() {
            Some(slot) => slot,
            None => {
                self.report_wait(WaitReason::Slot, None, None);
                turn.await
            }
        }
    }

    fn report_wait(&mut self, reason: WaitReason, cause: Option<Failure>, length: Option<Duration>) {
        let (detail, quote) = words_of(cause);
        self.is_waiting = true;
        self.run.report(RunReport::Wait(Some(ModelWait::starting_now(reason, detail, quote, length))));
    }

    fn patience(&self) -> Duration {
        seconds(self.run.services.limits.model_patience_secs)
    }
}

fn words_of(failure: Option<Failure>) -> (String, Option<String>) {
    failure.map(|failure| (failure.message, failure.quote)).unwrap_or_default()
}

fn with_remark(failure: Failure, remark: &str) -> Failure {
    Failure { message: format!("{} ({remark})", failure.message), ..failure }
}
