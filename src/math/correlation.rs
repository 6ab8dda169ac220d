//! Pearson's correlation coefficient.

/// Returns the correlation of the `(x, y)` values in `pairs`, or 0 if either variable is constant.
pub fn compute_pearson(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let [pair_count, sum_x, sum_y] =
        pairs.clone().fold([0.0; 3], |[pair_count, sum_x, sum_y], (x, y)| [pair_count + 1.0, sum_x + x, sum_y + y]);
    let (mean_x, mean_y) = (sum_x / pair_count, sum_y / pair_count);
    let [sum_xx, sum_yy, sum_xy] = pairs
        .map(|(x, y)| (x - mean_x, y - mean_y))
        .fold([0.0; 3], |[sum_xx, sum_yy, sum_xy], (x, y)| [sum_xx + x * x, sum_yy + y * y, sum_xy + x * y]);
    if sum_xx * sum_yy > 0.0 { (sum_xy / (sum_xx * sum_yy).sqrt()).clamp(-1.0, 1.0) } else { 0.0 }
}
