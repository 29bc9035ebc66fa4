//! Whether a call left a write with no final answer, and the key to ask about it by.

#[derive(Clone, Debug, Default)]
struct SentKeys {
    /// The last that was sent or given out, and the same within the latest attempt.
    of_call: Option<String>,
    of_attempt: Option<String>,
    /// Of the first write that was left in doubt, if that had one.
    in_doubt: Option<String>,
    /// The latest attempt has made that write again, so a later one in doubt means that it was answered.
    is_resent: bool,
}

/// What the latest attempt last did with a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum KeyUse {
    None,
    /// The body took the call's own.
    TookCalls,
    /// It went to a request whose answer we do not see.
    Unwatched,
    /// It went to a request or a call that raises any doubt by itself.
    Watched,
}

/// From the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    None,
    EarlierAttempt,
    LatestAttempt,
    /// No retry will come back to it.
    BeforeCheckpoint,
}

#[derive(Clone, Debug)]
pub(crate) struct Doubt {
    age: Age,
    last_use: KeyUse,
    keys: Option<Box<SentKeys>>,
}

impl Doubt {
    pub(super) const NONE: Self = Self { age: Age::None, last_use: KeyUse::None, keys: None };

    pub(crate) fn note_key(&mut self, key: String, is_watched: bool) {
        let keys = self.keys.get_or_insert_default();
        keys.is_resent |= self.age == Age::EarlierAttempt && keys.in_doubt.as_ref() == Some(&key);
        (keys.of_call, keys.of_attempt) = (Some(key.clone()), Some(key));
        self.last_use = if is_watched { KeyUse::Watched } else { KeyUse::Unwatched };
    }

    /// The latest write has failed, which settles no earlier try of it.
    pub(crate) fn note_failure(&mut self) {
        if let Some(keys) = &mut self.keys {
            keys.is_resent = false;
        }
    }

    pub(super) fn note_calls_key(&mut self) {
        self.last_use = KeyUse::TookCalls;
    }

    /// The write with this key, or with none, got no final answer.
    pub(crate) fn raise(&mut self, key: Option<String>) {
        let is_resent = self.keys.as_mut().is_some_and(|keys| std::mem::take(&mut keys.is_resent));
        if (is_resent || !self.is_raised()) && (key.is_some() || self.keys.is_some()) {
            self.keys.get_or_insert_default().in_doubt = key;
        }
        self.age = self.age.max(Age::LatestAttempt);
    }

    /// The attempt as a whole got none. `has_unseen` says that it may have written in a way that we did not see.
    pub(super) fn raise_for_attempt(&mut self, calls_key: Option<String>, has_unseen: bool) {
        let is_of_another_write = self.last_use == KeyUse::Watched && has_unseen;
        self.raise(self.latest_key(calls_key).filter(|_| !is_of_another_write));
    }

    pub(super) fn checkpoint(&mut self) {
        if self.age == Age::LatestAttempt {
            self.age = Age::BeforeCheckpoint;
        }
    }

    pub(super) fn start_attempt(&mut self) {
        if self.age == Age::LatestAttempt {
            self.age = Age::EarlierAttempt;
        }
        self.last_use = KeyUse::None;
        if let Some(keys) = &mut self.keys {
            (keys.of_attempt, keys.is_resent) = (None, false);
        }
    }

    /// An attempt that succeeds is the answer to those before it, but not to what it passed over itself.
    pub(crate) fn succeed(&mut self) {
        if self.age == Age::EarlierAttempt {
            self.age = Age::None;
        }
    }

    /// Takes in what another attempt of the same call knows.
    pub(super) fn learn_from(&mut self, other: &Self) {
        if other.is_raised() && !self.is_raised() {
            self.raise(other.key(None));
            self.age = Age::EarlierAttempt;
        }
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.age != Age::None
    }

    /// That of the write in doubt, or else the last that was sent. `calls_key` is given if the body has taken it.
    pub(super) fn key(&self, calls_key: Option<String>) -> Option<String> {
        let keys = self.keys.as_deref();
        match self.last_use {
            _ if self.is_raised() => keys?.in_doubt.clone(),
            KeyUse::TookCalls => calls_key,
            _ => keys.and_then(|keys| keys.of_call.clone()).or(calls_key),
        }
    }

    pub(super) fn latest_key(&self, calls_key: Option<String>) -> Option<String> {
        match self.last_use {
            KeyUse::None | KeyUse::TookCalls => calls_key,
            KeyUse::Unwatched | KeyUse::Watched => self.keys.as_ref()?.of_attempt.clone(),
        }
    }
}
