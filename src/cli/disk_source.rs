//! Random access to a file on disk, without loading all of it.

use std::{
    fs,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use unbraid_formats::ByteSource;

/// A Zarr store has more files than a process can open, so the files beyond this count are opened for each read.
const MAX_RETAINED_HANDLE_COUNT: usize = 128;
static OPENED_HANDLE_COUNT: AtomicUsize = AtomicUsize::new(0);

pub struct DiskSource {
    path: PathBuf,
    byte_count: u64,
    handle: Mutex<Option<fs::File>>,
}

impl DiskSource {
    /// Opens the file at `path`. A pipe cannot seek, so it is copied to an anonymous temporary file.
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let mut handle = fs::File::open(&path)?;
        let is_pipe = !handle.metadata()?.is_file();
        if is_pipe {
            let mut pipe = std::mem::replace(&mut handle, tempfile::tempfile()?);
            io::copy(&mut pipe, &mut handle)?;
        }
        let byte_count = handle.metadata()?.len();
        Ok(Self { path, byte_count, handle: Mutex::new((is_pipe || reserve_handle()).then_some(handle)) })
    }

    /// Returns a source that opens the regular file at `path` when it is first read.
    pub fn open_lazily(path: PathBuf) -> io::Result<Self> {
        Ok(Self { byte_count: path.metadata()?.len(), path, handle: Mutex::default() })
    }
}

fn reserve_handle() -> bool {
    OPENED_HANDLE_COUNT.fetch_add(1, Ordering::Relaxed) < MAX_RETAINED_HANDLE_COUNT
}

impl ByteSource for DiskSource {
    fn byte_count(&self) -> u64 {
        self.byte_count
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let retained_handle = &mut *self.handle.lock().expect("no thread panics while it holds the lock");
        let handle = match retained_handle {
            Some(handle) => handle,
            None if reserve_handle() => retained_handle.insert(fs::File::open(&self.path)?),
            None => &mut fs::File::open(&self.path)?,
        };
        handle.seek(SeekFrom::Start(offset))?;
        handle.read_exact(buffer)
    }
}
