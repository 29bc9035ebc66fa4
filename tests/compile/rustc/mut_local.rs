use resilience_core::resilient;

// Without a reset, the second attempt would find the reader empty.
#[resilient]
pub fn drain(reader: impl std::io::Read) -> impl Future<Output = std::io::Result<usize>> {
    let mut reader = reader;
    async move { reader.read_to_end(&mut Vec::new()) }
}

fn main() {}
