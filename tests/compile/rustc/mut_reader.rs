use resilience_core::resilient;

#[resilient]
pub async fn drain(mut reader: impl std::io::Read) -> std::io::Result<usize> {
    reader.read_to_end(&mut Vec::new())
}

fn main() {}
