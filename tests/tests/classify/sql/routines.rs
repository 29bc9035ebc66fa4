//! A procedure can commit and then fail, so its conflict does not prove that nothing happened.

use resilience_core::{resilient, test_util};
use sqlx::{Connection, PgConnection};

use crate::sql::scenario::Session;
use crate::sql::{assert_coded, class, conflict, in_routine, url};

#[tokio::test]
#[ignore = "needs PostgreSQL: run .ci/databases"]
async fn a_procedure_that_commits_and_then_meets_a_lock_runs_once() {
    const PAY: &str = "
        CREATE TABLE payments (id INT);
        CREATE PROCEDURE pay() LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO payments VALUES (1);
            COMMIT;
            UPDATE balances SET n = n + 1;
        END $$";

    #[resilient(retries = 2, backoff = "none", idempotent = false)]
    async fn pay(url: &str) -> sqlx::Result<usize> {
        PgConnection::connect(url).await?.run("CALL pay()").await
    }

    let _env = test_util::isolate();
    let url = url("TEST_POSTGRES_URL") + "&options=-c%20lock_timeout%3D50";
    let mut holder = PgConnection::connect(&url).await.unwrap();
    holder.counters("balances").await;
    holder.run(PAY).await.unwrap();
    holder.run("BEGIN; UPDATE balances SET n = 1").await.unwrap();
    assert_coded(&pay(&url).await.unwrap_err(), "55P03", in_routine(conflict("locked")));
    assert_eq!(holder.run("SELECT * FROM payments").await.unwrap(), 1);

    let other = crate::sql::tokio_postgres::connect().await;
    other.batch_execute("SET lock_timeout = 50").await.unwrap();
    let called = other.batch_execute("CALL pay()").await.unwrap_err();
    assert_eq!(class(&called), in_routine(conflict("locked")));
    // This has a context too, which names the row.
    let plain = other.batch_execute("UPDATE balances SET n = 2").await.unwrap_err();
    assert_eq!(class(&plain), conflict("locked"));
}
