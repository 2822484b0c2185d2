//! What a search has come across.

use std::fmt;
use std::path::{Path, PathBuf};

use super::LibraryFile;
use crate::error::Error;

/// A vendor's library that was found, and whether it is used.
///
/// See [`BackendReport`](crate::BackendReport) for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LibraryReport {
    name: &'static str,
    path: PathBuf,
    origin: &'static str,
    version: Option<String>,
    refusal: Option<Refusal>,
}

impl LibraryReport {
    /// What it is, such as `NVRTC`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What led to it, such as `ROCM_PATH` or `the loader's path`.
    pub fn origin(&self) -> &str {
        self.origin
    }

    /// The version that it reports, or else the one in its file's name.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// Why it was passed over. `None` if it is the one in use.
    pub fn passed_over(&self) -> Option<&str> {
        self.refusal.as_ref().map(Refusal::reason)
    }

    fn is_unfit(&self) -> bool {
        matches!(self.refusal, Some(Refusal::Unfit(_)))
    }
}

/// Why a library is passed over.
#[derive(Clone, Debug)]
pub(crate) enum Refusal {
    /// It is damaged, or something that it needs is missing. That counts as not installed.
    Unloadable(String),
    Unfit(String),
}

impl Refusal {
    pub fn lacks(symbol: &str) -> Self {
        Self::Unfit(format!("it lacks {symbol}"))
    }

    fn reason(&self) -> &str {
        let (Self::Unloadable(reason) | Self::Unfit(reason)) = self;
        reason
    }

    pub(super) fn and(mut self, more: &str) -> Self {
        let (Self::Unloadable(reason) | Self::Unfit(reason)) = &mut self;
        *reason = format!("{reason}; {more}");
        self
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::DriverUnsupported { reason, .. } => Self::Unfit(reason),
            missing @ Error::CompilerMissing { .. } => Self::Unloadable(missing.to_string()),
            other => Self::Unfit(other.to_string()),
        }
    }
}

pub(crate) struct Findings {
    library: &'static str,
    /// In the order of the search, so one that was chosen comes last.
    pub reports: Vec<LibraryReport>,
    /// The variables that are set, but led nowhere.
    empty_roots: Vec<String>,
    /// The names and paths that led nowhere.
    absent: Vec<String>,
}

impl Findings {
    pub fn new(library: &'static str) -> Self {
        Self {
            library,
            reports: Vec::new(),
            empty_roots: Vec::new(),
            absent: Vec::new(),
        }
    }

    pub(super) fn note_empty_root(&mut self, note: String) {
        tracing::info!("looking for {} in vain: {note}", self.library);
        self.empty_roots.push(note);
    }

    pub(super) fn note_absent(&mut self, path: &Path) {
        let path = path.display().to_string();
        if !self.absent.contains(&path) {
            self.absent.push(path);
        }
    }

    pub fn note_chosen(&mut self, file: &LibraryFile, origin: &'static str) {
        tracing::debug!(path = %file.path.display(), origin, "using {}", self.library);
        self.reports.push(LibraryReport {
            name: self.library,
            path: file.path.clone(),
            origin,
            version: file.version.clone(),
            refusal: None,
        });
    }

    pub(super) fn note_refused(&mut self, file: &LibraryFile, origin: &'static str, why: Refusal) {
        let (path, reason) = (file.path.display(), why.reason());
        tracing::info!(%path, origin, reason, "passing over {}", self.library);
        self.reports.push(LibraryReport {
            name: self.library,
            path: file.path.clone(),
            origin,
            version: file.version.clone(),
            refusal: Some(why),
        });
    }

    fn chosen(&mut self) -> Option<&mut LibraryReport> {
        self.reports
            .last_mut()
            .filter(|last| last.refusal.is_none())
    }

    pub fn set_version(&mut self, version: impl fmt::Display) {
        if let Some(chosen) = self.chosen() {
            chosen.version = Some(version.to_string());
        }
    }

    /// For a fault that showed only once the library had been started.
    pub fn withdraw_choice(&mut self, why: Refusal) {
        if let Some(chosen) = self.chosen() {
            chosen.refusal = Some(why);
        }
    }

    pub fn append(&mut self, later: Self) {
        self.reports.extend(later.reports);
        self.absent.extend(later.absent);
    }

    /// The first library that is whole, but does not fit.
    pub fn first_unfit(&self) -> Option<&Path> {
        let unfit = self.reports.iter().find(|report| report.is_unfit());
        unfit.map(LibraryReport::path)
    }

    pub fn has_refusals(&self) -> bool {
        self.refusals().next().is_some()
    }

    /// Each library that was passed over and each variable that led nowhere, with the reason.
    pub fn causes(&self) -> Vec<String> {
        self.refusals().chain(self.empty_roots.clone()).collect()
    }

    /// The `causes`, and then where there was no library.
    pub fn tried(&self) -> Vec<String> {
        [self.causes(), self.absent.clone()].concat()
    }

    pub fn none_fits(&self, advice: &str) -> Error {
        let refusals = self.causes().join(", ");
        Error::DriverUnsupported {
            library: self.library,
            reason: format!("passed over {refusals}; {advice}"),
        }
    }

    fn refusals(&self) -> impl Iterator<Item = String> {
        let describe = |report: &LibraryReport| {
            Some(format!(
                "{} ({})",
                report.path.display(),
                report.passed_over()?
            ))
        };
        self.reports.iter().filter_map(describe)
    }
}
