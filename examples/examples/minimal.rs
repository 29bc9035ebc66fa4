//! The least it takes: an error that says what is worth a retry, and one attribute.

use resilience_core::{Transient, attempt, resilient};

#[derive(Debug, thiserror::Error, Transient)]
enum LookupError {
    #[error("the directory is busy")]
    #[transient]
    Busy,
    // Unmarked, so permanent: asking again would get the same answer.
    #[error("no such user")]
    NotFound,
}

#[resilient(retries = 3)]
async fn email_of(user: &str) -> Result<String, LookupError> {
    println!("looking up {user}, attempt {}", attempt::number());
    // Stands in for a network call that works the third time.
    match user {
        "ada" if attempt::number() < 3 => Err(LookupError::Busy),
        "ada" => Ok("ada@example.com".to_owned()),
        _ => Err(LookupError::NotFound),
    }
}

#[tokio::main]
async fn main() {
    for user in ["ada", "bob"] {
        match email_of(user).await {
            Ok(email) => println!("found {email}"),
            Err(error) => println!("failed: {error}"),
        }
    }
}
