//! What a name says about a method, a macro or a type.

/// What the body does to a part of an argument.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::attribute) enum Use {
    /// Harms a reader, a writer, an iterator, a stream or a receiver.
    Advanced,
    /// The same, and harms a `String` too.
    Appended,
    /// By a method that only such a stream has, where the type is out of sight.
    Streamed,
    /// One item is taken, if it is a collection.
    Removed,
    /// One item is taken.
    Popped,
    /// Any number of items are taken.
    Emptied,
    /// Moved away, which is meant to close a channel if it is a sender.
    Given,
    Dropped,
    /// Rewound, cleared or replaced.
    Reset,
    /// Given a `Some`, as a connection is that an attempt took out and has finished with.
    Refilled,
}

/// `words` are separated by spaces, and a `*` in one stands for any text.
fn among(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| match word.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == word,
    })
}

/// What a method with this many arguments does to its receiver, if the name tells.
pub(super) fn method(name: &str, arguments: usize) -> Option<Use> {
    let is = |words| among(name, words);
    Some(match arguments {
        _ if only_looks(name) => return None,
        _ if resets(name) => Use::Reset,
        0 if is(
            "pop* take next try_next next_back next_line recv try_recv blocking_recv chunk",
        ) =>
        {
            Use::Popped
        }
        1 if is("replace recv_timeout pop_if") => Use::Popped,
        _ if is("drain* take_* dequeue* split_off split_to extract_if recv_many") => Use::Emptied,
        _ if is("remove remove_entry swap_remove*") => Use::Removed,
        _ if is("write* put* extend* push_str") => Use::Appended,
        _ if is("read* fill_buf consume poll_* send* push append") => Use::Advanced,
        _ if is("by_ref next* nth take find* any all try_fold try_for_each") => Use::Advanced,
        _ => return None,
    })
}

/// What a method does to an argument that it is given by `&mut`.
pub(super) fn argument_of(method: &str, arguments: usize) -> Option<Use> {
    let is = |words| among(method, words);
    match arguments {
        1 if is("append") => Some(Use::Emptied),
        _ if is("read_to_string read_line read_buf") => Some(Use::Appended),
        // These take a slice, which cannot grow or shrink.
        _ if is("read read_exact *_at recv recv_from peek write write_all send send_to") => None,
        _ => Some(Use::Advanced),
    }
}

/// Leaves a stream where it was. `read_at` and its like are told their position.
pub(super) fn only_looks(method: &str) -> bool {
    let words = "len is_* as_* to_* *_with contains get first last iter capacity reserve clone *position \
                 metadata flush sync_* *_addr *_at readable ready";
    among(method, words)
}

pub(super) fn resets(name: &str) -> bool {
    among(name, "clear truncate set_len rewind seek set_position reset reconnect")
}

pub(super) fn streams(method: &str) -> bool {
    among(method, "write_all read_exact read_to_end")
}

/// The result may be all that is left of the receiver's contents, once that is cleared.
pub(super) fn copies(method: &str) -> bool {
    among(method, "clone to_* iter concat join as_slice as_str as_bytes as_ref")
}

/// Takes items out of its first argument.
pub(super) fn empties(function: &str) -> bool {
    among(function, "take take_* drain* pop_* replace")
}

/// Gives access to its receiver, or to the value in it.
pub(super) fn reaches_inside(method: &str) -> bool {
    among(method, "as_mut as_deref_mut as_pin_mut get_mut unwrap expect ok_or ok_or_else")
}

pub(super) fn receives(method: &str) -> bool {
    among(method, "recv recv_many blocking_recv")
}

/// Any other macro may hide a `return`, a `?` or an `.await`.
pub(in crate::attribute) fn is_infallible_macro(call: &syn::Macro) -> bool {
    let words =
        "format* vec json matches write* print* eprint* dbg assert* debug* trace info warn error";
    call.path.segments.last().is_some_and(|last| among(&last.ident.to_string(), words))
}

/// Owned, it can be neither a stream nor a sender.
pub(super) fn is_plain_type(name: &str) -> bool {
    let words = "String Vec Arc Rc Bytes PathBuf Duration Uuid bool char f32 f64 \
                 u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize";
    among(name, words)
}
