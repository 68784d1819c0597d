//! Drives the real parent and child logic through random interleavings and crashes, and checks the seven promises after
//! every step. `MIDCOURSE_SIMULATION_STEPS=1000000 cargo test simulation` runs it for longer.

mod disk;
mod moves;
mod promises;
mod world;

use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use world::{Fault, World};

const EPISODE: usize = 500;

fn explore(steps: usize, fault: Option<Fault>) -> Result<(), TestError<Vec<u64>>> {
    let config = Config {
        cases: steps.div_ceil(EPISODE) as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        // Changing one die changes the meaning of all that follow, so shrinking gains nothing.
        max_shrink_iters: 0,
        ..Config::default()
    };
    TestRunner::new(config).run(&vec(any::<u64>(), EPISODE), |dice| {
        let mut world = World::new(fault);
        dice.into_iter()
            .try_for_each(|die| world.play(die))
            .and_then(|()| world.wind_down())
            .map_err(TestCaseError::fail)
    })
}

#[test]
fn the_seven_promises_hold_in_every_interleaving_tried() {
    let steps = std::env::var("MIDCOURSE_SIMULATION_STEPS").map_or(30_000, |steps| steps.parse().unwrap());
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) = explore(steps, None) {
        panic!("{reason}");
    }
}

#[test]
fn planted_faults_are_caught() {
    for (fault, promises) in [
        (Fault::ForgottenDelivery, &["delivered once"][..]),
        (Fault::SkippedAck, &["one run at a time", "taking back loses nothing"]),
        (Fault::LateWrite, &["final is final"]),
    ] {
        let Err(TestError::Fail(reason, _)) = explore(500_000, Some(fault)) else { panic!("{fault:?} went unnoticed") };
        assert!(promises.iter().any(|promise| reason.message().starts_with(promise)), "{fault:?}: {reason}");
    }
}
