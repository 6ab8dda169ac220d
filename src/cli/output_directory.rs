//! The directory of `--output`, in which a command replaces its own earlier results and deletes nothing else.

use std::{
    fs::{self, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, chain};

use crate::{
    checksums::{Checksums, format_checksums, hash_file, read_checksums},
    staging::StagingDirectory,
    terminal::Terminal,
};

/// The files of one command.
pub struct OutputSpec {
    pub checksum_file_name: &'static str,
    /// Whether the command may write a file of this name.
    pub is_output_name: fn(&str) -> bool,
}

pub struct OutputDirectory {
    path: PathBuf,
    spec: &'static OutputSpec,
    /// The files that the command last wrote here.
    earlier_checksums: Checksums,
    /// The canonical paths of the existing files that have the name of an output.
    replaceable_paths: Vec<PathBuf>,
    /// The locked directory, or `None` if the file system has no locks.
    _lock: Option<fs::File>,
}

impl OutputDirectory {
    /// Creates the directory at `path` if necessary. Fails unless it is writable and no other command is using it.
    pub fn open(path: &Path, spec: &'static OutputSpec) -> Result<Self> {
        let open_directory = || -> Result<Self> {
            fs::create_dir_all(path)?;
            let path = fs::canonicalize(path)?;
            tempfile::tempfile_in(&path)?;
            let lock = lock_directory(&path)?;
            if lock.is_some() {
                StagingDirectory::delete_abandoned(&path)?;
            }
            let mut earlier_checksums = read_checksums(&path.join(spec.checksum_file_name));
            earlier_checksums.retain(|name, _| (spec.is_output_name)(name));
            let replaceable_paths = (fs::read_dir(&path)?.flatten())
                .filter(|entry| entry.file_name().to_str().is_some_and(spec.is_output_name))
                .filter_map(|entry| fs::canonicalize(entry.path()).ok())
                .collect();
            Ok(Self { path, spec, earlier_checksums, replaceable_paths, _lock: lock })
        };
        open_directory().with_context(|| format!("The output directory \"{}\" cannot be used", path.display()))
    }

    /// Fails if an output could replace the input file at `path`.
    pub fn check_input(&self, path: &Path) -> Result<()> {
        ensure!(
            !fs::canonicalize(path).is_ok_and(|path| self.replaceable_paths.contains(&path)),
            "\"{}\" is an input, and an output of that name would replace it. Pass another directory to --output.",
            path.display()
        );
        Ok(())
    }

    pub fn create_staging_directory(&self) -> Result<StagingDirectory> {
        StagingDirectory::create(&self.path).with_context(|| format!("\"{}\" cannot be written", self.path.display()))
    }

    /// Replaces the earlier results with the files of `staging`. The first file that was written disappears first and
    /// appears last, so it marks a complete set.
    pub fn commit_files(&self, mut staging: StagingDirectory, terminal: &Terminal) -> Result<()> {
        let checksum_text = format_checksums(&staging.checksums);
        staging.write_file(self.spec.checksum_file_name, checksum_text.as_bytes())?;
        let names = chain(staging.checksums.keys(), self.earlier_checksums.keys()).unique();
        let (mut renames, mut warnings) = (Vec::new(), Vec::new());
        for name in names.filter(|name| self.has_entry(name)) {
            let destination = if self.is_unchanged_output(name) {
                staging.get_path(&format!("{name}.earlier"))
            } else {
                let backup_name = self.find_backup_name(name);
                warnings
                    .push(format!("warning: {name} was not an unchanged earlier output, and is now {backup_name}."));
                self.path.join(backup_name)
            };
            renames.push([self.path.join(name), destination]);
        }
        renames.extend(staging.checksums.keys().rev().map(|name| [staging.get_path(name), self.path.join(name)]));
        staging.rename_files(&renames)?;
        warnings.into_iter().for_each(|warning| terminal.print_message(warning));
        Ok(())
    }

    fn has_entry(&self, name: &str) -> bool {
        self.path.join(name).symlink_metadata().is_ok()
    }

    fn is_unchanged_output(&self, name: &str) -> bool {
        let path = self.path.join(name);
        let has_digest = |expected_digest: &String| hash_file(&path).is_ok_and(|digest| digest == *expected_digest);
        path.is_file()
            && (name == self.spec.checksum_file_name || self.earlier_checksums.get(name).is_some_and(has_digest))
    }

    fn find_backup_name(&self, name: &str) -> String {
        let mut backup_names = (1u64..).map(|number| format!("{name}.{number}.bak"));
        backup_names.find(|backup_name| !self.has_entry(backup_name)).expect("a directory has finitely many entries")
    }
}

fn lock_directory(path: &Path) -> Result<Option<fs::File>> {
    let Ok(handle) = fs::File::open(path) else { return Ok(None) };
    match handle.try_lock() {
        Ok(()) => Ok(Some(handle)),
        Err(TryLockError::WouldBlock) => bail!("another unbraid process is writing to it"),
        Err(TryLockError::Error(_)) => Ok(None),
    }
}
