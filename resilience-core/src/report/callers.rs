//! Which functions have called one.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The numbers of the first 16, and then zeros. A caller that is known costs only reads.
#[derive(Debug, Default)]
pub(crate) struct Callers([AtomicU32; 16]);

impl Callers {
    pub(crate) fn note(&self, caller: u32) {
        for place in &self.0 {
            let found = match place.load(Relaxed) {
                0 => place.compare_exchange(0, caller, Relaxed, Relaxed).err().unwrap_or(caller),
                taken => taken,
            };
            if found == caller {
                return;
            }
        }
    }

    pub(crate) fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|place| place.load(Relaxed)).take_while(|number| *number != 0)
    }
}
