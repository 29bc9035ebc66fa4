//! Four HTTP servers in a chain, API -> A -> B -> C, where each hop allows three retries.
//!
//! ```text
//! cargo run --example cascade
//! ```
//!
//! It runs the chain with plain retries and with this library: first with C down, then with
//! C too slow for the user. `hop.rs` holds both kinds of client.

mod chain;
mod hop;

use std::error::Error;
use std::time::Duration;

use crate::chain::{Chain, Condition, NAMES, SLOW_WORK, Seen};
use crate::hop::Style;

const USERS_PATIENCE: Duration = Duration::from_millis(300);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    println!("C is down. Requests that each server received, for one from the user:\n");
    heading();
    let mut reached_c = Vec::new();
    for style in [Style::Plain, Style::Resilient] {
        let seen = Chain::start(style, Condition::Down).await?.request(None).await?;
        row(&style.to_string(), &seen, |server| server.requests.to_string());
        reached_c.push(seen[3].requests);
    }
    println!("\nOnly B retried in the second run; its answer told A and the API not to.");

    println!(
        "\nC needs {SLOW_WORK:?}, and the user allows {USERS_PATIENCE:?} but stays connected.\n"
    );
    heading();
    let mut finished = Vec::new();
    for style in [Style::Plain, Style::Resilient] {
        let seen =
            Chain::start(style, Condition::Slow).await?.request(Some(USERS_PATIENCE)).await?;
        println!("{style}");
        row("  knew it had", &seen, |server| server.allowed.map_or("-".to_owned(), millis));
        row("  worked for", &seen, |server| millis(server.worked));
        finished.push(seen.iter().filter(|server| server.finished).count());
    }
    println!("\nIn the second run every server knew the deadline, and none worked on after it.");

    if reached_c != [64, 4] {
        return Err(format!("expected 64 and 4 requests at C, found {reached_c:?}").into());
    }
    if finished != [4, 0] {
        return Err(
            format!("expected 4 and 0 servers to work to the end, found {finished:?}").into()
        );
    }
    Ok(())
}

fn heading() {
    println!("{:16}{}", "", NAMES.map(|name| format!("{name:>9}")).concat());
}

fn row(label: &str, seen: &[Seen], cell: impl Fn(&Seen) -> String) {
    let cells: String = seen.iter().map(|server| format!("{:>9}", cell(server))).collect();
    println!("{label:16}{cells}");
}

fn millis(time: Duration) -> String {
    format!("{}ms", time.as_millis())
}
