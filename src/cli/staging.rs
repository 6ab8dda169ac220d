//! A hidden directory in which the outputs are written in full before any of them gets its name.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::checksums::{Checksums, copy_and_hash};

const NAME_PREFIX: &str = ".unbraid-partial-";

/// Held while files are created or renamed, so that a signal's cleanup sees either all renames or none.
static ENTRY_LOCK: Mutex<()> = Mutex::new(());

/// It is deleted with its content when it is dropped, and on SIGINT or SIGTERM.
pub struct StagingDirectory {
    directory: TempDir,
    /// The files that have been written, in order.
    pub checksums: Checksums,
}

impl StagingDirectory {
    pub fn create(parent_path: &Path) -> io::Result<Self> {
        let _lock = lock_entries();
        #[cfg(unix)]
        let signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM])?;
        let directory = TempDir::with_prefix_in(NAME_PREFIX, parent_path)?;
        #[cfg(unix)]
        delete_on_signal(signals, directory.path().into())?;
        Ok(Self { directory, checksums: Checksums::new() })
    }

    /// Deletes the staging directories of processes that were killed. No other process may be using `parent_path`.
    pub fn delete_abandoned(parent_path: &Path) -> io::Result<()> {
        for entry in fs::read_dir(parent_path)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(NAME_PREFIX) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(())
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file without which the outputs are not committed.
    pub fn write_file(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.copy_file(name, bytes)
            .with_context(|| format!("{name} cannot be written, so the output directory is unchanged"))
    }

    /// On an error, deletes the partial file, which frees its disk space for the other files.
    pub fn copy_file(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        let path = self.get_path(name);
        let file = {
            let _lock = lock_entries();
            fs::File::create_new(&path)
        };
        let digest = file
            .and_then(|file| copy_and_hash(content, &file).and_then(|digest| file.sync_all().map(|()| digest)))
            .inspect_err(|_| _ = fs::remove_file(&path))?;
        self.checksums.insert(name.into(), digest);
        Ok(())
    }

    /// Renames each source path to its destination path, in order. If one fails, the earlier ones are reverted.
    pub fn rename_files(mut self, renames: &[[PathBuf; 2]]) -> Result<()> {
        let _lock = lock_entries();
        for (index, [source, destination]) in renames.iter().enumerate() {
            if let Err(error) = fs::rename(source, destination) {
                let mut reverted = renames[..index].iter().rev().map(|[old_path, path]| fs::rename(path, old_path));
                // The directory may still hold an earlier result.
                self.directory.disable_cleanup(reverted.any(|result| result.is_err()));
                let [source, destination] = [source, destination].map(|path| path.display());
                return Err(error).context(format!("\"{source}\" cannot be renamed to \"{destination}\""));
            }
        }
        Ok(())
    }
}

fn lock_entries() -> MutexGuard<'static, ()> {
    ENTRY_LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// On the first of `signals`, deletes the directory at `path` and lets the signal terminate the process.
#[cfg(unix)]
fn delete_on_signal(mut signals: signal_hook::iterator::Signals, path: PathBuf) -> io::Result<()> {
    let handle_signal = move || {
        if let Some(signal) = signals.forever().next() {
            let _lock = lock_entries();
            _ = fs::remove_dir_all(path);
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(handle_signal).map(drop)
}
