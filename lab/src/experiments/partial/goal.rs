//! What is asked of the adaptive breaker in a scenario.

use super::run::Run;
use crate::table::percent;

/// Trouble that comes and goes starts and ends at these seconds.
pub const TROUBLE: std::ops::Range<f64> = 10.0..70.0;

#[derive(Clone, Copy)]
pub enum Goal {
    NearBackon,
    /// This share of the successes that no retries gets.
    ShareOfNoRetries(f64),
    NoRefusal,
    SparesAndRecovers,
    /// From this second, within this many.
    Recovers(f64, f64),
    /// This share of capacity.
    Serves(f64),
}

fn seconds(time: f64) -> String {
    if time.is_finite() { format!("{time}s") } else { "never".to_owned() }
}

impl Goal {
    pub fn text(self) -> String {
        match self {
            Self::NearBackon => "backon − 1.5 points, ≤ 2×".to_owned(),
            Self::ShareOfNoRetries(share) => format!("≥ {} of timeout alone", percent(share, 0)),
            Self::NoRefusal => "none refused".to_owned(),
            Self::SparesAndRecovers => "≤ 0.03×, back in 2s".to_owned(),
            Self::Recovers(_, within) => format!("back in {within}s"),
            Self::Serves(share) => format!("≥ {} of capacity", percent(share, 0)),
        }
    }

    /// The figures that it is about, for the worst of these runs.
    pub fn figures(self, runs: &[Run]) -> String {
        let least =
            |figure: &dyn Fn(&Run) -> f64| runs.iter().map(figure).fold(f64::INFINITY, f64::min);
        let most = |figure: &dyn Fn(&Run) -> f64| runs.iter().map(figure).fold(0.0, f64::max);
        let success = percent(least(&Run::success), 1);
        match self {
            Self::NearBackon | Self::ShareOfNoRetries(_) => {
                format!("{success}, {:.2}×", most(&|run| run.load(0.0..f64::INFINITY)))
            }
            Self::NoRefusal => format!("{} refused", most(&|run| run.refusals as f64)),
            Self::SparesAndRecovers => {
                let recovery = seconds(most(&|run| run.recovery(TROUBLE.end)));
                format!("{:.3}×, {recovery}", most(&|run| run.load(TROUBLE)))
            }
            Self::Recovers(from, _) => seconds(most(&|run| run.recovery(from))),
            Self::Serves(_) => percent(least(&Run::served), 0),
        }
    }

    pub fn is_met(self, run: &Run, no_retries: &Run, backon: &Run) -> bool {
        match self {
            Self::NearBackon => {
                run.success() >= backon.success() - 0.015 && run.load(0.0..f64::INFINITY) <= 2.0
            }
            Self::ShareOfNoRetries(share) => run.success() >= no_retries.success() * share,
            Self::NoRefusal => run.refusals == 0,
            Self::SparesAndRecovers => {
                run.load(TROUBLE) <= 0.03 && run.recovery(TROUBLE.end) <= 2.0
            }
            Self::Recovers(from, within) => run.recovery(from) <= within,
            Self::Serves(share) => run.served() >= share,
        }
    }
}
