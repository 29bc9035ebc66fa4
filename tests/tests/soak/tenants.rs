//! What each tenant's streams really held and spent, to set against its bulkhead and its quota.

use std::mem::take;
use std::sync::Mutex;
use std::time::Duration;

pub const TENANTS: usize = 3;
pub const SLOTS: u32 = 3;
pub const TOKENS_A_SECOND: u32 = 100;
pub const BURST: u32 = 20;
/// An attempt is admitted at this cost, and turns out to cost from 1 to `MOST_COST`.
pub const ESTIMATE: u32 = 4;
pub const MOST_COST: u32 = 11;

#[derive(Clone, Copy, Default)]
struct Account {
    running: u32,
    most_running: u32,
    spent: u32,
}

static ACCOUNTS: Mutex<[Account; TENANTS]> =
    Mutex::new([Account { running: 0, most_running: 0, spent: 0 }; TENANTS]);

/// An attempt of this tenant, for as long as its body lives.
pub struct Running(usize);

impl Running {
    pub fn start(tenant: usize, cost: u32) -> Self {
        let account = &mut ACCOUNTS.lock().unwrap()[tenant];
        account.running += 1;
        account.most_running = account.most_running.max(account.running);
        account.spent += cost;
        Self(tenant)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        ACCOUNTS.lock().unwrap()[self.0].running -= 1;
    }
}

/// Gives the greatest share of its quota that a tenant spent in a round of this length.
pub fn settle(round: Duration) -> f64 {
    // Attempts that are admitted together learn their real costs later.
    let ahead = BURST + SLOTS * (MOST_COST - ESTIMATE);
    let quota = f64::from(TOKENS_A_SECOND) * round.as_secs_f64() + f64::from(ahead);
    let accounts = take(&mut *ACCOUNTS.lock().unwrap());
    for account in accounts {
        assert!(account.most_running <= SLOTS, "a tenant had {} slots", account.most_running);
        assert!(f64::from(account.spent) <= quota, "a tenant spent {} of {quota}", account.spent);
    }
    accounts.iter().map(|account| f64::from(account.spent) / quota).fold(0.0, f64::max)
}
