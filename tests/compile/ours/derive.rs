use resilience_core::Transient;

#[derive(Transient)]
pub enum Variants {
    #[transient(no_efect)]
    Misspelt,
    #[transient(no_effect, no_effect)]
    Repeated,
    #[transient]
    #[permanent]
    Both,
    #[transient]
    #[transient(no_effect)]
    Twice,
    #[transient = "yes"]
    Assigned,
    #[transient(delegate)]
    NoField,
    #[transient(delegate)]
    WhichField(std::io::Error, std::io::Error),
    #[transient(no_effect = true)]
    NeedlessValue,
    #[transient(when)]
    MissingValue,
    #[transient(retry_after = "1s")]
    QuotedHint,
    #[transient(breaker = "fail")]
    UnknownOutcome,
    #[transient(breaker = ignore)]
    BareOutcome,
    #[permanent(no_effect)]
    NotForPermanent,
    #[transient(crate = resilience_core)]
    CrateOnVariant,
    OnField(#[transient] u32),
}

#[derive(Transient)]
#[transient(no_effect)]
pub enum KeyOnEnum {
    Only,
}

#[derive(Transient)]
pub union Union {
    bits: u32,
}

// After a mistake, the trait is still implemented.
pub fn caller(error: Variants) -> bool {
    error.is_transient()
}

fn main() {}
