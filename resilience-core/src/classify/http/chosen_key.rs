//! Checks a key that an attempt did not choose for itself against its earlier attempts' writes.

use http::HeaderMap;
use uuid::Uuid;

use super::method::KEY;
use crate::context::effects::Effect;
use crate::context::writes::{CannotTell, Content};
use crate::context::{self, Role, Scope};

/// The request's key, if it has the form of ours.
pub(super) fn as_uuid(headers: &HeaderMap) -> Option<Uuid> {
    Uuid::try_parse_ascii(headers.get(KEY)?.as_bytes()).ok()
}

/// A key of any length, as one of a fixed length.
pub(super) fn digest(headers: &HeaderMap) -> Uuid {
    Uuid::new_v5(&Uuid::nil(), headers.get(KEY).map_or(&[], |key| key.as_bytes()))
}

/// Whether an enclosing call made this key, for itself or for a step.
pub(super) fn is_ours(key: Uuid) -> bool {
    let has_made = |scope: &mut Scope| {
        let effects = &mut scope.notes.effects;
        (effects.key.value == key || effects.writes().has_issued(key)).then_some(())
    };
    context::find(has_made).is_some()
}

/// Puts the write on the list of each enclosing attempt that `has_a_say`, innermost first. Any of
/// them may be the one that is running again.
pub(super) fn admit(
    key: Uuid,
    content: Option<Content>,
    mut has_a_say: impl FnMut(&Scope) -> bool,
) -> Result<(), CannotTell> {
    let refusal = context::find(|scope| {
        if scope.frame.role == Role::Request || !has_a_say(scope) {
            return None;
        }
        let effects = &mut scope.notes.effects;
        let may_go_on = scope.frame.is_idempotent || effects.include_a_checkpoint();
        let admitted = effects.writes().admit_theirs(key, content, may_go_on);
        if admitted.is_ok_and(|admitted| !admitted.is_recognisable) {
            effects.raise(Effect::Marked);
        }
        admitted.err()
    });
    refusal.map_or(Ok(()), Err)
}

/// The write was refused, so a retry is free to send another in its place.
pub(super) fn note_turned_away(key: Uuid) {
    context::for_each(|scope| scope.notes.effects.writes().note_turned_away(key));
}
