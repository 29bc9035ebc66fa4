//! The values of a budget's keys in a config file.

use crate::base::scalar::readers;

readers! {
    /// It may exceed 1, but a bare 20 is more likely meant as a percentage.
    ratio -> f64 = |value| match value.plain_number() {
        Some(number) if number > 1.0 && number <= 100.0 => Err(format!(
            "{number} is ambiguous; write \"{number}%\", or \"{:.0}%\" for {number} retries for each success",
            number * 100.0
        )),
        _ => value.ratio(),
    };
}
