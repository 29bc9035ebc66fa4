//! The option `endpoints`.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, MutexGuard, RwLockReadGuard};

use crate::call::Call;

/// The value of `endpoints`.
#[diagnostic::on_unimplemented(
    message = "`endpoints` needs a slice, an array or a `Vec` of strings",
    label = "this is `{Self}`",
    note = "each item must be `AsRef<str>`; write one endpoint as `[url]`, and a list behind another pointer as `list[..]`"
)]
pub trait EndpointList {
    /// The text of each.
    fn texts(&self) -> Vec<&str>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: AsRef<str>, $($generics)*> EndpointList for $list {
            fn texts(&self) -> Vec<&str> {
                self.iter().map(AsRef::as_ref).collect()
            }
        }
    )+};
}
lists!([] [S], [] Vec<S>, [const N: usize] [S; N]);

macro_rules! pointers {
    ($($pointer:ty $(: $bound:ident)?),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<L: EndpointList + ?Sized $(+ $bound)?> EndpointList for $pointer {
            fn texts(&self) -> Vec<&str> {
                (**self).texts()
            }
        }
    )+};
}
pointers!(&L, &mut L, Box<L>, Rc<L>, Arc<L>, Cow<'_, L>: ToOwned, MutexGuard<'_, L>, RwLockReadGuard<'_, L>);

#[diagnostic::do_not_recommend]
impl<L: EndpointList> EndpointList for LazyLock<L> {
    fn texts(&self) -> Vec<&str> {
        (**self).texts()
    }
}

/// The option `endpoints`. It goes last, when the mechanisms are known, and keeps no borrow.
pub fn endpoints(call: &mut Call, list: &(impl EndpointList + ?Sized)) {
    call.route_through(&list.texts());
}
