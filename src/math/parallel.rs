//! Loops over independent items, on all cores in a native build and in order in a browser's single-threaded worker.
//!
//! A caller divides its work by the size of the data and never by the core count, so results have the same bits on
//! every machine.

/// Returns `map_item` of each of `items`, in their order.
pub fn map_in_parallel<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    map_item: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    #[cfg(not(target_family = "wasm"))]
    {
        use rayon::prelude::*;
        Vec::from_iter(items).into_par_iter().map(map_item).collect()
    }
    #[cfg(target_family = "wasm")]
    items.into_iter().map(map_item).collect()
}

/// Calls `process_item` with each of `items`, in any order.
pub fn for_each_in_parallel<T: Send>(items: impl IntoIterator<Item = T>, process_item: impl Fn(T) + Send + Sync) {
    map_in_parallel(items, process_item);
}
