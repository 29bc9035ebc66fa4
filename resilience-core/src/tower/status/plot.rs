//! A function's last minutes, as stacked bars.

use super::history::{Ended, STEPS};
use super::markup::Html;

const HEIGHT: u64 = 24;

pub(super) fn draw(html: &mut Html, steps: &[Ended]) {
    let most = steps.iter().map(|step| step.total()).max().unwrap_or(0).max(1);
    // Rounded up, so that one failure among thousands still shows.
    let height = |count: u32| (u64::from(count) * HEIGHT).div_ceil(most);
    let mut paths = [String::new(), String::new(), String::new()];
    for (x, step) in (STEPS.saturating_sub(steps.len())..).zip(steps) {
        let mut bottom = HEIGHT;
        for (path, count) in
            paths.iter_mut().zip([step.failed, step.saved_by_retry, step.succeeded])
        {
            if count > 0 {
                *path += &format!("M{x} {bottom}h1v-{}h-1z", height(count));
                bottom = bottom.saturating_sub(height(count));
            }
        }
    }
    let failed: u64 = steps.iter().map(|step| u64::from(step.failed)).sum();
    let all: u64 = steps.iter().map(|step| step.total()).sum();
    html.tag("<svg role=img preserveAspectRatio=none viewBox=\"0 0 ")
        .text(format_args!("{STEPS} {HEIGHT}"));
    html.tag("\"><title>")
        .text(format_args!(
            "{failed} of {all} calls failed while this page has watched, up to 5 minutes"
        ))
        .tag("</title>");
    for (class, path) in ["bad", "warn", "good"].into_iter().zip(paths) {
        html.tag("<path class=").tag(class).tag(" d=\"").text(path).tag("\"/>");
    }
    html.tag("</svg>");
}
