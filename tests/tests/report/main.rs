//! What an operator sees: the snapshot, the metrics, timeout advice and the log.

mod calls;
mod figures;
mod latency;
mod logs;
mod page;
mod sharing;
