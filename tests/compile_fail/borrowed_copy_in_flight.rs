use async_hip::{Buffer, Stream};

async fn write_source(stream: &Stream, data: &mut Buffer<u8>, host: &mut [u8]) {
    let copy = stream.upload_borrowed(data, host);
    host[0] = 1;
    copy.await.unwrap();
}

async fn write_device_source(stream: &Stream, data: &mut Buffer<u8>, host: &mut [u8]) {
    let copy = stream.download_borrowed(data, host);
    drop(stream.fill(data, 1));
    copy.await.unwrap();
}

async fn read_target(stream: &Stream, data: &Buffer<u8>, host: &mut [u8]) -> u8 {
    let copy = stream.download_borrowed(data, host);
    let first = host[0];
    copy.await.unwrap();
    first
}

fn main() {}
