//! The bandwidth of large copies.

use std::time::Instant;

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

const BYTES: usize = 256 << 20;
const ROUNDS: usize = 6;

fn gigabytes_a_second(start: Instant) -> f64 {
    BYTES as f64 / start.elapsed().as_secs_f64() / 1e9
}

fn time(copy: impl FnOnce()) -> f64 {
    let start = Instant::now();
    copy();
    gigabytes_a_second(start)
}

fn random_bytes() -> Vec<u8> {
    let mut bytes = vec![0; BYTES];
    fastrand::fill(&mut bytes);
    bytes
}

fn check_same(copies: &[&[u8]], original: &[u8]) -> Result<()> {
    if copies.iter().any(|copy| *copy != original) {
        return Err("a copy differs from its original".into());
    }
    Ok(())
}

pub async fn pinned(rig: &Rig) -> Result<Vec<Row>> {
    let original = random_bytes();
    let mut device = rig.stream.zeros::<u8>(BYTES).await?;
    let mut host = rig.gpu.pinned::<u8>(BYTES).await?;
    let raw_device = rig.raw.enter().allocate(BYTES);
    let raw_host = rig.raw.enter().allocate_pinned(BYTES);
    host.copy_from_slice(&original);
    raw_host.copy_from_slice(&original);

    let (mut up, mut down) = <(Samples, Samples)>::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        host = rig.stream.upload_into(&mut device, host).await?;
        up.ours.push(gigabytes_a_second(start));
        let raw = rig.raw.enter();
        up.baseline.push(time(|| raw.upload(raw_device, raw_host)));
        if round == 0 {
            up.discard();
        }
    }
    host.fill(0);
    raw_host.fill(0);
    for round in 0..ROUNDS {
        let start = Instant::now();
        host = rig.stream.download_into(&device, host).await?;
        down.ours.push(gigabytes_a_second(start));
        let raw = rig.raw.enter();
        down.baseline
            .push(time(|| raw.download(raw_device, raw_host)));
        if round == 0 {
            down.discard();
        }
    }
    check_same(&[&host, raw_host], &original)?;

    // The direction in which we do worse against the driver.
    let [up, down] = [up, down].map(|samples| samples.medians("pinned_copy", "GB/s"));
    let is_up_worse = up.ratio() < down.ratio();
    Ok(vec![if is_up_worse { up } else { down }])
}

pub async fn upload(rig: &Rig) -> Result<Vec<Row>> {
    let mut host = random_bytes();
    let mut from_owned = rig.stream.zeros::<u8>(BYTES).await?;
    let mut from_borrowed = rig.stream.zeros::<u8>(BYTES).await?;
    let raw_device = rig.raw.enter().allocate(BYTES);

    let (mut owned, mut borrowed) = <(Samples, Samples)>::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        host = rig.stream.upload_into(&mut from_owned, host).await?;
        owned.ours.push(gigabytes_a_second(start));

        let start = Instant::now();
        rig.stream
            .upload_borrowed(&mut from_borrowed, &host)
            .await?;
        borrowed.ours.push(gigabytes_a_second(start));

        let raw = rig.raw.enter();
        let baseline = time(|| raw.upload(raw_device, &host));
        for samples in [&mut owned, &mut borrowed] {
            samples.baseline.push(baseline);
            if round == 0 {
                samples.discard();
            }
        }
    }
    for device in [&from_owned, &from_borrowed] {
        check_same(&[&rig.stream.download(device).await?], &host)?;
    }
    Ok(vec![
        owned.medians("pageable_upload", "GB/s"),
        borrowed.medians("pageable_upload_borrowed", "GB/s"),
    ])
}

pub async fn download(rig: &Rig) -> Result<Vec<Row>> {
    let original = random_bytes();
    let device = rig.stream.upload(original.clone()).await?;
    let raw_device = rig.raw.enter().allocate(BYTES);
    rig.raw.enter().upload(raw_device, &original);

    let (mut host, mut raw_host) = (vec![0; BYTES], vec![0; BYTES]);
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        host = rig.stream.download_into(&device, host).await?;
        samples.ours.push(gigabytes_a_second(start));
        let raw = rig.raw.enter();
        samples
            .baseline
            .push(time(|| raw.download(raw_device, &mut raw_host)));
        if round == 0 {
            samples.discard();
        }
    }
    check_same(&[&host, &raw_host], &original)?;
    Ok(vec![samples.medians("pageable_download", "GB/s")])
}
