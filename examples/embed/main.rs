//! Sentence embeddings from all-MiniLM-L6-v2, as a command and as a service.

#[tokio::main]
async fn main() -> async_hip::Result<()> {
    println!("Device: {}", async_hip::Device::best().await?.info());
    Ok(())
}
