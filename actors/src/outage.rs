//! Halts every tree while PostgreSQL is out of reach, and resumes them when it is back.
//!
//! A server that has lost its connection has lost its lock, so another may resume its runs. Nor could it check a
//! user's request to stop them. So no command runs on without the database.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::Error;
use crate::directory::{Close, Directory, Reopen, Route};
use crate::services::Services;
use crate::session::Command;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Less than the time after which PostgreSQL frees the lock of a silent connection.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

pub(crate) async fn ride_out(services: Arc<Services>, directory: Addr<Directory>) {
    loop {
        let error = until_failing(&services).await;
        tracing::warn!(%error, "Every run is halted until the database is back");
        *services.outage.lock() = Err(error);
        halt(&services, &directory).await;

        while let Err(error) = resume(&services, &directory).await {
            tracing::debug!(%error, "The database is not back yet");
            sleep(CHECK_INTERVAL).await;
        }
        *services.outage.lock() = Ok(());
        tracing::info!("The runs resume");
    }
}

/// Only a statement shows that a connection is gone. This one also makes a lost connection take its lock again.
async fn until_failing(services: &Services) -> Error {
    loop {
        sleep(CHECK_INTERVAL).await;
        match timeout(ANSWER_WITHIN, services.store.commit(Vec::new())).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return error,
            Err(_) => return Error::Unavailable("Storage is failing: the database does not answer.".into()),
        }
    }
}

async fn halt(services: &Services, directory: &Addr<Directory>) {
    let (report, closed) = oneshot::channel();
    _ = directory.send(Close(report)).await;
    // Once so that executors end their calls, and again for what a last commit has announced since.
    services.hub.resync_all();
    _ = closed.await;
    services.hub.resync_all();
}

async fn resume(services: &Services, directory: &Addr<Directory>) -> Result<(), Error> {
    services.store.commit(Vec::new()).await?;
    let unfinished = services.store.unfinished_trees().await?;
    directory.do_send(Reopen);
    unfinished.into_iter().for_each(|root| directory.do_send(Route(root, Command::Wake)));
    Ok(())
}
