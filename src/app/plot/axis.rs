//! The range, label and ticks of one axis.

use unbraid_core::text::format_number;

const MAX_TICK_COUNT: u8 = 20;

#[derive(Clone)]
pub struct Axis {
    pub(super) label: String,
    /// The values at the left and right ends, or at the bottom and top ends.
    pub range: [f64; 2],
    tick_format: TickFormat,
}

#[derive(Clone)]
enum TickFormat {
    Decimal,
    Integer,
    /// The values are base-10 logarithms.
    Logarithmic,
    /// Category `i` is at the value `i`.
    Categorical(Vec<String>),
}

pub struct Tick {
    pub value: f64,
    pub label: String,
}

impl Axis {
    pub fn from_range(label: impl Into<String>, range: [f64; 2]) -> Self {
        Self { label: label.into(), range, tick_format: TickFormat::Decimal }
    }

    /// Returns an axis that covers the finite `values`, with a margin at both ends unless the minimum is 0.
    pub fn from_values(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::from_range(label, compute_padded_range(&mut values.into_iter()))
    }

    /// Returns a vertical axis with the first of `categories` at the top.
    pub fn from_categories(categories: impl IntoIterator<Item = impl ToString>) -> Self {
        let categories: Vec<_> = categories.into_iter().map(|category| category.to_string()).collect();
        Self {
            label: String::new(),
            range: [categories.len() as f64 - 0.5, -0.5],
            tick_format: TickFormat::Categorical(categories),
        }
    }

    pub fn with_integer_ticks(self) -> Self {
        Self { tick_format: TickFormat::Integer, ..self }
    }

    /// Labels the values, which must be base-10 logarithms, as powers of 10.
    pub fn with_logarithmic_ticks(self) -> Self {
        Self { tick_format: TickFormat::Logarithmic, ..self }
    }

    pub(super) fn is_categorical(&self) -> bool {
        matches!(self.tick_format, TickFormat::Categorical(_))
    }

    /// Maps `range` to [0, 1], and clamps `value` to it.
    pub(super) fn normalize_value(&self, value: f64) -> f64 {
        let [start, end] = self.range;
        let fraction = (value - start) / (end - start);
        if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) }
    }

    /// Returns about `target_count` ticks at multiples of 1, 2 or 5 times a power of 10, or one for each category.
    pub(super) fn compute_ticks(&self, target_count: f64) -> Vec<Tick> {
        if let TickFormat::Categorical(categories) = &self.tick_format {
            let categories = categories.iter().cloned().enumerate();
            return categories.map(|(index, label)| Tick { value: index as f64, label }).collect();
        }
        let [min, max] = self.range;
        let approximate_step = (max - min) / target_count.max(3.5);
        let magnitude = 10f64.powf(approximate_step.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|multiplier| multiplier * magnitude)
            .into_iter()
            .find(|step| *step >= 0.8 * approximate_step)
            .unwrap_or(10.0 * magnitude);
        let step = if matches!(self.tick_format, TickFormat::Decimal) { step } else { step.max(1.0) };
        let format_label = |value: f64| match self.tick_format {
            TickFormat::Logarithmic => format!("1e{value}"),
            _ if !(1e-4..1e6).contains(&step) => format_number(value),
            // Adding 0.0 converts -0.0 to 0.0.
            _ => format!("{:.*}", (-step.log10().floor()).max(0.0) as usize, value + 0.0),
        };
        (0..MAX_TICK_COUNT)
            .map(|tick_index| ((min / step).ceil() + f64::from(tick_index)) * step)
            .take_while(|value| *value <= max + 1e-9 * step)
            .map(|value| Tick { value, label: format_label(value).replace('-', "−") })
            .collect()
    }
}

fn compute_padded_range(values: &mut dyn Iterator<Item = f64>) -> [f64; 2] {
    let [min, max] = values
        .filter(|value| value.is_finite())
        .fold(None, |range: Option<[f64; 2]>, value| {
            Some(range.map_or([value; 2], |[min, max]| [min.min(value), max.max(value)]))
        })
        .unwrap_or([0.0, 1.0]);
    let margin = if max - min > 1e-9 * max.abs() { 0.04 * (max - min) } else { 0.05 * max.abs().max(1e-3) };
    [if min == 0.0 && max > 0.0 { 0.0 } else { min - margin }, max + margin]
}
