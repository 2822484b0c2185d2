//! The parts of the self-test.

use async_hip::{Device, DeviceId};
use clap::ValueEnum;

use crate::child::Children;
use crate::{Outcome, checks, exit, graph};

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    Launch,
    Copies,
    Globals,
    Graph,
    Tasks,
    TwoDevices,
    Exit,
}

pub enum Verdict {
    Passed,
    Skipped(String),
    Failed(String),
}

/// A value as the command line has it.
pub fn word(value: &impl ValueEnum) -> String {
    let possible = value.to_possible_value().expect("no value is skipped");
    possible.get_name().to_owned()
}

impl Part {
    pub fn name(self) -> String {
        word(&self).replace('-', " ")
    }

    /// In the parent.
    pub fn run(self, children: &Children, device: DeviceId, other: Option<DeviceId>) -> Verdict {
        let mut arguments = vec!["check".to_owned(), word(&self), device.to_string()];
        match (self, other) {
            (Self::Exit, _) => return exit::run(children, device),
            (Self::TwoDevices, Some(other)) => arguments.push(other.to_string()),
            (Self::TwoDevices, None) => {
                return Verdict::Skipped(format!("there is no second {} device", device.backend()));
            }
            _ => {}
        }
        let failure = children.check(&arguments, 0).failure;
        failure.map_or(Verdict::Passed, Verdict::Failed)
    }

    /// In the child.
    pub async fn check(self, device: DeviceId, other: Option<DeviceId>) -> Outcome {
        let gpu = Device::open(device).await?;
        match self {
            Self::Launch => checks::launch(&gpu).await?,
            Self::Copies => checks::copies(&gpu).await?,
            Self::Globals => checks::globals(&gpu).await?,
            Self::Graph => graph::check(&gpu).await?,
            Self::Tasks => checks::tasks(&gpu).await?,
            Self::TwoDevices => {
                let other = Device::open(other.ok_or("a second device is needed")?).await?;
                checks::two_devices(&gpu, &other).await?;
            }
            Self::Exit => return Err("that part is made of several processes".into()),
        }
        // It reports any failure that nothing has awaited.
        Ok(gpu.synchronize().await?)
    }
}
