//! The task that removes expired rows.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::connection::SoundConnection;
use super::failure;
use super::statements::{self, Value, fill};
use crate::base::sync::{Mutex, lock};
use crate::base::text::one_line;

const BATCH: u32 = 500;
/// After a full batch, so that a backlog leaves the connection to requests for part of the time.
const BREATH: Duration = Duration::from_millis(10);
/// After a batch that was rolled back for a request's sake.
const AFTER_A_RACE: Duration = Duration::from_secs(1);
/// The wait once no expired row is left, and the limit on one batch.
const PERIOD: Duration = Duration::from_secs(60);

/// Dropping it ends the task.
#[derive(Default)]
pub(super) struct Sweeper(Mutex<Option<AbortOnDropHandle<()>>>);

impl Sweeper {
    /// Starts the task, unless it runs. It ends with its runtime, which a store can outlive.
    pub(super) fn keep_running(&self, pool: &PgPool, service: &Arc<str>) {
        let mut task = lock(&self.0);
        if task.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
            *task = Some(AbortOnDropHandle::new(tokio::spawn(sweep(
                pool.clone(),
                Arc::clone(service),
            ))));
        }
    }
}

async fn sweep(pool: PgPool, service: Arc<str>) {
    let warn = |cause: &str| {
        tracing::warn!(target: "resilience", %service, "idempotency: expired rows were not removed: {}", one_line(cause, 500));
        PERIOD
    };
    loop {
        let statement = fill(statements::SWEEP, &[Value::Number(BATCH.into())]);
        let batch = async { SoundConnection::new(pool.acquire().await?).run(statement).await };
        let pause = match timeout(PERIOD, batch).await {
            Ok(Ok(removed)) if removed.len() == BATCH as usize => BREATH,
            Ok(Ok(_)) => PERIOD,
            Ok(Err(sqlx::Error::PoolClosed)) => return,
            Ok(Err(error)) if failure::lost_a_race(&error) => AFTER_A_RACE,
            Ok(Err(error)) => warn(&failure::of_statement(&error).message),
            Err(_) => warn("PostgreSQL gave no answer in a minute"),
        };
        sleep(pause).await;
    }
}
