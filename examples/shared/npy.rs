//! Reads and writes NumPy's .npy files. Every call blocks, and every error names the file.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, Write};
use std::marker::PhantomData;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use ndarray::{ArrayViewD, ArrayViewMutD, IxDyn, ShapeBuilder};
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout, ParseHeaderError, ReadHeaderError};
use tempfile::NamedTempFile;

/// A type that files can hold.
pub trait Element: Pod {
    /// NumPy's name for it.
    const NAME: &str;
}

impl Element for i32 {
    const NAME: &str = "int32";
}

impl Element for f32 {
    const NAME: &str = "float32";
}

/// A file whose header has been read.
pub struct Reader {
    path: PathBuf,
    file: File,
    header: Header,
}

impl Reader {
    /// Takes format versions 1 to 3.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, header) = read_header(path).map_err(|error| naming(path, error))?;
        let path = path.to_owned();
        Ok(Self { path, file, header })
    }

    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The elements' type, whatever their byte order: NumPy's name for a number, such as `float64`,
    /// or else the header's own words.
    pub fn type_name(&self) -> String {
        let number = self.type_code().and_then(|code| {
            let (kind, bytes) = code.strip_prefix(['<', '>', '|'])?.split_at_checked(1)?;
            let kind = match kind {
                "i" => "int",
                "u" => "uint",
                "f" => "float",
                "c" => "complex",
                "b" => return Some("bool".to_owned()),
                _ => return None,
            };
            Some(format!(
                "{kind}{}",
                8 * u32::from(bytes.parse::<u8>().ok()?)
            ))
        });
        number.unwrap_or_else(|| self.header.type_descriptor.to_string())
    }

    /// The elements, in C order and in this machine's byte order.
    pub fn read<T: Element>(mut self) -> io::Result<Vec<T>> {
        self.read_elements()
            .map_err(|error| naming(&self.path, error))
    }

    fn read_elements<T: Element>(&mut self) -> io::Result<Vec<T>> {
        if self.type_name() != T::NAME {
            return refuse(format!("it holds {}, not {}", self.type_name(), T::NAME));
        }
        let mut elements = allocate::<T>(self.checked_len::<T>()?)?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut elements);
        self.file.read_exact(bytes)?;

        let foreign_order = if cfg!(target_endian = "little") {
            '>'
        } else {
            '<'
        };
        if self
            .type_code()
            .is_some_and(|code| code.starts_with(foreign_order))
        {
            bytes
                .chunks_exact_mut(size_of::<T>())
                .for_each(<[u8]>::reverse);
        }
        match self.header.layout {
            Layout::Standard => Ok(elements),
            Layout::Fortran => fortran_to_c_order(&elements, self.shape()),
        }
    }

    /// Holds the shape against the file's size, before any memory is set aside on its word.
    fn checked_len<T>(&mut self) -> io::Result<usize> {
        let present = self
            .file
            .metadata()?
            .len()
            .saturating_sub(self.file.stream_position()?);
        let shape = self.shape();
        // As in NumPy, an empty axis does not excuse the others.
        let mut extents = shape.iter().map(|&extent| extent.max(1));
        let bound = extents.try_fold(size_of::<T>(), usize::checked_mul);
        if bound.is_none_or(|bytes| bytes > isize::MAX as usize) {
            return refuse(format!("its shape {shape:?} is too large for any array"));
        }
        let len = shape.iter().product::<usize>();
        let needed = (len * size_of::<T>()) as u64;
        if present != needed {
            let fault = if present < needed {
                "cut off"
            } else {
                "too long"
            };
            return refuse(format!(
                "it is {fault}: its shape {shape:?} needs {needed} bytes of data, and it has {present}"
            ));
        }
        Ok(len)
    }

    /// Such as `<f4`. Structured types have none.
    fn type_code(&self) -> Option<&str> {
        self.header.type_descriptor.as_string().map(String::as_str)
    }
}

/// Writes an array piece by piece, into a temporary file that is deleted if the writer is dropped.
/// A file that is already at the path is replaced only once the new one is whole.
pub struct Writer<T> {
    path: PathBuf,
    /// The path, with its links resolved.
    target: PathBuf,
    file: BufWriter<NamedTempFile>,
    header_len: usize,
    element: PhantomData<T>,
}

impl<T: Element + WritableElement> Writer<T> {
    /// `finish` can still correct the first extent of `shape`.
    pub fn create(path: &Path, shape: &[usize]) -> io::Result<Self> {
        let create = || {
            let (target, file) = replacement_for(path)?;
            let (mut file, header) = (BufWriter::new(file), Self::header(shape)?);
            file.write_all(&header)?;
            Ok(Self {
                path: path.to_owned(),
                target,
                file,
                header_len: header.len(),
                element: PhantomData,
            })
        };
        create().map_err(|error| naming(path, error))
    }

    /// Appends elements in C order.
    pub fn write(&mut self, elements: &[T]) -> io::Result<()> {
        let written = self.file.write_all(bytemuck::cast_slice(elements));
        written.map_err(|error| naming(&self.path, error))
    }

    /// Gives the array its final shape, and moves the file into place.
    pub fn finish(self, shape: &[usize]) -> io::Result<()> {
        let finish = || {
            let (file, header) = (self.file.into_inner()?, Self::header(shape)?);
            // A header is padded to 64 bytes, which leaves a matrix room for any number of rows.
            assert_eq!(header.len(), self.header_len);
            file.as_file().write_all_at(&header, 0)?;
            // Some file systems report a full disk no sooner than this.
            file.as_file().sync_all()?;
            file.persist(&self.target)?;
            Ok(())
        };
        finish().map_err(|error| naming(&self.path, error))
    }

    fn header(shape: &[usize]) -> io::Result<Vec<u8>> {
        let header = Header {
            type_descriptor: T::type_descriptor(),
            layout: Layout::Standard,
            shape: shape.to_vec(),
        };
        header.to_bytes().map_err(io::Error::other)
    }
}

/// Writes an array whose elements, in C order, are `pieces` end to end.
pub fn write<T: Element + WritableElement>(
    path: &Path,
    shape: &[usize],
    pieces: &[Vec<T>],
) -> io::Result<()> {
    let mut writer = Writer::create(path, shape)?;
    pieces.iter().try_for_each(|piece| writer.write(piece))?;
    writer.finish(shape)
}

fn read_header(path: &Path) -> io::Result<(File, Header)> {
    if !fs::metadata(path)?.is_file() {
        return refuse("it is not a regular file");
    }
    let mut file = File::open(path)?;
    match Header::from_reader(&mut file) {
        Ok(header) => Ok((file, header)),
        Err(ReadHeaderError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => {
            refuse("it is cut off within its header")
        }
        Err(ReadHeaderError::Io(error)) => Err(error),
        Err(ReadHeaderError::Parse(ParseHeaderError::MagicString)) => {
            let mut start = [0; 2];
            file.read_exact_at(&mut start, 0)?;
            refuse(match &start {
                b"PK" => "it is a zip archive, such as .npz: save one array with numpy.save",
                _ => "it is not a .npy file",
            })
        }
        // The parser's own message is a diagram of several lines.
        Err(ReadHeaderError::Parse(ParseHeaderError::DictParse(_))) => {
            refuse("its header is not a Python literal")
        }
        Err(ReadHeaderError::Parse(error)) => refuse(format!("its header is invalid: {error}")),
    }
}

fn fortran_to_c_order<T: Pod>(elements: &[T], shape: &[usize]) -> io::Result<Vec<T>> {
    let mut reordered = allocate(elements.len())?;
    let from = ArrayViewD::from_shape(IxDyn(shape).f(), elements).map_err(io::Error::other)?;
    let mut into = ArrayViewMutD::from_shape(shape, &mut reordered).map_err(io::Error::other)?;
    into.assign(&from);
    Ok(reordered)
}

fn allocate<T: Pod>(len: usize) -> io::Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .or_else(|()| refuse(format!("its {len} elements do not fit in memory")))
}

/// Returns the path to rename onto, and a temporary file beside it.
fn replacement_for(path: &Path) -> io::Result<(PathBuf, NamedTempFile)> {
    // Renaming onto a link would replace the link, not the file that it names.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    let (Some(folder), true) = (path.parent(), old.as_ref().is_none_or(|old| old.is_file())) else {
        return refuse("it is not a regular file");
    };
    // The umask narrows this, as for any new file.
    let usual = Permissions::from_mode(0o666);
    let new = tempfile::Builder::new()
        .permissions(usual)
        .tempfile_in(folder)?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    Ok((path, new))
}

fn refuse<T>(reason: impl Into<String>) -> io::Result<T> {
    Err(io::Error::new(ErrorKind::InvalidData, reason.into()))
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
