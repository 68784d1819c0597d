//! One attempt at a model's reply: its stream, the limits on that, and its tokens.

use std::pin::pin;

use entity::Usage;
use entity::run_error::Advice;
use futures::StreamExt;
use llm::{Admission, Chunk, Chunks, Failure, FailureKind, Model};
use protocol::Limits;
use protocol::limits::seconds;
use tokio::time::{Instant, sleep};

use super::{RunContext, RunReport};
use crate::metrics::GaugeGuard;
use crate::spans;

/// Sends the request, and reports its reply.
pub(super) async fn attempt(
    run: &RunContext,
    model: &Model,
    chunks: Chunks,
    admission: &mut Admission,
) -> Result<(), Failure> {
    let metrics = &run.services.metrics;
    let (_open, began, span) =
        (GaugeGuard::new(&metrics.model_calls), Instant::now(), spans::model_call(&run.span, model));
    let mut usage = Usage::default();
    let last_chunk = stream(run, chunks, admission, &mut usage).await;
    usage.cost_nanos = (model.cost(usage) * 1e9).round() as i64;
    run.tree.spend(usage.total());
    spans::end_model_call(&span, last_chunk.is_ok().then_some(usage));
    metrics.model_call(&model.name, began.elapsed(), last_chunk.is_ok().then_some(usage));
    match &last_chunk {
        Err(_) if usage.total() > 0 => run.report(RunReport::Spent(usage)),
        _ => {}
    }
    if let Chunk::Done { replay, finish_reason, .. } = last_chunk? {
        run.report(RunReport::Chunk(Chunk::Done { usage, replay, finish_reason }));
    }
    Ok(())
}

/// Reports each chunk but the last, which it returns once the connection is closed.
async fn stream(
    run: &RunContext,
    mut chunks: Chunks,
    admission: &mut Admission,
    usage: &mut Usage,
) -> Result<Chunk, Failure> {
    let limits = &run.services.limits;
    let (idle, mut size) = (seconds(limits.model_idle_secs), Size::default());
    let deadline = Instant::now() + seconds(limits.model_call_secs);
    // One timer that is put off, which costs far less than a new one for each chunk.
    let mut silence = pin!(sleep(idle));
    let retryable = |message| Failure::new(FailureKind::Retryable { retry_after: None }, message);
    let past_limit = |message| Failure::new(FailureKind::Permanent, message).with_advice(Advice::RaiseReplyLimit);
    loop {
        let next = tokio::select! {
            biased;
            next = chunks.next() => next,
            () = &mut silence => {
                let message = format!("The model was silent for {} s (model_idle_secs).", limits.model_idle_secs);
                return Err(retryable(message).with_advice(Advice::RaiseIdleLimit));
            }
        };
        let now = Instant::now();
        if now > deadline {
            return Err(past_limit(format!(
                "The model's reply did not end within {} s (model_call_secs).",
                limits.model_call_secs
            )));
        }
        silence.as_mut().reset(now + idle);
        let chunk = next.unwrap_or_else(|| Err(retryable("The reply ended before it was whole.".into())))?;
        admission.accepted();
        size.add(&chunk, limits).map_err(past_limit)?;
        match chunk {
            Chunk::Alive(_) => {}
            Chunk::Usage(so_far) => *usage = so_far,
            Chunk::Done { usage: total, .. } => {
                *usage = total;
                return Ok(chunk);
            }
            chunk => run.report(RunReport::Chunk(chunk)),
        }
    }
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
            Chunk::Usage(_) | Chunk::Done { .. } => 0,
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
