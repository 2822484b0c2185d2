use std::sync::Arc;

use async_hip::{Buffer, Stream};

fn download(stream: &Stream, data: &Buffer<u8>, host: Arc<[u8]>) {
    let _copy = stream.download_into(data, host);
}

fn main() {}
