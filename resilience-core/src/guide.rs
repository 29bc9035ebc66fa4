//! The manual. Begin with [Getting started](getting_started).
//!
//! | To | Read |
//! | --- | --- |
//! | Annotate a function | [The attribute](attribute), [What is repeated](repeats), [Which functions it takes](functions), [Errors](errors), [Recipes](recipes), [Queues, streams and quotas](workers) |
//! | Call one annotated function from another | [Nested calls](nested_calls), [Across services](services) |
//! | Fit it to existing code | [Replacing a retry loop](call_sites), [Stopping](stopping), [Blocking code](blocking) |
//! | Cut a slow tail | [Hedging](hedging) |
//! | Talk to a server | [HTTP](http), [Other HTTP clients](other_clients), [Other crates' errors](other_crates), [gRPC](grpc), [SQL](sql), [Redis](redis) |
//! | Protect what you call | [Breakers, budgets and bulkheads](shared_state), [The adaptive breaker](adaptive), [Rate limits](rate_limits), [Replicas](replicas) |
//! | Protect a server | [Shedding load](shedding), [Idempotency](idempotency) |
//! | Run it | [Configuration](configuration), [Fleets](fleet), [Observability](observability), [Testing](testing), [What no library can do](limits) |
//! | See the evidence and the reasons | [Retry storms](storms), [Performance](performance), [Other libraries](comparison) |

// Only rustdoc compiles this file. The examples need other crates, so `resilience-tests` runs them.

macro_rules! pages {
    ($($name:ident = $file:literal,)+) => {$(
        #[doc = resilience_macros::guide_page!($file)]
        pub mod $name {}
    )+};
}

pages! {
    adaptive = "adaptive.md",
    attribute = "attribute.md",
    blocking = "blocking.md",
    call_sites = "call-sites.md",
    configuration = "configuration.md",
    errors = "errors.md",
    fleet = "fleet.md",
    functions = "functions.md",
    getting_started = "getting-started.md",
    grpc = "grpc.md",
    hedging = "hedging.md",
    http = "http.md",
    idempotency = "idempotency.md",
    nested_calls = "nested-calls.md",
    observability = "observability.md",
    other_clients = "other-clients.md",
    other_crates = "other-crates.md",
    performance = "performance.md",
    comparison = "comparison.md",
    limits = "limits.md",
    rate_limits = "rate-limits.md",
    recipes = "recipes.md",
    redis = "redis.md",
    repeats = "repeats.md",
    replicas = "replicas.md",
    services = "services.md",
    shared_state = "shared-state.md",
    shedding = "shedding.md",
    sql = "sql.md",
    stopping = "stopping.md",
    testing = "testing.md",
    workers = "workers.md",
    storms = "storms.md",
}

/// Alert rules for Prometheus, over the [metrics](observability#metrics).
///
#[doc = resilience_macros::guide_page!("alerts.yml")]
pub mod alerts {}
