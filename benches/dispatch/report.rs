//! Statistics and output.

use async_hip::DeviceInfo;

pub struct Row {
    pub case: &'static str,
    pub unit: &'static str,
    pub ours: f64,
    /// Absent where this machine cannot run one.
    pub baseline: Option<f64>,
}

/// One figure for each round, of each contender.
#[derive(Default)]
pub struct Samples {
    pub ours: Vec<f64>,
    pub baseline: Vec<f64>,
}

impl Samples {
    pub fn medians(&self, case: &'static str, unit: &'static str) -> Row {
        self.percentiles(case, unit, 50)
    }

    pub fn percentiles(&self, case: &'static str, unit: &'static str, percent: usize) -> Row {
        Row {
            case,
            unit,
            ours: percentile(&self.ours, percent),
            baseline: (!self.baseline.is_empty()).then(|| percentile(&self.baseline, percent)),
        }
    }

    /// For rounds that differ in how much work they do.
    pub fn sums(&self, case: &'static str, unit: &'static str) -> Row {
        Row {
            case,
            unit,
            ours: self.ours.iter().sum(),
            baseline: Some(self.baseline.iter().sum()),
        }
    }

    /// Forgets the rounds so far, which were a warm-up.
    pub fn discard(&mut self) {
        *self = Self::default();
    }
}

fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}

pub fn print_heading(device: &DeviceInfo) {
    println!("{device}");
    println!(
        "{:<26}{:>12}{:>12}  {:<6}{:>8}",
        "case", "ours", "baseline", "unit", "ratio"
    );
}

impl Row {
    pub fn ratio(&self) -> Option<f64> {
        self.baseline.map(|baseline| self.ours / baseline)
    }

    pub fn print(&self) {
        let Self {
            case,
            unit,
            ours,
            baseline,
        } = self;
        let Some((baseline, ratio)) = baseline.zip(self.ratio()) else {
            return println!("{case:<26}{ours:>12.2}{:>12}  {unit}", "none");
        };
        println!("{case:<26}{ours:>12.2}{baseline:>12.2}  {unit:<6}{ratio:>8.4}");
    }

    pub fn print_json(&self, device: &str) {
        let line = serde_json::json!({
            "case": self.case,
            "unit": self.unit,
            "ours": self.ours,
            "baseline": self.baseline,
            "device": device,
        });
        println!("{line}");
    }
}
