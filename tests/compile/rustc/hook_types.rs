use resilience_core::resilient;

#[resilient(retry_if = |error| error.kind())]
pub async fn predicate_result() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(retry_if = |_: &String| true)]
pub async fn predicate_argument() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(retry_ok_if = |_: &String| true)]
pub async fn value_argument() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(on_retry = |_| ())]
pub async fn missing_parameter() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(retry_if = true)]
pub async fn not_a_function() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(fallback = async |_, _| Ok("cached"))]
pub async fn fallback_value() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(fallback = async |_| Ok(1))]
pub async fn fallback_parameters() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(timeout = "1s", into_error = |error| error.to_string())]
pub async fn converted_error() -> std::io::Result<u8> {
    Ok(0)
}

fn main() {}
