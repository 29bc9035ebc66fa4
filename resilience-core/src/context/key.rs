//! A call's idempotency key.

use uuid::Uuid;

use crate::base::random;

/// Every derived key is made in this namespace. Servers have stored such keys, so it never changes.
const DERIVED_KEYS: Uuid = Uuid::from_u128(0x7c1f_5d0e_93a4_4b6e_8f27_c05a_1e9d_b348);

/// Who has asked for the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Taker {
    Nobody,
    /// That speaks for the one request.
    Request,
    /// That says that the whole body is safe to repeat.
    Author,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CallKey {
    /// Nil until it is needed.
    pub(crate) value: Uuid,
    /// It was derived from a text, so a repeat of the call gets the same one.
    pub(crate) is_derived: bool,
    /// Another call or task has it too, and may come to its requests in another order.
    #[cfg_attr(not(feature = "reqwest"), allow(dead_code))]
    pub(crate) is_shared: bool,
    pub(crate) taker: Taker,
}

impl CallKey {
    pub(super) const NONE: Self =
        Self { value: Uuid::nil(), is_derived: false, is_shared: false, taker: Taker::Nobody };

    pub(crate) fn derived_from(text: &str) -> Self {
        let value = Uuid::new_v5(&DERIVED_KEYS, text.as_bytes());
        Self { value, is_derived: true, is_shared: true, taker: Taker::Author }
    }

    pub(crate) fn take(&mut self, taker: Taker) -> Uuid {
        if self.value.is_nil() {
            self.value = uuid::Builder::from_random_bytes(random::bytes()).into_uuid();
        }
        self.taker = self.taker.max(taker);
        self.value
    }

    /// Whichever task asks for the key first, all get the same one.
    pub(super) fn share(&mut self) {
        self.take(Taker::Nobody);
        self.is_shared = true;
    }

    #[inline]
    pub(super) fn is_taken(&self) -> bool {
        self.taker != Taker::Nobody
    }
}

pub(crate) fn of_step(call_key: Uuid, step: &str) -> Uuid {
    Uuid::new_v5(&call_key, step.as_bytes())
}
