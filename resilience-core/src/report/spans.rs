//! An attempt or a wait while it lasts: its span, and its line in the story.

use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Span, span};

use super::explain::SharedReport;
use super::story::Awaited;
use crate::base::name::Name;
use crate::base::sync::lock;
use crate::base::text::escaped;
use crate::base::time::Time;

/// Whether some subscriber may want a span at this level.
#[inline(always)]
pub(crate) fn are_wanted(level: Level) -> bool {
    level <= tracing::level_filters::STATIC_MAX_LEVEL && level <= LevelFilter::current()
}

#[derive(Debug)]
pub(crate) struct AttemptTrace {
    pub(crate) span: Span,
    story: Option<(SharedReport, Time)>,
    number: u32,
    ending: &'static str,
}

impl AttemptTrace {
    /// A first attempt is at debug level, since a healthy call says nothing that its caller's span does not.
    pub(crate) fn start(function: &Name, number: u32, story: Option<&SharedReport>) -> Self {
        macro_rules! at {
            ($level:expr) => {
                span!(
                    target: "resilience", $level, "attempt",
                    otel.name = %format_args!("attempt {function}"),
                    code.function.name = %function,
                    resilience.attempt = i64::from(number),
                    "error.type" = Empty,
                    otel.status_code = Empty,
                )
            };
        }
        let span = if number == 1 { at!(Level::DEBUG) } else { at!(Level::INFO) };
        Self {
            span,
            story: story.map(|story| (story.clone(), Time::now())),
            number,
            ending: "dropped",
        }
    }

    pub(crate) fn succeed(mut self) {
        self.ending = "succeeded";
    }

    pub(crate) fn fail(mut self, label: &'static str) {
        self.span.record("error.type", &*escaped(label));
        self.span.record("otel.status_code", "ERROR");
        self.ending = label;
    }
}

impl Drop for AttemptTrace {
    fn drop(&mut self) {
        if let Some((story, began)) = &self.story {
            lock(story).add_attempt(self.number, self.ending, Time::now() - *began);
        }
    }
}

#[derive(Debug)]
pub(crate) struct WaitTrace {
    pub(crate) awaited: Awaited,
    span: Span,
    story: Option<(SharedReport, Time)>,
}

impl WaitTrace {
    pub(crate) fn start(function: &Name, awaited: Awaited, story: Option<&SharedReport>) -> Self {
        let span = tracing::info_span!(
            target: "resilience", "wait",
            otel.name = %format_args!("wait {}", awaited.as_str()),
            code.function.name = %function,
            resilience.wait = awaited.as_str(),
        );
        // OpenTelemetry's layer ends a span when it is last left, and starts it when it is first entered.
        span.in_scope(|| ());
        Self { awaited, span, story: story.map(|story| (story.clone(), Time::now())) }
    }
}

impl Drop for WaitTrace {
    fn drop(&mut self) {
        self.span.in_scope(|| ());
        if let Some((story, began)) = &self.story {
            lock(story).add_wait(self.awaited, Time::now() - *began);
        }
    }
}
