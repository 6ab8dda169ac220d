//! Spike times from any format: the spike counts of each unit, in time bins aligned to an event of each trial.

mod binning;
mod clock;
mod coverage;
mod gaps;
mod recording;
mod session;
mod trial_relative;

pub use binning::Unit;
pub use clock::{TRIAL_SPACING_RANGE, USUAL_RATES, find_range, make_clock_fixes};
pub use gaps::Interval;
pub use recording::build_recording;
pub use session::{Session, Trials, compute_median_spacing, group_spikes};
pub use trial_relative::{RelativeSpikes, concatenate_trials};
