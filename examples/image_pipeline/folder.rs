//! Which files are read, and where and how their results are written. All of it blocks.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::Result;

const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "jpe", "jfif"];

pub struct Folder {
    /// In the order of their names.
    pub jobs: Vec<Job>,
    /// How many sub-folders and other files there are.
    pub skipped: usize,
    pub output: PathBuf,
}

#[derive(Clone)]
pub struct Job {
    pub input: PathBuf,
    pub output: PathBuf,
    /// Links can make it so even where the two folders differ.
    output_is_an_input: bool,
}

impl Folder {
    /// Lists `input`, and makes the output folder.
    pub fn open(input: &Path, output: Option<&Path>) -> Result<Self> {
        let output = output.map_or_else(|| input.join("filtered"), Path::to_owned);
        let (from, to) = (input.display(), output.display());

        let mut entries: Vec<PathBuf> = fs::read_dir(input)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| format!("cannot list {from}: {error}"))?;
        entries.retain(|path| !(path.is_dir() && identity(path) == identity(&output)));
        entries.sort();
        let (pictures, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|p| is_picture(p));
        if pictures.is_empty() {
            return Err(format!("{from} has no PNG or JPEG files").into());
        }

        fs::create_dir_all(&output).map_err(|error| format!("cannot make {to}: {error}"))?;
        if identity(&output) == identity(input) {
            return Err(format!("{to} is the input folder: choose another --output").into());
        }

        let inputs: HashSet<_> = pictures.iter().filter_map(|path| identity(path)).collect();
        let job = |input: PathBuf| {
            let output = output.join(input.file_name().expect("an entry has a name"));
            Job {
                output_is_an_input: identity(&output).is_some_and(|id| inputs.contains(&id)),
                input,
                output,
            }
        };
        Ok(Self {
            jobs: pictures.into_iter().map(job).collect(),
            skipped: others.len(),
            output,
        })
    }
}

impl Job {
    /// The output appears whole or not at all.
    pub fn write(&self, contents: &[u8]) -> Result<()> {
        let name = self.output.display();
        if self.output_is_an_input {
            return Err(format!("{name} is one of the inputs, so it is not replaced").into());
        }
        let write = || -> io::Result<()> {
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666)) // less the umask, as for any new file
                .tempfile_in(self.output.parent().expect("it is in a folder"))?;
            file.write_all(contents)?;
            file.persist(&self.output)?;
            Ok(())
        };
        write().map_err(|error| format!("cannot write {name}: {error}").into())
    }
}

fn is_picture(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    // On other systems' disks, macOS keeps the attributes of `a.png` in `._a.png`.
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
        && !name.starts_with(b"._")
        && !path.is_dir()
}

/// Equal for any two paths that lead to the same file.
fn identity(path: &Path) -> Option<(u64, u64)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.dev(), metadata.ino()))
}
