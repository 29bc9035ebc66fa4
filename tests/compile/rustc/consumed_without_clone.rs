use resilience_core::resilient;

pub struct Ticket;

#[resilient]
pub async fn redeem(ticket: Ticket) -> std::io::Result<()> {
    drop(ticket);
    Ok(())
}

fn main() {}
