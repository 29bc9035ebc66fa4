macro_rules! pages {
    ($($name:ident = $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    readme = "README.md",
    contributing = "CONTRIBUTING.md",
    adaptive = "docs/adaptive.md",
    attribute = "docs/attribute.md",
    blocking = "docs/blocking.md",
    call_sites = "docs/call-sites.md",
    configuration = "docs/configuration.md",
    errors = "docs/errors.md",
    fleet = "docs/fleet.md",
    functions = "docs/functions.md",
    getting_started = "docs/getting-started.md",
    grpc = "docs/grpc.md",
    hedging = "docs/hedging.md",
    http = "docs/http.md",
    idempotency = "docs/idempotency.md",
    nested_calls = "docs/nested-calls.md",
    observability = "docs/observability.md",
    other_clients = "docs/other-clients.md",
    performance = "docs/performance.md",
    comparison = "docs/comparison.md",
    limits = "docs/limits.md",
    rate_limits = "docs/rate-limits.md",
    recipes = "docs/recipes.md",
    redis = "docs/redis.md",
    repeats = "docs/repeats.md",
    replicas = "docs/replicas.md",
    services = "docs/services.md",
    shared_state = "docs/shared-state.md",
    shedding = "docs/shedding.md",
    sql = "docs/sql.md",
    stopping = "docs/stopping.md",
    testing = "docs/testing.md",
    workers = "docs/workers.md",
    storms = "docs/storms.md",
}
