//! One model call, with its turn in the queue, its limits and its retries.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use entity::Usage;
use entity::message::Replay;
use futures::StreamExt;
use llm::{Chunk, Chunks, Failure, FailureKind, Request};
use protocol::Limits;
use protocol::limits::seconds;
use protocol::wire::Retry;
use tokio::time::{Instant, sleep};
use tracing::Span;

use super::{RunContext, RunReport};
use crate::journal::CommitSignal;
use crate::llm_actor::Complete;
use crate::metrics::GaugeGuard;
use crate::services::Services;
use crate::spans;

const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for longer is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(3_600);

pub(super) async fn call(run: &RunContext, request: Arc<Request>, mut committed: Option<CommitSignal>) {
    for attempt in 1.. {
        let Err(Failure { kind, message }) = attempt_reply(run, &request, committed.take()).await else { return };
        let fail = |error| run.report(RunReport::Failed { error, overflow: kind == FailureKind::Overflow });
        let delay = match kind {
            FailureKind::Retryable { retry_after } if attempt < ATTEMPTS => {
                retry_after.unwrap_or_else(|| backoff(attempt))
            }
            FailureKind::Retryable { .. } => return fail(format!("{message} (after {ATTEMPTS} attempts)")),
            FailureKind::Overflow | FailureKind::Permanent => return fail(message),
        };
        if delay > LONGEST_WAIT {
            return fail(format!("{message} (the provider asks to wait {} s)", delay.as_secs()));
        }
        run.report(RunReport::Retry(Retry { reason: message, attempt, delay_seconds: delay.as_secs_f64() }));
        sleep(delay).await;
    }
}

/// One attempt. It holds a slot only while it lasts, so backing off costs none.
async fn attempt_reply(
    run: &RunContext,
    request: &Arc<Request>,
    committed: Option<CommitSignal>,
) -> Result<(), Failure> {
    let Services { slots, models, metrics, .. } = &*run.services;
    let _slot = slots.acquire(run.tree.user).await;
    let chunks = run.llm.send(Complete(request.clone())).await;
    if let Some(committed) = committed {
        committed.wait().await;
    }
    let chunks = chunks.map_err(|_| retryable("The model client is gone.".into()))?;
    // The budget may have been spent while this call waited for its turn, or for a retry.
    run.tree.check_budget().map_err(|message| Failure { kind: FailureKind::Permanent, message })?;
    let (_open, began) = (GaugeGuard::new(&metrics.model_calls), Instant::now());
    let model = models.find(&request.model);
    let span = model.map_or_else(Span::none, |model| spans::model_call(&run.span, model));

    let ended = stream(run, chunks).await.map(|(usage, replay)| {
        let cost = model.and_then(|model| model.prices).map_or(0.0, |prices| prices.cost(usage));
        (Usage { cost_nanos: (cost * 1e9).round() as i64, ..usage }, replay)
    });
    let usage = ended.as_ref().ok().map(|(usage, _)| *usage);
    run.tree.spend(usage.map_or(0, |usage| usage.total()));
    spans::end_model_call(&span, usage);
    metrics.model_call(&request.model, began.elapsed(), usage);
    ended.map(|(usage, replay)| run.report(RunReport::Chunk(Chunk::Done { usage, replay })))
}

/// Reports each chunk but the last, which it returns once the connection is closed.
async fn stream(run: &RunContext, mut chunks: Chunks) -> Result<(Usage, Option<Replay>), Failure> {
    let limits = &run.services.limits;
    let (idle, mut size) = (seconds(limits.model_idle_secs), Size::default());
    let deadline = Instant::now() + seconds(limits.model_call_secs);
    // One timer that is put off, which costs far less than a new one for each chunk.
    let mut silence = pin!(sleep(idle));
    loop {
        let next = tokio::select! {
            biased;
            next = chunks.next() => next,
            () = &mut silence => {
                let message = format!("The model was silent for {} s (model_idle_secs).", limits.model_idle_secs);
                return Err(retryable(message));
            }
        };
        let now = Instant::now();
        if now > deadline {
            let message =
                format!("The model's reply did not end within {} s (model_call_secs).", limits.model_call_secs);
            return Err(Failure { kind: FailureKind::Permanent, message });
        }
        silence.as_mut().reset(now + idle);
        let chunk = next.unwrap_or_else(|| Err(retryable("The reply ended before it was whole.".into())))?;
        size.add(&chunk, limits).map_err(|message| Failure { kind: FailureKind::Permanent, message })?;
        match chunk {
            Chunk::Alive(_) => {}
            Chunk::Done { usage, replay } => return Ok((usage, replay)),
            chunk => run.report(RunReport::Chunk(chunk)),
        }
    }
}

fn backoff(attempt: u32) -> Duration {
    (FIRST_BACKOFF * 2u32.pow(attempt - 1)).mul_f64(rand::random_range(1.0..1.25))
}

fn retryable(message: String) -> Failure {
    Failure { kind: FailureKind::Retryable { retry_after: None }, message }
}

/// Ends a reply that would otherwise never end.
#[derive(Default)]
struct Size {
    bytes: usize,
    calls: usize,
}

impl Size {
    fn add(&mut self, chunk: &Chunk, limits: &Limits) -> Result<(), String> {
        self.bytes += match chunk {
            Chunk::Text(text) | Chunk::Thinking(text) | Chunk::Arguments { fragment: text, .. } => text.len(),
            Chunk::Call(call) => call.name.len() + call.arguments.len(),
            Chunk::Alive(bytes) => *bytes,
            Chunk::Done { .. } => 0,
        };
        self.calls += usize::from(matches!(chunk, Chunk::Call(_)));
        if self.bytes > limits.max_reply_bytes {
            return Err(format!("The model's reply passed {} bytes (max_reply_bytes).", limits.max_reply_bytes));
        }
        if self.calls > limits.max_tool_calls {
            return Err(format!("The model's reply passed {} tool calls (max_tool_calls).", limits.max_tool_calls));
        }
        Ok(())
    }
}
