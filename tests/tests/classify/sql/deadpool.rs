//! The recipe in `docs/sql.md`.

use deadpool_postgres::{Manager, Pool, PoolError, Runtime};
use resilience_core::{
    GiveUpReason, Transient, postgres, register_transient, resilient, test_util,
};
use resilience_tests::{give_ups, ms, waits};

use crate::sql::scenario::lossy_proxy;
use crate::sql::tokio_postgres::connect;
use crate::sql::{LOST, REJECTED, class, unavailable, url};

#[derive(Transient)]
#[transient(no_effect)]
struct PoolTimeout;

register_transient!(PoolError, |error| matches!(error, PoolError::Timeout(_))
    .then_some(PoolTimeout));

#[resilient(retries = 3)]
async fn place_order(pool: &Pool, item: &str) -> anyhow::Result<()> {
    let mut client = pool.get().await?;
    let tx = client.transaction().await?;
    tx.execute("INSERT INTO pooled_orders VALUES ($1)", &[&item]).await?;
    Ok(postgres::commit(tx.commit()).await?)
}

fn pool(url: &str) -> Pool {
    let manager = Manager::new(url.parse().unwrap(), tokio_postgres::NoTls);
    let builder = Pool::builder(manager).max_size(1).runtime(Runtime::Tokio1);
    builder.wait_timeout(Some(ms(5))).build().unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_full_pool_is_retried_and_a_lost_commit_is_not() {
    let db = connect().await;
    db.batch_execute("CREATE TABLE pooled_orders (item TEXT)").await.unwrap();
    let pool = pool(&lossy_proxy(&url("TEST_POSTGRES_URL")).await);
    {
        let (env, _held) = (test_util::isolate(), pool.get().await.unwrap());
        let error = place_order(&pool, "kettle").await.unwrap_err();
        assert_eq!((class(&error), waits(&env).len()), (unavailable("PoolTimeout"), 3));
    }

    let env = test_util::isolate();
    assert_eq!(class(&place_order(&pool, "kettle").await.unwrap_err()), LOST);
    assert_eq!((waits(&env).len(), give_ups(&env)), (0, vec![GiveUpReason::NotIdempotent]));
    place_order(&pool, "teapot").await.unwrap();
    for item in ["kettle", "teapot"] {
        let rows = db.execute("SELECT FROM pooled_orders WHERE item = $1", &[&item]).await;
        assert_eq!(rows.unwrap(), 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn the_servers_error_decides_inside_the_pools() {
    let stranger = url("TEST_POSTGRES_URL").replace("//test:", "//stranger:");
    for (url, expected, retries) in [
        (url("TEST_POSTGRES_STARTING_URL"), unavailable("starting_up"), 3),
        (stranger, REJECTED, 0),
    ] {
        let env = test_util::isolate();
        let error = place_order(&pool(&url), "kettle").await.unwrap_err();
        assert_eq!((class(&error), waits(&env).len()), (expected, retries));
    }
}
