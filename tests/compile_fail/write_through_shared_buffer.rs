use std::sync::Arc;

use async_hip::{Buffer, Stream, View};

fn reference(stream: &Stream, data: &Buffer<u8>) {
    drop(stream.fill(&mut *data, 1));
}

fn arc(stream: &Stream, mut data: Arc<Buffer<u8>>) {
    drop(stream.fill(&mut data, 1));
}

fn view(stream: &Stream, mut data: View<'_, u8>) {
    drop(stream.fill(&mut data, 1));
}

fn main() {}
