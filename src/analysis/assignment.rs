//! Linear assignment, by the Hungarian algorithm with shortest augmenting paths (Jonker and Volgenant 1987).

use ndarray::ArrayView2;

/// Assigns rows to distinct columns so that the sum of `scores` is largest, and returns each row's column.
///
/// As many rows are assigned as the shorter axis is long. A score that is not finite counts as 0.
pub fn find_best_assignment(scores: ArrayView2<f64>) -> Vec<Option<usize>> {
    if scores.nrows() > scores.ncols() {
        return match_columns(scores.t());
    }
    let mut columns_by_row = vec![None; scores.nrows()];
    for (column, row) in match_columns(scores).into_iter().enumerate() {
        row.into_iter().for_each(|row| columns_by_row[row] = Some(column));
    }
    columns_by_row
}

/// Returns each column's row in the best assignment. `scores` must have at most as many rows as columns.
fn match_columns(scores: ArrayView2<f64>) -> Vec<Option<usize>> {
    let (row_count, column_count) = scores.dim();
    let costs = scores.mapv(|score| if score.is_finite() { -score } else { 0.0 });
    // The extra column is the root of each search, and holds the row that is being added.
    let root_column = column_count;
    let mut rows_by_column = vec![None; column_count + 1];
    let (mut row_potentials, mut column_potentials) = (vec![0.0; row_count], vec![0.0; column_count + 1]);
    for new_row in 0..row_count {
        rows_by_column[root_column] = Some(new_row);
        let (mut slacks, mut parent_columns) = (vec![f64::INFINITY; column_count], vec![root_column; column_count]);
        let (mut is_visited, mut column) = (vec![false; column_count + 1], root_column);
        while let Some(row) = rows_by_column[column] {
            is_visited[column] = true;
            let mut nearest_column = None;
            for candidate in (0..column_count).filter(|&candidate| !is_visited[candidate]) {
                let slack = costs[[row, candidate]] - row_potentials[row] - column_potentials[candidate];
                if slack < slacks[candidate] {
                    (slacks[candidate], parent_columns[candidate]) = (slack, column);
                }
                if nearest_column.is_none_or(|nearest_column| slacks[candidate] < slacks[nearest_column]) {
                    nearest_column = Some(candidate);
                }
            }
            column = nearest_column.expect("there are at least as many columns as rows");
            let min_slack = slacks[column];
            for (index, &matched_row) in rows_by_column.iter().enumerate() {
                match matched_row.filter(|_| is_visited[index]) {
                    Some(matched_row) => {
                        row_potentials[matched_row] += min_slack;
                        column_potentials[index] -= min_slack;
                    }
                    None => slacks[index] -= min_slack,
                }
            }
        }
        while column != root_column {
            rows_by_column[column] = rows_by_column[parent_columns[column]];
            column = parent_columns[column];
        }
    }
    rows_by_column.truncate(column_count);
    rows_by_column
}
