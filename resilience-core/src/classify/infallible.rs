//! The error of a function that cannot fail, and retries only for `retry_ok_if`.

use std::convert::Infallible;

use super::transient::Transient;

#[diagnostic::do_not_recommend]
impl Transient for Infallible {
    fn is_transient(&self) -> bool {
        match *self {}
    }
}
