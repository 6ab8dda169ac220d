//! Rejects a long table in which a few mistyped fields would change the role of their whole column.

use itertools::izip;
use unbraid_api::import::Role;
use unbraid_core::{Result, SuggestedFix, text::pluralize};

use super::{
    column::RecordColumn,
    design::{Design, make_question},
};

/// A label is mistyped if it is inconsistent in at most one of this many trials.
const TRIALS_PER_INCONSISTENCY: usize = 10;
const MIN_TRIAL_COUNT: usize = 4;

/// Checks each column that has no role in `linked_roles`.
pub fn check_stray_fields(design: &Design, linked_roles: &[Option<Role>]) -> Result<()> {
    for (column, role, linked_role) in izip!(design.columns, &design.roles, linked_roles) {
        match (role, linked_role) {
            (Some(Role::Label), None) if column.has_stray_text() => _ = column.require_numbers()?,
            (Some(Role::Ignored), None) if !column.is_numeric() => check_consistent_label(design, column)?,
            _ => {}
        }
    }
    Ok(())
}

/// Fails if `column` is constant within all trials but a few.
fn check_consistent_label(design: &Design, column: &RecordColumn) -> Result<()> {
    let trials = design.cross_roles(&[Role::Identifier, Role::Label]);
    let inconsistency_count = trials.cross(&column.groups).group_count - trials.group_count;
    let max_count = (trials.group_count / TRIALS_PER_INCONSISTENCY).max(1);
    if trials.group_count < MIN_TRIAL_COUNT || !(1..=max_count).contains(&inconsistency_count) {
        return Ok(());
    }
    let (name, key) = (&column.name, format!("role.{}", column.name));
    let message = format!(
        "The column \"{name}\" has one label in most trials, but different ones within {}. Correct their spelling, or \
         set {key}=ignored.",
        pluralize(inconsistency_count, "trial")
    );
    Err(make_question((message, vec![SuggestedFix::set_key(format!("Ignore \"{name}\""), &key, "ignored")])))
}
