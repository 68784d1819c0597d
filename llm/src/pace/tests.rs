//! The pace against providers of several habits, on virtual time.

use std::cell::{Cell, RefCell};

use futures::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::Api;

const PATIENCE: Duration = Duration::from_secs(900);
const LATENCY: Duration = Duration::from_millis(20);

/// Takes the time of a request, and the times of those that were accepted. Gives the seconds until it would be.
type Limit = fn(f64, &[f64]) -> f64;

struct Provider {
    endpoint: Endpoint,
    limit: Limit,
    busy: Busy,
    retry_after: fn(f64) -> Option<f64>,
    began: Instant,
    accepted: RefCell<Vec<f64>>,
    refused: Cell<usize>,
}

impl Provider {
    fn new(limit: Limit) -> Self {
        let (endpoint, accepted, refused) = Default::default();
        Self {
            endpoint,
            limit,
            busy: Busy::RateLimited,
            retry_after: |_| None,
            began: Instant::now(),
            accepted,
            refused,
        }
    }

    /// When the call got through, if it did.
    async fn call(&self, priority: Priority, after: Duration) -> Option<f64> {
        sleep(after).await;
        let since = Instant::now();
        loop {
            let mut admission = match self.endpoint.enter(priority) {
                Ok(admission) => admission,
                Err(queued) => queued.admitted(since, PATIENCE).await?,
            };
            let now = self.began.elapsed().as_secs_f64();
            let wait = (self.limit)(now, &self.accepted.borrow());
            self.accepted.borrow_mut().extend((wait <= 0.0).then_some(now));
            sleep(LATENCY).await;
            if wait <= 0.0 {
                admission.accepted();
                return Some(now);
            }
            self.refused.set(self.refused.get() + 1);
            admission.refused(
                self.busy,
                (self.retry_after)(wait).map(Duration::from_secs_f64),
                &Failure::retryable("busy"),
            );
        }
    }

    /// Children that start a millisecond apart. Returns when the last got through.
    async fn fan_out(&self, count: u64) -> f64 {
        let calls = (0..count).map(|child| self.call(Priority::Child, Duration::from_millis(child)));
        join_all(calls).await.into_iter().map(Option::unwrap).fold(0.0, f64::max)
    }
}

fn bucket(size: f64, now: f64, accepted: &[f64]) -> f64 {
    let full_at = accepted.iter().fold(0.0, |full_at: f64, time| full_at.max(*time) + 0.1);
    full_at - (size - 1.0) * 0.1 - now
}

#[tokio::test(start_paused = true)]
async fn two_hundred_calls_at_ten_a_second_take_little_more_than_the_least_time() {
    let limits: [(&str, Limit); 3] = [
        ("token bucket", |now, accepted| bucket(10.0, now, accepted)),
        ("sliding window", |now, accepted| accepted.iter().rev().nth(9).map_or(0.0, |tenth| tenth + 1.0 - now)),
        ("fixed window", |now, accepted| match accepted.iter().rev().nth(9) {
            Some(tenth) if tenth.floor() == now.floor() => now.floor() + 1.0 - now,
            _ => 0.0,
        }),
    ];
    for (name, limit) in limits {
        for (hint, retry_after) in [|_| None, |_| Some(1.0), Some].into_iter().enumerate() {
            let provider = Provider { retry_after, ..Provider::new(limit) };
            let (took, refused) = (provider.fan_out(200).await, provider.refused.get());
            assert!(took < 1.25 * 19.0 && refused < 50, "{name}, hint {hint}: {took} s, {refused} refused");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_got_through_is_not_taken_for_the_rate() {
    let provider =
        Provider { retry_after: |_| Some(1.0), ..Provider::new(|now, accepted| bucket(200.0, now, accepted)) };
    let (took, refused) = (provider.fan_out(600).await, provider.refused.get());
    assert!(took < 1.25 * 40.0 && refused < 150, "{took} s, {refused} refused");
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_refuses_some_calls_at_any_rate_does_not_bring_the_rest_to_a_halt() {
    for busy in [Busy::RateLimited, Busy::Unavailable] {
        let one_in_ten = |now: f64, _: &[f64]| f64::from(((now * 1e3) as u64).wrapping_mul(2_654_435_761) % 1009 < 100);
        let took = Provider { busy, ..Provider::new(one_in_ten) }.fan_out(200).await;
        assert!(took < 90.0, "{busy:?}: {took} s");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_probed_by_one_call_at_a_time_and_then_everyone_goes_on() {
    let provider = Provider { busy: Busy::Unavailable, ..Provider::new(|now, _| 60.0 - now) };
    let (took, refused) = (provider.fan_out(200).await, provider.refused.get());
    assert!(took < 80.0 && refused < 40, "{took} s, {refused} refused");
}

#[tokio::test(start_paused = true)]
async fn corrections_go_first_and_then_parents() {
    let provider = Provider { retry_after: Some, ..Provider::new(|now, _| 5.0 - now) };
    let late =
        [Priority::Child, Priority::Parent, Priority::Correction].map(|priority| provider.call(priority, LATENCY * 9));
    let (_, times) = tokio::join!(provider.fan_out(10), join_all(late));
    let accepted = provider.accepted.borrow();
    assert_eq!(times, [12, 1, 0].map(|place| Some(accepted[place])));
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_is_always_refused_does_not_keep_children_from_probing() {
    let endpoint = Endpoint::default();
    let Ok(mut first) = endpoint.enter(Priority::Parent) else { panic!("a new endpoint is open") };
    first.refused(Busy::Unavailable, None, &Failure::retryable("busy"));
    let Err(child) = endpoint.enter(Priority::Child) else { panic!("the endpoint is paused") };
    let parent = async {
        while let Err(queued) = endpoint.enter(Priority::Parent) {
            queued.admitted(Instant::now(), PATIENCE).await.unwrap().refused(
                Busy::Unavailable,
                None,
                &Failure::retryable("busy"),
            );
        }
    };
    tokio::select! {
        admission = child.admitted(Instant::now(), PATIENCE) => assert!(admission.is_some()),
        () = parent => panic!("the parent went past the queue"),
    }
}

#[tokio::test(start_paused = true)]
async fn patience_ends_only_when_nothing_gets_through() {
    let down = Provider::new(|_, _| 1.0);
    assert_eq!(down.call(Priority::Child, Duration::ZERO).await, None);
    assert_eq!(down.began.elapsed().as_secs(), PATIENCE.as_secs());

    let slow = Provider::new(|now, accepted| accepted.last().map_or(0.0, |last| last + 600.0 - now));
    assert!(slow.fan_out(4).await >= 1_800.0);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_stopped_or_silent_holds_nobody_up_for_long() {
    for (is_stopped, seconds) in [(true, 0), (false, 2)] {
        let endpoint = Endpoint::default();
        endpoint.enter(Priority::Child).ok().unwrap().refused(Busy::RateLimited, None, &Failure::retryable("busy"));
        let [first, second] = [(); 2].map(|()| endpoint.enter(Priority::Child).err().unwrap());
        let _probe = first.admitted(Instant::now(), PATIENCE).await.filter(|_| !is_stopped);
        let since = Instant::now();
        second.admitted(since, PATIENCE).await.unwrap();
        assert_eq!(since.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_has_recovered_spaces_nothing_out() {
    let provider = Provider::new(|now, _| 0.01 - now);
    provider.fan_out(1).await;
    sleep(Duration::from_secs(60)).await;
    assert!((0..1_000).all(|_| provider.endpoint.enter(Priority::Child).is_ok()));
}

#[tokio::test(start_paused = true)]
async fn a_pause_holds_the_models_of_one_url_and_key_and_no_others() {
    let (endpoints, model) = (Endpoints::default(), |name, url| Model::new(name, Api::Chat, url));
    endpoints.of(&model("a", "one")).enter(Priority::Child).ok().unwrap().refused(
        Busy::RateLimited,
        None,
        &Failure::retryable("busy"),
    );
    let mut other_key = model("a", "one");
    other_key.key = Some("other".into());
    let is_open = |model| endpoints.of(&model).enter(Priority::Child).is_ok();
    assert_eq!([model("a", "two"), other_key, model("b", "one")].map(is_open), [true, true, false]);
}
