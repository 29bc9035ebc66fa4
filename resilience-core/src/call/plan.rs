//! The plan of one call, which is its function's until the call changes it.

use std::borrow::Cow;
use std::ops::Deref;

use crate::registry::function::Plan;

/// Unlike in a `Cow`, both are pointers, so reading it takes no branch and it adds little to the future.
pub(super) enum CallPlan {
    /// Every option is a literal.
    Shared(&'static Plan),
    Own(Box<Plan>),
}

impl CallPlan {
    pub(super) fn make_own(&mut self) -> &mut Plan {
        if let Self::Shared(plan) = self {
            *self = Self::Own(Box::new(plan.clone()));
        }
        let Self::Own(plan) = self else { unreachable!("it has just been copied") };
        plan
    }
}

impl From<Cow<'static, Plan>> for CallPlan {
    #[inline(always)]
    fn from(plan: Cow<'static, Plan>) -> Self {
        match plan {
            Cow::Borrowed(plan) => Self::Shared(plan),
            Cow::Owned(plan) => Self::Own(Box::new(plan)),
        }
    }
}

impl Deref for CallPlan {
    type Target = Plan;

    #[inline(always)]
    fn deref(&self) -> &Plan {
        match self {
            Self::Shared(plan) => plan,
            Self::Own(plan) => plan,
        }
    }
}
