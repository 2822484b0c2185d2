//! `printf`.

use crate::child::output_of;
use crate::rig::Rig;

const SOURCE: &str = include_str!("../kernels/conformance_output.hip");

#[tokio::test]
async fn printf_reaches_standard_output() {
    let greet = async {
        let rig = Rig::new(SOURCE).await;
        rig.rows::<u32, u32, 1>("greet", 2, &[7]).await;
        rig.gpu.synchronize().await.unwrap();
    };
    if let Some(output) = output_of(greet).await {
        for thread in 0..2 {
            let line = format!("thread {thread} has -7, 1.50, 10000000000 and text\n");
            assert!(output.contains(&line), "{output}");
        }
    }
}
