//! Spans, as OpenTelemetry's SDK exports them.

use opentelemetry::trace::{Status, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use opentelemetry_semantic_conventions::attribute::{CODE_FUNCTION_NAME, ERROR_TYPE};
use resilience_core::test_util::isolate;
use resilience_core::{Config, RateLimitConfig, attempt, resilient};
use resilience_tests::{Fault, ms};
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

#[resilient(
    name = "fetch",
    backoff = "constant",
    base_delay = "30ms",
    timeout = "20ms",
    idempotent = true
)]
async fn fetch() -> Result<(), Fault> {
    async {}.instrument(info_span!("request")).await;
    match attempt::number() {
        1 => Err(Fault::Down),
        2 => std::future::pending().await,
        _ => Ok(()),
    }
}

/// In the order that they ended. The last is a span around `work`.
async fn exported(level: LevelFilter, work: impl Future) -> Vec<SpanData> {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _second = tracing::Dispatch::from(tracing_subscriber::registry());
    let _guard = tracing_subscriber::registry().with(layer.with_filter(level)).set_default();
    work.instrument(info_span!("handler")).await;
    exporter.get_finished_spans().unwrap()
}

fn attribute(span: &SpanData, key: &str) -> Option<String> {
    span.attributes.iter().find(|it| it.key.as_str() == key).map(|it| it.value.to_string())
}

#[tokio::test]
async fn each_attempt_and_each_wait_has_one() {
    let _env = isolate();
    let spans = exported(LevelFilter::DEBUG, fetch()).await;
    let handler = spans.last().unwrap().span_context.span_id();
    let ours: Vec<_> = spans.iter().filter(|span| span.parent_span_id == handler).collect();
    let names: Vec<_> = ours.iter().map(|span| &*span.name).collect();
    assert_eq!(
        names,
        ["attempt fetch", "wait backoff", "attempt fetch", "wait backoff", "attempt fetch"]
    );
    assert!(
        ours.iter().all(|span| attribute(span, CODE_FUNCTION_NAME).as_deref() == Some("fetch"))
    );
    for (span, (number, error)) in
        ours.iter().step_by(2).zip([(1, Some("Down")), (2, Some("timeout")), (3, None)])
    {
        assert_eq!(attribute(span, "resilience.attempt"), Some(number.to_string()));
        assert_eq!(attribute(span, ERROR_TYPE).as_deref(), error);
        assert_eq!(matches!(span.status, Status::Error { .. }), error.is_some());
        assert_eq!(
            spans.iter().filter(|it| it.parent_span_id == span.span_context.span_id()).count(),
            1
        );
    }
    let lasted = |span: &SpanData| span.end_time.duration_since(span.start_time).unwrap();
    assert!(lasted(ours[1]) >= ms(15) && lasted(ours[2]) >= ms(15));
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_is_left_out_at_info() {
    let _env = isolate();
    let spans = exported(LevelFilter::INFO, fetch()).await;
    let numbers: Vec<_> =
        spans.iter().filter_map(|span| attribute(span, "resilience.attempt")).collect();
    assert_eq!(numbers, ["2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_in_line_says_for_what() {
    let policy = resilience_core::Policy::new().rate_limit("paced").bulkhead("single");
    let paced = async || {
        policy
            .run(|| async {
                tokio::time::sleep(ms(500)).await;
                Ok::<_, Fault>(())
            })
            .await
    };
    let _env = isolate();
    let slots = resilience_core::BulkheadConfig::new().max_concurrent(1).max_waiting(1);
    Config::new()
        .rate_limit("paced", RateLimitConfig::new().rate(1, ms(100)))
        .bulkhead("single", slots)
        .install()
        .unwrap();
    let spans = exported(LevelFilter::INFO, async { tokio::join!(paced(), paced()) }).await;
    let waits: Vec<_> =
        spans.iter().filter_map(|span| attribute(span, "resilience.wait")).collect();
    assert_eq!(waits, ["rate_limit", "bulkhead"]);
}
