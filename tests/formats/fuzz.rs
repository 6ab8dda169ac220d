//! Fuzzes the readers of one format of `file_sets.rs`:
//!
//!     UNBRAID_FUZZ=FORMAT,SECONDS[,SEED] cargo test --test formats -- --ignored --nocapture fuzz::
//!
//! Each failing input is saved in a directory of its own. After an abort, the input is in the directory `current`.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    collections::HashSet,
    env, fs,
    panic::{self, AssertUnwindSafe},
    path::Path,
    process,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;
use unbraid_formats::File;

use crate::{file_sets::*, mutations::mutate_bytes, writers::create_rng};

const MAX_DURATION: Duration = Duration::from_secs(2);
const MAX_ALLOCATED_BYTE_COUNT: isize = 1_000_000_000;
/// The process ends if one input exceeds either of these.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);
const ABORT_BYTE_COUNT: isize = 4_500_000_000;
const MAX_CORPUS_SIZE: usize = 2_000;

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
/// Both are relative to the start of the current input.
static ALLOCATED_BYTE_COUNT: AtomicIsize = AtomicIsize::new(0);
static PEAK_BYTE_COUNT: AtomicIsize = AtomicIsize::new(0);
static PANIC_MESSAGE: Mutex<String> = Mutex::new(String::new());

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

struct CountingAllocator;

/// Calls `allocate`, unless `byte_count` more bytes would exceed [`ABORT_BYTE_COUNT`].
fn count_allocation(byte_count: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if IS_COUNTING.load(Relaxed) {
        let total_byte_count = ALLOCATED_BYTE_COUNT.load(Relaxed).saturating_add(byte_count);
        PEAK_BYTE_COUNT.fetch_max(total_byte_count, Relaxed);
        if total_byte_count > ABORT_BYTE_COUNT {
            return std::ptr::null_mut();
        }
        ALLOCATED_BYTE_COUNT.fetch_add(byte_count, Relaxed);
    }
    allocate()
}

// SAFETY: Each method passes its arguments to `System` unchanged, or reports a failed allocation.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size() as isize, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size() as isize, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count_allocation(size as isize - layout.size() as isize, || unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count_allocation(-(layout.size() as isize), || pointer);
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Returns the reader's error message, which is empty if it succeeds, or as `Err` the description of a failure.
fn execute_input(link: &str, files: &[File]) -> Result<String, String> {
    ALLOCATED_BYTE_COUNT.store(0, Relaxed);
    PEAK_BYTE_COUNT.store(0, Relaxed);
    let start_time = Instant::now();
    let result = panic::catch_unwind(AssertUnwindSafe(|| check_consistency(link, files)));
    let result = result.map_err(|_| PANIC_MESSAGE.lock().unwrap().clone())?;
    let message = result.err().map(|error| error.to_string()).unwrap_or_default();
    match (start_time.elapsed(), PEAK_BYTE_COUNT.load(Relaxed)) {
        (_, byte_count) if byte_count > MAX_ALLOCATED_BYTE_COUNT => Err(format!("{byte_count} bytes for: {message}")),
        (duration, _) if duration > MAX_DURATION => Err(format!("{duration:?} for: {message}")),
        _ => Ok(message),
    }
}

/// Removes the numbers and the quoted names from `message`.
fn classify_message(message: &str) -> String {
    message.split('"').step_by(2).flat_map(str::chars).filter(char::is_ascii_alphabetic).take(200).collect()
}

fn save_input(directory: &Path, files: &[File]) {
    _ = fs::remove_dir_all(directory);
    for file in files {
        let path = directory.join(file.name.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, read_raw_bytes(file)).unwrap();
    }
}

/// Returns a channel on which a message must be sent before each input.
fn start_watchdog() -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        if std::iter::repeat_with(|| receiver.recv_timeout(HANG_TIMEOUT)).find_map(Result::err)
            == Some(RecvTimeoutError::Timeout)
        {
            eprintln!("The input in the directory `current` did not finish within {HANG_TIMEOUT:?}.");
            process::abort();
        }
    });
    sender
}

/// Returns the number of distinct failures.
fn fuzz_file_sets(file_sets: &[&FileSet], duration: Duration, seed: u32, output_directory: &Path) -> usize {
    let mut corpus = file_sets.iter().map(|file_set| (file_set.link, file_set.files.clone())).collect_vec();
    let (mut message_classes, mut failure_classes) = (HashSet::new(), HashSet::new());
    let (rng, watchdog, start_time) = (&mut create_rng(seed), start_watchdog(), Instant::now());
    let (mut execution_count, mut accepted_count) = (0, 0);
    while start_time.elapsed() < duration {
        // Half of the mutants derive from a valid input, since most others already fail early.
        let parent_count = rng.sample_item(&[file_sets.len(), corpus.len()]);
        let (link, parent_files) = &corpus[rng.sample_index(parent_count)];
        let (link, donor_files) = (*link, &corpus[rng.sample_index(corpus.len())].1);
        let donor = read_raw_bytes(&donor_files[rng.sample_index(donor_files.len())]);
        let file_index = rng.sample_index(parent_files.len());
        let files = mutate_file(parent_files, file_index, |bytes| mutate_bytes(bytes, &donor, rng));
        save_input(&output_directory.join("current"), &files);
        watchdog.send(()).unwrap();
        execution_count += 1;
        match execute_input(link, &files) {
            Ok(message) => {
                accepted_count += usize::from(message.is_empty());
                if message_classes.insert(classify_message(&message)) && corpus.len() < MAX_CORPUS_SIZE {
                    corpus.push((link, files));
                }
            }
            Err(description) if failure_classes.insert(classify_message(&description)) => {
                let directory = output_directory.join(format!("failure-{}", failure_classes.len()));
                save_input(&directory, &files);
                println!("{} with the link \"{link}\": {description}", directory.display());
            }
            Err(_) => {}
        }
    }
    println!("{execution_count} executions, {accepted_count} accepted, {} distinct outcomes", message_classes.len());
    failure_classes.len()
}

#[test]
#[ignore = "runs only if UNBRAID_FUZZ is FORMAT,SECONDS"]
fn fuzzed_files_are_consistent_or_rejected() {
    let Ok(setting) = env::var("UNBRAID_FUZZ") else { return };
    let mut fields = setting.split(',');
    let (format_name, seconds) = fields.next_tuple().expect("UNBRAID_FUZZ must be FORMAT,SECONDS[,SEED]");
    let (duration, seed) =
        (Duration::from_secs(seconds.parse().unwrap()), fields.next().unwrap_or("1").parse().unwrap());
    let file_sets = FILE_SETS.iter().filter(|file_set| file_set.format_name == format_name).collect_vec();
    let format_names = FILE_SETS.iter().map(|file_set| file_set.format_name).unique().join(", ");
    assert!(!file_sets.is_empty(), "FORMAT is {format_name}, expected one of: {format_names}");
    let output_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{format_name}-{seed}"));
    println!("Inputs are saved in {}", output_directory.display());

    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(|info| *PANIC_MESSAGE.lock().unwrap() = info.to_string()));
    IS_COUNTING.store(true, Relaxed);
    let result =
        panic::catch_unwind(AssertUnwindSafe(|| fuzz_file_sets(&file_sets, duration, seed, &output_directory)));
    IS_COUNTING.store(false, Relaxed);
    panic::set_hook(default_hook);
    let failure_count = result.unwrap_or_else(|_| panic!("the fuzzer {}", PANIC_MESSAGE.lock().unwrap()));
    assert_eq!(failure_count, 0, "distinct failures");
}
