//! Adds to the link-time lists, which exist only with the feature `discovery`.

#[cfg(feature = "discovery")]
mod linked {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __list_annotation {
        ($annotation:ident) => {
            #[$crate::__private::linkme::distributed_slice(
                $crate::__private::RESILIENCE_ANNOTATIONS
            )]
            #[linkme(crate = $crate::__private::linkme)]
            static __RESILIENT_LISTED: &$crate::__private::Attribute = &$annotation.attribute;
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __list_error {
        ($known:expr) => {
            const _: () = {
                #[$crate::__private::linkme::distributed_slice(
                    $crate::__private::RESILIENCE_KNOWN_ERRORS
                )]
                #[linkme(crate = $crate::__private::linkme)]
                static KNOWN: $crate::__private::Known = $known;
            };
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __list_registered {
        ($type:ty) => {
            $crate::__private::list_error!($crate::__private::Known::of::<$type>());
        };
        ($type:ty, $rule:expr) => {
            const _: () = {
                #[$crate::__private::linkme::distributed_slice(
                    $crate::__private::RESILIENCE_ERROR_RULES
                )]
                #[linkme(crate = $crate::__private::linkme)]
                static __RESILIENT_RULE: &dyn $crate::__private::Rule =
                    &$crate::__private::RuleFor::<$type>(|error| {
                        $crate::__private::ruling(error, $rule)
                    });
            };
        };
    }
}

#[cfg(not(feature = "discovery"))]
mod unlinked {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __list_annotation {
        ($annotation:ident) => {};
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __list_error {
        ($known:expr) => {};
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __list_registered {
        ($($any:tt)*) => {
            ::core::compile_error!(
                "`register_transient!` needs the feature `discovery` of resilience-core"
            );
        };
    }
}
