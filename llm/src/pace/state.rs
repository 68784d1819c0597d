//! When the next call may go to an endpoint. It has no clock and no queue of its own.

use std::time::Duration;

use tokio::time::Instant;

use crate::Busy;

/// Calls a second, after a probe has got through to an endpoint whose limit is not known.
const FIRST_RATE: f64 = 3.0;
const LOWEST_RATE: f64 = 0.1;
/// A probe that is not refused within this time is probably being worked on, so another may follow it.
const PROBE_TIME: Duration = Duration::from_secs(2);
/// The longest pause that the provider has not asked for.
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// Every call goes at once.
    Open,
    /// No call goes before this time, and then one, as a probe.
    Paused {
        until: Instant,
    },
    Probing {
        since: Instant,
    },
    /// Calls are spaced out, less and less as time passes.
    Spaced {
        since: Instant,
        last_call: Instant,
    },
}

/// Counts an endpoint's pauses. The answer to a call that was let in before the latest one is old news.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Epoch(u64);

#[derive(Debug)]
pub(super) struct Pace {
    state: State,
    epoch: Epoch,
    /// Calls a second, at the start of `Spaced`.
    rate: f64,
    /// Until a rate limit has been met, each accepted call raises the rate.
    has_met_limit: bool,
    /// The calls accepted since the last pause ended or, while the endpoint is open, in the latest second.
    accepted: u32,
    counted_since: Option<Instant>,
    /// The most calls a second that have lately got through, pauses included. Some providers refuse a share of the
    /// calls at any rate, and slowing down for each of those would bring everything to a halt.
    proven_rate: f64,
    last_refusal: Busy,
    last_pause: Duration,
    refused_probes: u32,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            state: State::Open,
            epoch: Epoch(0),
            rate: FIRST_RATE,
            has_met_limit: false,
            accepted: 0,
            counted_since: None,
            proven_rate: 0.0,
            last_refusal: Busy::Unavailable,
            last_pause: Duration::ZERO,
            refused_probes: 0,
        }
    }
}

impl Pace {
    /// Lets one call in, or says when to ask again.
    pub fn admit(&mut self, now: Instant) -> Result<Epoch, Instant> {
        if let Some(next) = self.next_call(now).filter(|next| *next > now) {
            return Err(next);
        }
        self.state = match self.state {
            State::Paused { .. } | State::Probing { .. } => State::Probing { since: now },
            State::Spaced { since, .. } if self.growth(since, now) < 1_000.0 => State::Spaced { since, last_call: now },
            State::Spaced { .. } | State::Open => State::Open,
        };
        Ok(self.epoch)
    }

    /// The endpoint has begun its reply.
    pub fn accepted(&mut self, epoch: Epoch, now: Instant) {
        let counted_for = self.counted_since.map_or(f64::MAX, |since| (now - since).as_secs_f64());
        match self.state {
            State::Open if counted_for > 1.0 => (self.accepted, self.counted_since) = (0, Some(now)),
            State::Probing { since } if epoch == self.epoch => {
                let measured = f64::from(self.accepted) / counted_for.max(1.0);
                self.proven_rate = measured.max(self.proven_rate * if self.accepted > 1 { 0.99 } else { 0.9 });
                self.rate = self.rate.max(self.proven_rate);
                self.has_met_limit |= self.proven_rate > FIRST_RATE && self.last_refusal == Busy::RateLimited;
                (self.accepted, self.counted_since, self.refused_probes) = (0, Some(now), 0);
                self.state = State::Spaced { since: now, last_call: since };
            }
            State::Spaced { .. } if !self.has_met_limit => self.rate += 1.0,
            _ => {}
        }
        self.accepted = self.accepted.saturating_add(1);
    }

    pub fn refused(&mut self, epoch: Epoch, busy: Busy, retry_after: Option<Duration>, now: Instant) {
        if epoch != self.epoch {
            if let (State::Paused { until }, Some(wait)) = (&mut self.state, retry_after) {
                *until = (now + wait).max(*until);
            }
            // Several refusals at once show that the proven rate was only a burst.
            self.proven_rate *= 0.95;
            return;
        }
        match (self.state, busy) {
            (State::Paused { .. } | State::Probing { .. }, _) => self.refused_probes += 1,
            (State::Open, _) => (self.rate, self.proven_rate, self.has_met_limit) = (FIRST_RATE, 0.0, false),
            (State::Spaced { .. }, Busy::Unavailable) => (self.rate, self.has_met_limit) = (FIRST_RATE, false),
            (State::Spaced { since, .. }, Busy::RateLimited) => {
                // The sooner the refusal comes, the further the rate is above the limit.
                let share = match self.accepted {
                    ..=1 => 0.5,
                    2..20 => 0.75,
                    _ => 0.95,
                };
                (self.rate, self.has_met_limit) =
                    ((self.rate * self.growth(since, now) * share).max(LOWEST_RATE), true);
            }
        }
        let backoff = Duration::from_secs_f64(self.rate.recip().clamp(0.1, 1.0)) * (1 << self.refused_probes.min(7));
        // A provider that keeps asking for no wait at all must not be called in a tight loop.
        let asked = retry_after.map(|wait| wait.max(backoff.min(LONGEST_BACKOFF) / 10));
        self.last_pause = asked.unwrap_or(backoff.min(LONGEST_BACKOFF));
        self.state = State::Paused { until: now + self.last_pause };
        self.last_refusal = busy;
        self.epoch.0 += 1;
    }

    /// A call has ended without showing whether the endpoint is busy. If it was the probe, another takes its place.
    pub fn abandoned(&mut self, epoch: Epoch, now: Instant) {
        if epoch == self.epoch && matches!(self.state, State::Probing { .. }) {
            self.state = State::Paused { until: now };
        }
    }

    /// Lets the next call probe at once.
    pub fn end_pause(&mut self, now: Instant) {
        if let State::Paused { until } = &mut self.state {
            *until = now;
        }
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn paused_until(&self) -> Option<Instant> {
        if let State::Paused { until } = self.state { Some(until) } else { None }
    }

    /// The provider may be turning away one call only, for its model or its size, so probes do not all come from the front.
    pub fn wants_another_probe(&self) -> bool {
        self.refused_probes > 4 && self.refused_probes.is_multiple_of(4)
    }

    fn next_call(&self, now: Instant) -> Option<Instant> {
        match self.state {
            State::Open => None,
            State::Paused { until } => Some(until),
            State::Probing { since } => Some(since + PROBE_TIME),
            State::Spaced { since, last_call, .. } => {
                Some(last_call + Duration::from_secs_f64((self.rate * self.growth(since, now)).recip()))
            }
        }
    }

    /// Slow at first, to stay just below a limit, and then fast, in case it is gone. Slower where a refusal costs more.
    fn growth(&self, since: Instant, now: Instant) -> f64 {
        let scale = (self.last_pause.as_secs_f64() * 60.0).clamp(20.0, 60.0);
        ((now - since).as_secs_f64() / scale).powi(2).min(10.0).exp()
    }
}
