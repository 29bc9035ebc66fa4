//! Whether a call left a write with no final answer, and the key to ask about it by.

#[derive(Clone, Debug, Default)]
struct SentKeys {
    /// Of the latest attempt.
    latest: Option<String>,
    /// Of the first write that was left in doubt, or else of the last before this attempt.
    kept: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Doubt {
    in_earlier_attempt: bool,
    in_latest_attempt: bool,
    keys: Option<Box<SentKeys>>,
}

impl Doubt {
    pub(super) const NONE: Self =
        Self { in_earlier_attempt: false, in_latest_attempt: false, keys: None };

    pub(crate) fn note_key(&mut self, key: String) {
        self.keys.get_or_insert_default().latest = Some(key);
    }

    /// The write that was sent last got no final answer.
    pub(crate) fn raise(&mut self) {
        self.keep_key();
        self.in_latest_attempt = true;
    }

    fn keep_key(&mut self) {
        let is_fixed = self.is_raised();
        if let Some(SentKeys { latest: Some(latest), kept }) = self.keys.as_deref_mut() {
            if !is_fixed || kept.is_none() {
                *kept = Some(latest.clone());
            }
        }
    }

    pub(super) fn start_attempt(&mut self) {
        self.keep_key();
        self.in_earlier_attempt |= std::mem::take(&mut self.in_latest_attempt);
        if let Some(keys) = &mut self.keys {
            keys.latest = None;
        }
    }

    /// An attempt that succeeds is the answer to those before it, but not to what it passed over itself.
    pub(crate) fn succeed(&mut self) {
        self.in_earlier_attempt = false;
    }

    /// Takes in what another attempt of the same call knows.
    pub(super) fn learn_from(&mut self, other: &Self) {
        self.in_earlier_attempt |= other.is_raised();
        if let (None, Some(key)) = (self.key(), other.key()) {
            self.keys.get_or_insert_default().kept = Some(key.to_owned());
        }
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.in_earlier_attempt || self.in_latest_attempt
    }

    /// That of the write in doubt, or else the last that was sent.
    pub(super) fn key(&self) -> Option<&str> {
        let SentKeys { latest, kept } = self.keys.as_deref()?;
        let [first, second] = if self.is_raised() { [kept, latest] } else { [latest, kept] };
        first.as_deref().or(second.as_deref())
    }

    #[cfg(feature = "test-util")]
    pub(super) fn latest_key(&self) -> Option<&str> {
        self.keys.as_ref()?.latest.as_deref()
    }
}
