//! Kills the server again and again under load, and then checks the promises on all that it has stored.
//!
//! `MIDCOURSE_CHAOS_KILLS=500 cargo test --test e2e chaos -- --nocapture` runs longer. `MIDCOURSE_CHAOS_SEED` is the
//! first seed, and `MIDCOURSE_CHAOS_EVENTS` the most events between two kills. The seeds fix what is chosen, but not how
//! the server's threads interleave.

mod clients;
mod clock;
mod model;
mod promises;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Rig, within};
use clients::{Client, Role};
use clock::Clock;
use promises::Tally;

/// More kills start afresh with the next seed, so that histories stay short.
const KILLS_PER_SEED: u64 = 20;

#[tokio::test]
async fn the_promises_hold_across_kills_at_random_moments() {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let (kills, first) = (setting("MIDCOURSE_CHAOS_KILLS", 6), setting("MIDCOURSE_CHAOS_SEED", 0));
    let (most_events, mut tally) = (setting("MIDCOURSE_CHAOS_EVENTS", 120), Tally::default());
    for (seed, done) in (first..).zip((0..kills).step_by(KILLS_PER_SEED as usize)) {
        endure(seed, KILLS_PER_SEED.min(kills - done), most_events, &mut tally).await;
        println!("After seed {seed}: {tally:?}");
    }
}

async fn endure(seed: u64, kills: u64, most_events: u64, tally: &mut Tally) {
    let (mut rig, mut random) = (Rig::serving_with(&[("log", "warn")]).await, StdRng::seed_from_u64(seed));
    let (workspace, clock) = (rig.folder().join("workspace"), Clock::default());
    fs::create_dir(&workspace).unwrap();
    let mut clients = Vec::new();
    for role in [Role::User, Role::User, Role::User, Role::Program] {
        let session = rig.session_with(json!({"permissionLevel": "FULL", "workspace": workspace})).await;
        clients.push(Client::new(role, session, random.random()));
    }
    let model = tokio::spawn(model::play(rig.model.clone(), clock.clone(), random.random()));

    let (mut processes, mut frames) = (Processes::watch(&workspace), Vec::new());
    for _ in 0..kills {
        let moment = clock.after(random.random_range(1..=most_events));
        frames.extend(load_and_kill(&mut rig, &mut clients, &clock, moment).await);
        let of_the_dead_server = std::mem::replace(&mut processes, Processes::watch(&workspace));
        rig.serve().await;
        of_the_dead_server.assert_ended();
    }

    clock.end();
    join_all(clients.iter_mut().map(|client| client.finish(&rig))).await;
    processes.assert_ended();
    model.abort();
    assert!(model.await.unwrap_err().is_cancelled());
    assert!(!["panicked", "ERROR"].iter().any(|sign| rig.log().contains(sign)), "the log reports a fault");
    tally.add("kills", kills as usize);
    promises::check(&rig, &clients, &frames, &workspace, tally).await;
}

/// Returns the frames that a watcher of every tree has got.
async fn load_and_kill(rig: &mut Rig, clients: &mut [Client], clock: &Clock, moment: impl Future) -> Vec<Value> {
    let (api, mut watcher) = (rig.with_token(&rig.token), rig.socket().await);
    for client in &*clients {
        watcher.send(json!({"type": "subscribe", "sessionId": client.session})).await;
    }
    let kill = async {
        within("the moment to kill", moment).await;
        assert_eq!(rig.signal(Signal::KILL).await.signal(), Some(9), "the server had ended by itself");
    };
    tokio::select! {
        _ = join_all(clients.iter_mut().map(|client| client.work(&api, clock))) => unreachable!(),
        _ = async { tokio::join!(kill, watcher.closed()) } => watcher.events,
    }
}

/// The reading end of the FIFO `alive`, which every process of every command holds open.
struct Processes(File);

impl Processes {
    /// Commands that start from now on find a new FIFO.
    fn watch(workspace: &Path) -> Self {
        let fresh = workspace.join("fresh");
        assert!(Command::new("mkfifo").arg(&fresh).status().unwrap().success());
        let fifo = rustix::fs::open(&fresh, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
        fs::rename(fresh, workspace.join("alive")).unwrap();
        Self(fifo.unwrap().into())
    }

    fn assert_ended(mut self) {
        self.0.read_to_end(&mut Vec::new()).expect("a process is left");
    }
}
