//! The store that the servers share, from the test's side and from theirs.

use std::error::Error;

use http::request::Parts;
use resilience_core::idempotency::{IdempotencyLayer, MemoryStore, PostgresStore, RedisStore};
use resilience_tests::postgres_server::PostgresServer;
use resilience_tests::program::Program;
use resilience_tests::redis_server::RedisServer;
use resilience_tests::sentinel::Sentinel;
use sqlx::PgPool;

const SERVICE: &str = "payments";

pub enum Store {
    Redis(RedisServer),
    Sentinel(Sentinel),
    Postgres(PostgresServer),
    /// Behind PgBouncer, in transaction mode.
    Pooled(PostgresServer, Program),
    /// One in each process, so not shared at all.
    Memory,
}

impl Store {
    pub fn url(&self) -> String {
        match self {
            Self::Redis(server) => server.url(),
            Self::Postgres(server) => server.url(),
            Self::Sentinel(servers) => servers.url(),
            Self::Pooled(_, pooler) => {
                format!("postgres://test@127.0.0.1:{}/postgres?sslmode=disable", pooler.port)
            }
            Self::Memory => "memory:".into(),
        }
    }

    pub async fn prepare(&self) {
        if let Self::Postgres(_) | Self::Pooled(..) = self {
            let pool = PgPool::connect(&self.url()).await.unwrap();
            PostgresStore::new(pool.clone(), SERVICE).unwrap().create_schema().await.unwrap();
            pool.close().await;
        }
    }

    pub fn stop(&mut self) {
        match self {
            Self::Redis(server) => server.stop(),
            Self::Postgres(server) | Self::Pooled(server, _) => server.stop(),
            Self::Sentinel(_) | Self::Memory => {}
        }
    }

    pub fn restart(&mut self) {
        match self {
            Self::Redis(server) => server.restart(),
            Self::Postgres(server) | Self::Pooled(server, _) => server.restart(),
            Self::Sentinel(_) | Self::Memory => {}
        }
    }
}

pub async fn layer(url: &str) -> Result<IdempotencyLayer, Box<dyn Error>> {
    let scope = |_: &Parts| Some("acme".to_owned());
    Ok(match url.split(':').next() {
        Some("redis" | "redis+sentinel") => {
            IdempotencyLayer::new(RedisStore::connect(url, SERVICE).await?, scope)
        }
        Some("postgres") => IdempotencyLayer::new(
            PostgresStore::new(PgPool::connect(url).await?, SERVICE).unwrap(),
            scope,
        ),
        _ => IdempotencyLayer::new(MemoryStore::new(), scope),
    })
}
