//! The PostgreSQL store. Each test has a schema of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use futures::future::{join_all, try_join_all};
use resilience_core::idempotency::{IdempotencyLayer, PostgresStore};
use resilience_tests::redis_support::until;
use resilience_tests::{ms, secs};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Executor, PgPool, Postgres, Transaction};
use tokio::spawn;
use tower::ServiceExt;

use crate::exactly_once;
use crate::postgres_proxy::Proxy;
use crate::support::{Reply, Shop, layer, post};

const FORMAT_1: &str = include_str!("fixtures/postgres-1.sql");
const ROWS: &str = "SELECT count(*) FROM resilience_idempotency";
/// Any write or lock changes `xmin` or `xmax`.
const VERSIONS: &str =
    "SELECT array_agg((xmin, xmax, r)::text ORDER BY id) FROM resilience_idempotency r";

struct Database {
    schema: String,
    pool: PgPool,
}

fn server(variable: &str) -> PgConnectOptions {
    std::env::var(variable).expect("run .ci/databases").parse().unwrap()
}

fn direct() -> PgConnectOptions {
    server("TEST_POSTGRES_URL")
}

fn pool(server: PgConnectOptions, schema: &str, isolation: &str) -> PgPool {
    let settings =
        format!("SET search_path = {schema}; SET default_transaction_isolation = '{isolation}'");
    PgPoolOptions::new()
        .max_connections(4)
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            let settings = AssertSqlSafe(settings.clone());
            Box::pin(async move { connection.execute(settings).await.map(drop) })
        })
        .connect_lazy_with(server.application_name(schema))
}

impl Database {
    async fn empty() -> Self {
        let schema = format!("test_{}", rand::random::<u64>());
        let this = Self { pool: pool(direct(), &schema, "read committed"), schema };
        this.run(&format!("CREATE SCHEMA {}", this.schema)).await;
        this
    }

    async fn new() -> Self {
        let this = Self::empty().await;
        this.run(PostgresStore::SCHEMA).await;
        this
    }

    /// Another process's pool.
    fn pool(&self, server: PgConnectOptions) -> PgPool {
        pool(server, &self.schema, "read committed")
    }

    fn store(&self) -> PostgresStore {
        PostgresStore::new(self.pool(direct()), "payments").unwrap()
    }

    async fn run(&self, sql: &str) {
        self.pool.execute(AssertSqlSafe(sql)).await.unwrap();
    }

    async fn value(&self, sql: &str) -> String {
        let sql = AssertSqlSafe(format!("SELECT ({sql})::text"));
        sqlx::query_scalar(sql).fetch_one(&self.pool).await.unwrap()
    }

    async fn until(&self, condition: &str) {
        for _ in 0..3_000 {
            if self.value(condition).await == "true" {
                return;
            }
            tokio::time::sleep(ms(10)).await;
        }
        panic!("still false: {condition}");
    }

    /// Runs `sql` in a transaction that stays open.
    async fn hold(&self, sql: &str) -> Transaction<'static, Postgres> {
        let mut transaction = self.pool.begin().await.unwrap();
        transaction.execute(AssertSqlSafe(sql)).await.unwrap();
        transaction
    }

    /// Until this many statements of this test wait for a lock.
    async fn until_waiting(&self, count: usize) {
        self.until(&format!(
            "SELECT count(*) = {count} FROM pg_stat_activity
             WHERE application_name = '{}' AND wait_event_type = 'Lock'",
            self.schema
        ))
        .await;
    }

    async fn add_expired(&self, count: u32) {
        self.run(&format!(
            "INSERT INTO resilience_idempotency (expires_at, format, id, fingerprint)
             SELECT now(), n % 3, int4send(n), '' FROM generate_series(1, {count}) n"
        ))
        .await;
    }

    async fn until_swept(&self) {
        self.until(&format!("({ROWS} WHERE expires_at <= now()) = 0")).await;
    }

    /// A shop behind a proxy, with one connection that has made its first request and its sweep.
    async fn proxied(&self) -> (Arc<Proxy>, Shop, PgPool) {
        let (proxy, server) = Proxy::start(direct()).await;
        let options = self.pool.options().clone().max_connections(1);
        let pool = options.connect_lazy_with(server);
        let shop = Shop::new(
            layer(PostgresStore::new(pool.clone(), "payments").unwrap()).lease(secs(600)),
        );
        self.add_expired(1).await;
        assert_eq!(shop.ask("first", "").await, "200 run 1");
        self.until_swept().await;
        (proxy, shop, pool)
    }
}

async fn open(server: PgConnectOptions, isolation: &str) -> ((), PostgresStore) {
    let database = Database::empty().await;
    let store = PostgresStore::new(pool(server, &database.schema, isolation), "payments").unwrap();
    store.create_schema().await.unwrap();
    ((), store)
}

suite!(
    #[cfg_attr(test, tokio::test, ignore = "needs PostgreSQL")]
    open(direct(), "read committed").await
);

mod serializable {
    suite!(
        #[cfg_attr(test, tokio::test, ignore = "needs PostgreSQL")]
        super::open(super::direct(), "serializable").await
    );
}

mod pgbouncer {
    suite!(
        #[cfg_attr(test, tokio::test, ignore = "needs PgBouncer")]
        super::open(super::server("TEST_PGBOUNCER_URL"), "read committed").await
    );
}

/// No session's settings last there, so these share the default schema.
async fn by_transaction() -> ((), PostgresStore) {
    let pool = PgPool::connect_lazy_with(server("TEST_PGBOUNCER_BY_TRANSACTION_URL"));
    let store = PostgresStore::new(pool, &rand::random::<u64>().to_string()).unwrap();
    store.create_schema().await.unwrap();
    ((), store)
}

mod pgbouncer_by_transaction {
    suite!(
        #[cfg_attr(test, tokio::test, ignore = "needs PgBouncer")]
        super::by_transaction().await
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PgBouncer"]
async fn behind_a_pooler_no_renewal_is_taken_for_a_release() {
    let ((), store) = by_transaction().await;
    let process = || layer(store.clone()).lease(secs(3)).max_wait(secs(60));
    let shop = Shop::new(process());
    let send = |shop: Shop| {
        (0..100).map(move |key| {
        let shop = shop.clone();
        spawn(async move { shop.ask_while("503 store_unavailable", &key.to_string(), "wait").await })
    })
    };
    let firsts: Vec<_> = send(shop.clone()).collect();
    shop.has_run(100).await;
    let repeats: Vec<_> = send(shop.with(process())).collect();
    tokio::time::sleep(ms(2_500)).await;
    (0..200).for_each(|_| shop.open_gate());
    try_join_all(firsts.into_iter().chain(repeats)).await.unwrap();
    assert_eq!(shop.runs(), 100);
}

/// What this thread logs meanwhile.
async fn log_of(work: impl Future<Output = ()>) -> String {
    let log = resilience_tests::log::capture();
    work.await;
    log.text()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn processes_that_race_to_create_the_schema_and_claim_keys_run_each_key_once() {
    for isolation in ["read committed", "repeatable read", "serializable"] {
        let database = Database::empty().await;
        let stores: Vec<_> = (0..4)
            .map(|_| {
                PostgresStore::new(pool(direct(), &database.schema, isolation), "payments").unwrap()
            })
            .collect();
        try_join_all(stores.iter().map(PostgresStore::create_schema)).await.unwrap();
        let shop = Shop::new(layer(database.store()));
        let shops: Vec<_> =
            stores.into_iter().map(|store| shop.with(layer(store).max_wait(secs(60)))).collect();
        for run in 1..=25 {
            // A busy server may turn some away, which runs nothing.
            let key = run.to_string();
            let racing = shops
                .iter()
                .cycle()
                .take(12)
                .map(|shop| shop.ask_while("503 store_unavailable", &key, ""));
            let mut replies = join_all(racing).await;
            replies.sort();
            assert_eq!(replies[0], format!("200 run {run}"), "{isolation}");
            assert_eq!(replies[1..], vec![format!("200 run {run} again"); 11], "{isolation}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_schema_that_exists_is_not_locked_at_start() {
    let database = Database::new().await;
    let _writer = database.hold("DELETE FROM resilience_idempotency").await;
    tokio::time::timeout(secs(60), database.store().create_schema()).await.unwrap().unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_claim_heeds_a_change_that_commits_after_its_snapshot() {
    let insert = &FORMAT_1[FORMAT_1.find("INSERT").unwrap()..];
    let delete = "DELETE FROM resilience_idempotency";
    let renew = "UPDATE resilience_idempotency SET lease_until = 'infinity' WHERE answer IS NULL";
    for isolation in ["read committed", "repeatable read", "serializable"] {
        for (before, meanwhile, key, body, expected) in [
            (delete, insert, "finished", "201", "201 run 1 again"),
            (delete, insert, "finished", "other", "422 key_reused"),
            (insert, delete, "lapsed", "wait", "200 run 1"),
            (insert, renew, "lapsed", "wait", "409 key_in_use"),
        ] {
            let database = Database::new().await;
            database.run(before).await;
            let store = PostgresStore::new(pool(direct(), &database.schema, isolation), "payments")
                .unwrap();
            let shop = Shop::new(layer(store).safe_to_rerun(true).max_wait(ms(0)));
            shop.open_gate();
            let other = database.hold(meanwhile).await;
            let reply = spawn(shop.ask(key, body));
            database.until_waiting(1).await;
            other.commit().await.unwrap();
            assert_eq!(reply.await.unwrap(), expected, "{isolation}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_store_that_is_down_runs_no_handler_leaves_nothing_to_drain_and_shows_no_password() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for (server, cause) in [
        (direct().port(closed.local_addr().unwrap().port()), "no connection"),
        (direct(), "authentication failed"),
    ] {
        let pool = pool(server.password("hunter2"), "public", "read committed");
        let shop = Shop::new(layer(PostgresStore::new(pool, "payments").unwrap()));
        let log = log_of(async { assert_eq!(shop.ask("a", "").await, "503 store_unavailable") });
        let shown = format!("{} {:?}", log.await, shop.layer);
        assert!(shown.contains(cause) && !shown.contains("hunter2"), "{shown}");
        tokio::time::timeout(secs(60), shop.layer.drain()).await.unwrap();
        assert_eq!(shop.runs(), 0);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_missing_table_is_logged_with_its_fix() {
    let store = Database::empty().await.store();
    let shop = Shop::new(layer(store.clone()));
    let log = log_of(async { assert_eq!(shop.ask("a", "").await, "503 store_unavailable") }).await;
    assert!(log.contains("call `PostgresStore::create_schema`"), "{log}");
    store.create_schema().await.unwrap();
    assert_eq!(shop.ask("a", "").await, "200 run 1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_claim_whose_reply_is_lost_leaves_no_stuck_key() {
    let database = Database::new().await;
    let (proxy, shop, pool) = database.proxied().await;
    proxy.replies_to_lose.store(1, SeqCst);
    assert_eq!(shop.ask("a", "").await, "200 run 2");
    assert_eq!(proxy.replies_to_lose.load(SeqCst), 0);
    pool.close().await;

    // The settings of a new connection are a statement too, so these have none.
    let server = PgConnectOptions::clone(&pool.connect_options());
    let pool = PgPool::connect_lazy_with(server.options([("search_path", &database.schema)]));
    let shop = shop.with(layer(PostgresStore::new(pool, "payments").unwrap()).lease(secs(600)));
    database.add_expired(1).await;
    assert_eq!(shop.ask("a", "").await, "200 run 2 again");
    database.until_swept().await;
    proxy.replies_to_lose.store(2, SeqCst);
    assert_eq!(shop.ask("b", "").await, "503 store_unavailable");
    shop.layer.drain().await;
    assert_eq!(shop.ask("b", "").await, "200 run 3");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_key_takes_two_statements_and_a_replay_one_that_writes_nothing() {
    let database = Database::new().await;
    let (proxy, shop, _pool) = database.proxied().await;
    let counts = async || {
        // The pool pings each connection that it gets back.
        until(|| proxy.round_trips.load(SeqCst) >= 2 * proxy.statements.load(SeqCst)).await;
        [&proxy.statements, &proxy.round_trips].map(|count| count.swap(0, SeqCst))
    };
    shop.ask("first", "").await;
    tokio::time::sleep(ms(200)).await;
    proxy.statements.store(0, SeqCst);
    proxy.round_trips.store(0, SeqCst);
    assert_eq!(shop.ask("a", "").await, "200 run 2");
    assert_eq!(counts().await, [2, 4]);
    let before = database.value(VERSIONS).await;
    assert_eq!(shop.ask("a", "").await, "200 run 2 again");
    assert_eq!(counts().await, [1, 2]);
    assert_eq!(database.value(VERSIONS).await, before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_damaged_or_later_row_fails_only_its_key_and_is_left_alone() {
    let database = Database::new().await;
    let shop = Shop::new(layer(database.store()).safe_to_rerun(true));
    for damage in [
        "format = 2",
        "fingerprint = ''",
        "answer = NULL",
        "answer = '\\x0100'",
        "answer = NULL, owner = 'short', lease_until = now()",
        "answer = NULL, owner = 'sixteen bytes...'",
        "answer = NULL, owner = 'sixteen bytes...', lease_until = now(), format = 2",
    ] {
        database.run("DELETE FROM resilience_idempotency").await;
        shop.ask("a", "").await;
        database.run(&format!("UPDATE resilience_idempotency SET {damage}")).await;
        let (before, runs) = (database.value(VERSIONS).await, shop.runs());
        let reply = shop.send(post("a"), "").await;
        assert_eq!(reply.brief(), "507 outcome_unknown again", "{damage}");
        assert!(String::from_utf8_lossy(&reply.body).contains("cannot be read"), "{damage}");
        assert_eq!(database.value(VERSIONS).await, before);
        assert_eq!(shop.ask("b", "").await, format!("200 run {}", runs + 1));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_holder_leaves_a_later_format_alone_and_restores_a_row_that_has_gone() {
    let database = Database::new().await;
    let shop = Shop::new(layer(database.store()));
    for (run, orders) in [(1, "wait"), (2, "wait no_effect")] {
        let holder = spawn(shop.ask(orders, orders));
        shop.has_run(run).await;
        database.run("UPDATE resilience_idempotency SET format = 2").await;
        let rows = "SELECT array_agg(r ORDER BY id) FROM resilience_idempotency r";
        let before = database.value(rows).await;
        shop.open_gate();
        holder.await.unwrap();
        assert_eq!(database.value(rows).await, before);
    }
    let holder = spawn(shop.ask("a", "wait"));
    shop.has_run(3).await;
    database.run("DELETE FROM resilience_idempotency").await;
    shop.open_gate();
    holder.await.unwrap();
    assert_eq!(shop.ask("a", "wait").await, "200 run 3 again");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_services_share_a_table_and_no_record() {
    let database = Database::new().await;
    let payments = Shop::new(layer(database.store()));
    let other =
        payments.with(layer(PostgresStore::new(database.pool(direct()), "'; --\0").unwrap()));
    for again in ["", " again"] {
        assert_eq!(payments.ask("a", "").await, format!("200 run 1{again}"));
        assert_eq!(other.ask("a", "").await, format!("200 run 2{again}"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn expired_rows_are_removed_in_batches_by_a_task_that_ends_with_the_store() {
    let database = Database::empty().await;
    database.run(FORMAT_1).await;
    database.add_expired(1_200).await;
    let revived =
        "UPDATE resilience_idempotency SET expires_at = 'infinity' WHERE id = int4send(1)";
    let revived = database.hold(revived).await;
    let (proxy, server) = Proxy::start(direct()).await;
    let pool = PgPool::connect_lazy_with(server.options([("search_path", &database.schema)]));
    // The pool holds these for as long as anything holds the pool.
    let options = Arc::downgrade(&pool.connect_options());
    let shop = Shop::new(layer(PostgresStore::new(pool, "payments").unwrap()));
    assert_eq!(shop.ask("finished", "201").await, "201 run 1 again");
    database.until(&format!("({ROWS}) <= 4")).await;
    revived.commit().await.unwrap();
    assert_eq!(database.value(ROWS).await, "4");
    assert_eq!(proxy.statements.load(SeqCst), 1 + 3);
    drop(shop);
    let ended = async {
        while options.strong_count() > 0 {
            tokio::time::sleep(ms(1)).await;
        }
    };
    tokio::time::timeout(secs(30), ended).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn format_1_is_read_and_is_what_is_written() {
    let (old, new) = (Database::empty().await, Database::new().await);
    old.run(FORMAT_1).await;
    old.store().create_schema().await.unwrap();
    let shop = Shop::new(layer(old.store()).max_wait(ms(0)));
    assert_eq!(shop.ask("finished", "201").await, "201 run 1 again");
    assert_eq!(shop.ask("running", "wait").await, "409 key_in_use");
    assert_eq!(shop.ask("lapsed", "wait").await, "507 outcome_unknown again");
    assert_eq!(shop.runs(), 0);

    let shop = Shop::new(layer(new.store()));
    assert_eq!(shop.ask("finished", "201").await, "201 run 1");
    let _holders = ["running", "lapsed"].map(|key| spawn(shop.ask(key, "wait")));
    shop.has_run(3).await;
    let rows =
        "SELECT array_agg((format, id, fingerprint, length(owner), lease_until IS NULL, answer)
                ORDER BY id) FROM resilience_idempotency";
    // An answer has one more header, the route, which the format has always had room for.
    let route = r"'\x00000010'::bytea || 'idempotent-route'::bytea || '\x00000000'::bytea";
    let with_route = format!("overlay(set_byte(answer, 7, 2) PLACING {route} FROM 54 FOR 0)");
    assert_eq!(new.value(rows).await, old.value(&rows.replace("answer", &with_route)).await);
    assert!(FORMAT_1.contains(PostgresStore::SCHEMA));
}

async fn buy(app: Router, item: &'static str) -> String {
    let response = app.oneshot(post("a").body(item.to_owned()).unwrap()).await;
    Reply::of(response.unwrap()).await.brief()
}

/// The recipe's app, in a process that never renews its lease.
fn lapsing(pool: PgPool, once: IdempotencyLayer) -> Router {
    exactly_once::app(pool, once.lease(ms(50)).max_age(ms(0)).max_wait(secs(60)))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_recipe_charges_once_when_a_holder_dies_after_its_commit() {
    for (item, expected) in [("tea", "200 charge 1"), ("coffee", "422 ")] {
        let database = Database::new().await;
        exactly_once::create_tables(&database.pool).await.unwrap();
        let (pause, dying) = (database.hold("LOCK charges").await, database.pool(direct()));
        let once = layer(PostgresStore::new(dying.clone(), "payments").unwrap());
        let first = spawn(buy(lapsing(database.pool(direct()), once.clone()), "tea"));
        database.until_waiting(1).await;
        // Neither its client nor its store hears from it again.
        first.abort();
        dying.close().await;
        pause.commit().await.unwrap();
        database.until("SELECT count(*) = 1 FROM charges").await;
        assert_eq!(database.value(&format!("{ROWS} WHERE answer IS NULL")).await, "1");
        if item != "tea" {
            // With the layer's record gone, only the handler's can tell that the body differs.
            database.run("DELETE FROM resilience_idempotency").await;
        }
        let app = exactly_once::app(database.pool(direct()), layer(database.store()));
        assert_eq!(buy(app.clone(), item).await, expected);
        assert_eq!(buy(app, item).await, format!("{expected} again"));
        assert_eq!(database.value("SELECT count(*) FROM charges").await, "1");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_recipe_charges_once_with_two_holders_at_once() {
    let database = Database::new().await;
    exactly_once::create_tables(&database.pool).await.unwrap();
    let pause = database.hold("LOCK charges").await;
    let process = || lapsing(database.pool(direct()), layer(database.store()));
    let both = [spawn(buy(process(), "tea")), spawn(buy(process(), "tea"))];
    database.until_waiting(2).await;
    pause.commit().await.unwrap();
    assert_eq!(try_join_all(both).await.unwrap(), ["200 charge 1"; 2]);
    assert_eq!(buy(process(), "tea").await, "200 charge 1 again");
    assert_eq!(database.value("SELECT count(*) FROM charges").await, "1");
}

#[test]
fn the_recipe_is_the_one_in_the_manual() {
    assert!(include_str!("../../../docs/idempotency.md").contains(include_str!("exactly_once.rs")));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_claim_whose_commit_stalls_leaves_no_stuck_key() {
    let database = Database::new().await;
    database
        .run(
            "CREATE TABLE gate ();
             CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM gate; RETURN NULL; END';
             CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON resilience_idempotency
                 INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()",
        )
        .await;
    let (shop, gate) = (Shop::new(layer(database.store())), database.hold("LOCK gate").await);
    assert_eq!(shop.ask("a", "").await, "503 store_unavailable");
    // Both claims, and a release that waits for them.
    database.until_waiting(3).await;
    gate.commit().await.unwrap();
    shop.layer.drain().await;
    assert_eq!(shop.ask("a", "").await, "200 run 1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_that_has_become_read_only_is_replaced() {
    let database = Database::new().await;
    let (schema, is_first) =
        (database.schema.clone(), Arc::new(std::sync::atomic::AtomicBool::new(true)));
    let pool = PgPoolOptions::new().max_connections(1).after_connect(move |connection, _| {
        let sql = format!(
            "SET search_path = {schema}; SET default_transaction_read_only = {}",
            is_first.swap(false, SeqCst)
        );
        Box::pin(async move { connection.execute(AssertSqlSafe(sql)).await.map(drop) })
    });
    let pool = pool.connect_lazy_with(direct());
    let shop = Shop::new(layer(PostgresStore::new(pool, "payments").unwrap()));
    let mut refused = 0;
    for key in 0..20 {
        refused += usize::from(shop.ask(&key.to_string(), "").await.starts_with("503"));
    }
    assert!(refused == 1 && shop.runs() == 20 - refused, "{refused}");
}

#[tokio::test]
async fn a_blank_service_is_refused() {
    let error = PostgresStore::new(PgPool::connect_lazy("postgres://").unwrap(), " ").unwrap_err();
    assert!(error.to_string().contains("the service's name is empty"), "{error}");
}
