//! An experiment's figures beside its targets, printed as Markdown.

use std::fmt::{self, Display, Formatter};

/// The cells of a row, from anything that can be displayed.
macro_rules! cells {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}
pub(crate) use cells;

#[derive(Debug)]
pub struct Table {
    title: &'static str,
    /// The headings, then the figures.
    rows: Vec<Vec<String>>,
    verdicts: Vec<bool>,
}

impl Table {
    pub fn new(title: &'static str, headings: &[&str]) -> Self {
        let headings = headings.iter().map(ToString::to_string).collect();
        Self { title, rows: vec![headings], verdicts: Vec::new() }
    }

    pub fn title(&self) -> &'static str {
        self.title
    }

    pub fn row(&mut self, cells: Vec<String>) {
        self.rows.push(cells);
    }

    /// Gives the latest row a target.
    pub fn target(&mut self, target: &str, met: bool) {
        if self.verdicts.is_empty() {
            self.rows[0].extend(cells!["Target", "Result"]);
        }
        self.verdicts.push(met);
        let row = self.rows.last_mut().expect("the headings, at least");
        row.extend(cells![target, if met { "met" } else { "MISSED" }]);
    }

    /// Gives the latest row a target that is known to be out of reach. The manual shows the miss, so
    /// the figure still cannot change unnoticed.
    pub fn aim(&mut self, aim: &str, met: bool) {
        self.target(aim, true);
        if !met {
            *self.rows.last_mut().and_then(|row| row.last_mut()).expect("a result") =
                "**missed**".into();
        }
    }

    /// Whether each target was met.
    pub fn verdicts(&self) -> &[bool] {
        &self.verdicts
    }

    #[cfg(test)]
    #[track_caller]
    pub fn assert_met(&self, targets: usize) {
        assert_eq!(self.verdicts, vec![true; targets], "\n{self}");
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns = self.rows[0].len();
        let rule = vec!["---".to_owned(); columns];
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            for column in 0..columns {
                write!(f, "| {} ", row.get(column).map_or("", String::as_str))?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

pub fn percent(share: f64, decimals: usize) -> String {
    format!("{:.decimals$}%", share * 100.0)
}

pub fn times(load: f64) -> String {
    format!("{load:.3}×")
}

/// `low to high`, or one value if they read the same.
pub fn span((low, high): (f64, f64), show: impl Fn(f64) -> String) -> String {
    let (low, high) = (show(low), show(high));
    if low == high { low } else { format!("{low} to {high}") }
}
