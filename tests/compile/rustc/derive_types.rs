use resilience_core::Transient;

#[derive(Transient)]
pub enum Failure {
    #[transient(delegate)]
    NotTransient(String),
    #[transient(retry_after = seconds)]
    NotADuration { seconds: u64 },
    #[transient(when = missing)]
    NoSuchField { present: bool },
}

fn main() {}
