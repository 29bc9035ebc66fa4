use reqwest::{Client, ClientBuilder, redirect};
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::{BulkheadConfig, Config, Policy, RateLimitConfig};
use sqlx::{PgPool, query, query_as};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);
type Job = (i64, String, String, String, i32);

#[resilience_core::resilient(retries = 0, timeout = "2s", idempotency_key = format!("hook/{id}"),
    per = host, breaker = "hooks", bulkhead = "hooks", rate_limit = "hooks")]
async fn deliver(client: &Client, id: i64, host: &str, url: &str, body: &str) -> Result<(), Error> {
    client.post(url).body(body.to_owned()).idempotency_key().send_checked().await.map(drop)
}

pub async fn work(db: PgPool, client: ClientBuilder) -> anyhow::Result<()> {
    let client = client.redirect(redirect::Policy::limited(0)).build()?; // a 301 would drop the body
    Config::new()
        .bulkhead("hooks", BulkheadConfig::new().max_concurrent(10))
        .rate_limit("hooks", RateLimitConfig::new().rate(25, SECOND).max_wait(SECOND))
        .install()?;
    // Lease one job for each host not on hold.
    let claim = "UPDATE jobs SET due = now() + '10s' WHERE due <= now() AND id IN (
        SELECT DISTINCT ON (host) id FROM jobs WHERE due <= now()
        AND host NOT IN (SELECT host FROM jobs WHERE hold > now()) ORDER BY host, due)
        RETURNING id, host, url, body, attempts";
    loop {
        for job in query_as(claim).fetch_all(&db).await? {
            tokio::spawn(run(db.clone(), client.clone(), job));
        }
        tokio::time::sleep(SECOND / 25).await;
    }
}

async fn run(db: PgPool, client: Client, (id, host, url, body, attempts): Job) -> sqlx::Result<()> {
    let (result, report) = resilience_core::explain(deliver(&client, id, &host, &url, &body)).await;
    let Err(error) = result else {
        return query("DELETE FROM jobs WHERE id = $1").bind(id).execute(&db).await.map(drop);
    };
    let attempts = attempts + report.attempts() as i32; // a refusal adds none
    let policy = Policy::new().retries(20).base_delay(SECOND).max_delay(3600 * SECOND);
    let wait = policy.next_wait(attempts as u32, &error); // None leaves a dead letter
    let least = if report.attempts() == 0 { SECOND } else { Duration::ZERO };
    let hold = Some(report.retry_after().unwrap_or_default().clamp(least, 3600 * SECOND));
    let [wait, hold] = [wait, hold].map(|time| time.as_ref().map(Duration::as_secs_f64));
    let sql = "UPDATE jobs SET attempts = $2,
        due = now() + $3 * interval '1s', hold = now() + $4 * interval '1s' WHERE id = $1";
    query(sql).bind(id).bind(attempts).bind(wait).bind(hold).execute(&db).await.map(drop)
}
