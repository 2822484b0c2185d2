//! Statistics and output, for both benchmarks.

mod target;

use async_hip::DeviceInfo;

pub use target::Target;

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

pub fn median(values: &[f64]) -> f64 {
    percentile(values, 50)
}

pub fn print_heading(device: &DeviceInfo) {
    println!("{device}");
    println!(
        "{:<34}{:>12}{:>12}  {:<6}{:>9}  target",
        "case", "ours", "baseline", "unit", "ratio"
    );
}

impl Row {
    pub fn ratio(&self) -> Option<f64> {
        self.baseline.map(|baseline| self.ours / baseline)
    }

    pub fn print(&self) {
        let Self { unit, ours, .. } = self;
        // A row against one peer stands under its case.
        let case = match self.case.split_once('/') {
            Some((_, peer)) => format!("  {peer}"),
            None => self.case.to_owned(),
        };
        let (baseline, ratio) = match self.baseline.zip(self.ratio()) {
            Some((baseline, ratio)) => (format!("{baseline:.2}"), format!("{ratio:.4}")),
            None => ("none".to_owned(), String::new()),
        };
        let verdict =
            Target::of(self.case).map_or(String::new(), |target| match target.is_met(self) {
                Some(true) => format!("{target:<9}met"),
                Some(false) => format!("{target:<9}MISSED"),
                None => format!("{target:<9}not judged"),
            });
        let line = format!("{case:<34}{ours:>12.2}{baseline:>12}  {unit:<6}{ratio:>9}  {verdict}");
        println!("{}", line.trim_end());
    }

    pub fn print_json(&self, device: &str) {
        let mut line = serde_json::json!({
            "case": self.case,
            "unit": self.unit,
            "ours": self.ours,
            "baseline": self.baseline,
            "device": device,
            "cores": std::thread::available_parallelism().map_or(1, usize::from),
        });
        if let Some(target) = Target::of(self.case) {
            line["target"] = target.to_string().into();
            line["met"] = target.is_met(self).into();
        }
        println!("{line}");
    }
}
