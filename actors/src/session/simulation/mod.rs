//! Drives the real parent, child, run and journal through random interleavings and crashes, and checks the seven
//! promises after every step. `MIDCOURSE_SIMULATION_STEPS` makes it longer, and `MIDCOURSE_SIMULATION_SEED` is a
//! number or `fresh`.

mod disk;
mod moves;
mod promises;
mod run;
mod scripts;
mod task;
mod world;

use std::env;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use actix::System;
use futures::FutureExt;
use llm::{Model, Models};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::services::Services;
use crate::tests::rig::limits;
use crate::{Config, Runtime};
use disk::Disk;
use promises::Broken;
use world::World;

/// The steps of one tree. Each has the seed after that of the last.
const EPISODE: u64 = 1_000;

#[test]
fn the_seven_promises_hold_in_every_interleaving_tried() {
    let steps: u64 = env::var("MIDCOURSE_SIMULATION_STEPS").map_or(100_000, |steps| steps.parse().unwrap());
    let first: u64 = match env::var("MIDCOURSE_SIMULATION_SEED").as_deref() {
        Ok("fresh") => rand::random::<u32>().into(),
        Ok(seed) => seed.parse().expect("the seed is a number or `fresh`"),
        Err(_) => 1,
    };
    println!("{steps} steps from seed {first}");

    with_services(json!({"max_subagents": 3, "max_model_calls": 3, "model_idle_secs": 90}), async |services| {
        let mut tally = Tally::default();
        for seed in (0..steps.div_ceil(EPISODE)).map(|index| first.wrapping_add(index)) {
            let played = AssertUnwindSafe(episode(services, seed, &mut tally)).catch_unwind().await;
            if let Err(broken) = played.unwrap_or_else(|_| Err("a session has panicked".into())) {
                panic!("{broken}\nMIDCOURSE_SIMULATION_SEED={seed} repeats it.");
            }
        }
        println!("{tally:?}");
    });
}

/// The runs take their slots and limits from a runtime, which loads no tree.
fn with_services(changed_limits: Value, body: impl AsyncFnOnce(&Arc<Services>)) {
    let folder = tempfile::tempdir().unwrap();
    let config = Config {
        limits: limits(changed_limits),
        ..Config::new(folder.path().into(), Models::new(Model::demo(), Vec::new()))
    };
    // Unconstrained, or tokio would make the runs yield at moments that no seed decides.
    System::new().block_on(tokio::task::unconstrained(async {
        let runtime = Runtime::start_on(Vec::new(), config).await.unwrap();
        tokio::time::pause();
        body(&runtime.services).await;
    }));
}

/// How often each kind of thing has happened, which shows what a run has covered.
#[derive(Debug, Default)]
struct Tally {
    crashes: usize,
    executions: usize,
    corrections: usize,
    hints: usize,
    rewinds: usize,
}

async fn episode(services: &Arc<Services>, seed: u64, tally: &mut Tally) -> Result<(), Broken> {
    let (mut world, mut dice) = (World::new(services), Xoshiro256PlusPlus::seed_from_u64(seed));
    for _ in 0..EPISODE {
        world.play(dice.next_u64()).await?;
    }
    world.wind_down().await?;

    let Disk { executions, messages, rewinds, .. } = &world.disk;
    tally.crashes += world.crashes;
    tally.executions += executions.len();
    tally.corrections += executions.values().filter(|row| row.first_task_id.is_some()).count();
    tally.hints += messages.values().filter(|row| row.metadata.as_ref().is_some_and(|it| it.hint)).count();
    tally.rewinds += rewinds.len();
    Ok(())
}
