macro_rules! pages {
    ($($name:ident = $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    readme = "README.md",
    attribute = "docs/attribute.md",
    configuration = "docs/configuration.md",
    errors = "docs/errors.md",
    grpc = "docs/grpc.md",
    http = "docs/http.md",
    services = "docs/services.md",
    storms = "docs/storms.md",
    sql = "docs/sql.md",
    nested_calls = "docs/nested-calls.md",
    recipes = "docs/recipes.md",
    observability = "docs/observability.md",
    shared_state = "docs/shared-state.md",
}
