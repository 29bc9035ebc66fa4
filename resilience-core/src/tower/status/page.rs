//! Lays the page out. Each list has what is in trouble first, and is cut short unless all are asked for.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use super::history::{Ended, STEP};
use super::markup::Html;
use super::{plot, words};
use crate::snapshot::{FunctionSnapshot, Snapshot};

/// A function is failing if it has within this many steps, the one under way included.
const RECENT_STEPS: usize = 4;
const RECENT: Duration = Duration::from_secs(15);

pub(super) struct Page<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) steps: &'a HashMap<String, Vec<Ended>>,
    pub(super) shows_all: bool,
}

impl Page<'_> {
    pub(super) fn html(&self) -> String {
        let mut functions: Vec<_> =
            self.snapshot.functions.iter().map(|one| (self.failing(one), one)).collect();
        functions.sort_by_key(|(failing, one)| Reverse((*failing, one.calls > 0)));
        let called = functions.iter().filter(|(_, one)| one.calls > 0).count();
        let failing = functions.iter().filter(|(failing, _)| *failing > 0).count();
        let (class, headline) = match (failing, called) {
            (0, _) => ("", "No calls are failing".to_owned()),
            (1, all) => ("bad", format!("1 of {all} functions has failing calls")),
            (some, all) => ("bad", format!("{some} of {all} functions have failing calls")),
        };
        let mut html = Html::default();
        html.tag("<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">");
        html.tag("<meta http-equiv=refresh content=")
            .text(STEP.as_secs())
            .tag("><title>")
            .text(&headline)
            .tag("</title>");
        html.tag("<style>").tag(include_str!("style.css")).tag("</style>");
        html.tag("<header><h1 class=\"").tag(class).tag("\">").text(&headline).tag("</h1>");
        html.tag("<span class=dim>This process, renewed every ")
            .text(STEP.as_secs())
            .tag("s · <a href=\"?format=json\">JSON</a></span></header>");

        html.tag("<section id=advice>");
        self.list(&mut html, "What to change", 6, &self.snapshot.advice, |html, sentence| {
            _ = html.sentence(sentence)
        });
        html.tag("</section><section id=functions><h2>Functions</h2><div class=\"row head dim\"><span>Name, and who calls it</span>");
        html.tag("<span>5 min: <span class=good>■</span> ok <span class=warn>■</span> retried <span class=bad>■</span> failed</span>");
        html.tag(
            "<span>Calls, and failed attempts</span><span>Calls that gave up, and why</span></div>",
        );
        let shown = self.cut(&functions, called.min(failing.clamp(8, 25)));
        shown.iter().for_each(|(failing, one)| self.function(&mut html, one, *failing > 0));
        more(&mut html, functions.len() - shown.len());
        html.tag("</section><div class=pair><section id=guards>");
        self.guards(&mut html);
        html.tag("</section><section id=give-ups>");
        self.give_ups(&mut html);
        html.tag("</section></div></html>");
        html.0
    }

    fn steps_of(&self, function: &FunctionSnapshot) -> &[Ended] {
        self.steps.get(&function.name).map_or(&[], Vec::as_slice)
    }

    /// How many of its calls have failed just now. The page may be newer than those.
    fn failing(&self, function: &FunctionSnapshot) -> u64 {
        let recent = self.steps_of(function).iter().rev().take(RECENT_STEPS);
        let gave_up = function.latest_give_ups.iter().any(|it| it.ago < RECENT);
        recent.map(|step| u64::from(step.failed)).sum::<u64>().max(gave_up.into())
    }

    fn cut<'a, T>(&self, all: &'a [T], most: usize) -> &'a [T] {
        if self.shows_all { all } else { &all[..all.len().min(most)] }
    }

    fn list<T>(
        &self,
        html: &mut Html,
        title: &'static str,
        most: usize,
        all: &[T],
        item: impl Fn(&mut Html, &T),
    ) {
        if all.is_empty() {
            return;
        }
        html.tag("<h2>").tag(title).tag("</h2><ul>");
        for one in self.cut(all, most) {
            item(html.tag("<li>"), one);
        }
        more(html.tag("</ul>"), all.len() - self.cut(all, most).len());
    }

    fn function(&self, html: &mut Html, one: &FunctionSnapshot, is_failing: bool) {
        html.tag(if is_failing {
            "<div class=row><div><code class=bad>"
        } else {
            "<div class=row><div><code>"
        });
        html.text(&one.name).tag("</code>");
        if !one.callers.is_empty() {
            html.tag(" <span class=dim>called by ").text(one.callers.join(", ")).tag("</span>");
        }
        html.tag("<small>")
            .text(one.settings.as_ref().map(words::settings).unwrap_or_default())
            .tag("</small></div>");
        plot::draw(html, self.steps_of(one));

        let mut failures: Vec<_> = one.failures.iter().collect();
        failures.sort_by_key(|(_, count)| Reverse(**count));
        let failures: Vec<_> =
            failures.iter().take(3).map(|(label, count)| format!("{count} {label}")).collect();
        html.tag("<div>").text(format_args!("{} of {} succeeded", one.successes, one.calls));
        html.tag("<small>").text(failures.join(", ")).tag("</small></div><ul>");

        let mut reasons: Vec<_> =
            one.give_ups.iter().map(|(reason, count)| (*count, words::why(*reason))).collect();
        reasons
            .extend((one.cancelled > 0).then_some((one.cancelled, "its caller stopped waiting")));
        reasons.sort_by_key(|(count, _)| Reverse(*count));
        for (count, why) in self.cut(&reasons, 3) {
            html.tag("<li><b>").text(count).tag("</b> as ").tag(why);
        }
        html.tag("</ul></div>");
    }

    fn guards(&self, html: &mut Html) {
        let Snapshot { breakers, budgets, bulkheads, rate_limits, fleet, .. } = self.snapshot;
        let mut lines: Vec<_> = breakers.iter().map(words::breaker).collect();
        lines.extend(bulkheads.iter().map(words::bulkhead));
        lines.extend(rate_limits.iter().map(words::rate_limit));
        lines.extend(fleet.iter().map(words::fleet));
        lines.extend(budgets.iter().map(words::budget));
        lines.sort_by_key(|line| !line.is_troubled);
        self.list(
            html,
            "Breakers, limits and budgets",
            4.max(lines.iter().filter(|it| it.is_troubled).count().min(25)),
            &lines,
            |html, line| {
                html.tag("<span class=dim>").tag(line.kind).tag(if line.is_troubled {
                    "</span> <code class=bad>"
                } else {
                    "</span> <code>"
                });
                html.text(line.name).tag("</code> ").text(&line.text);
            },
        );
    }

    fn give_ups(&self, html: &mut Html) {
        let all = self
            .snapshot
            .functions
            .iter()
            .flat_map(|one| one.latest_give_ups.iter().map(move |it| (one, it)));
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|(_, give_up)| give_up.ago);
        self.list(html, "Latest give-ups", 4, &all, |html, (function, it)| {
            html.tag("<span class=dim>")
                .text(words::ago(it.ago))
                .tag("</span> <code>")
                .text(&function.name)
                .tag("</code> ");
            html.text(format_args!(
                "{} at attempt {}, and {}",
                it.label,
                it.attempts,
                words::why(it.reason)
            ));
            html.tag(if it.in_doubt { " <b class=bad>in doubt</b>" } else { "" });
        });
    }
}

fn more(html: &mut Html, left_out: usize) {
    if left_out > 0 {
        html.tag("<a class=dim href=\"?all\">").text(left_out).tag(" more</a>");
    }
}
