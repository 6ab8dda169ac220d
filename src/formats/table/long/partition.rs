//! A grouping of the records of a table. Every operation takes linear time, and hashes nothing.

use itertools::{Itertools, izip};

const NO_GROUP: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Partition {
    /// The group of each record. Groups are numbered in order of appearance.
    pub codes: Vec<u32>,
    pub group_count: usize,
}

impl Partition {
    /// Groups the records with equal `keys`, which are below `key_count`.
    pub fn from_keys(mut keys: Vec<u32>, key_count: usize) -> Self {
        let (mut code_by_key, mut group_count) = (vec![NO_GROUP; key_count], 0);
        for key in &mut keys {
            let code = &mut code_by_key[*key as usize];
            if *code == NO_GROUP {
                (*code, group_count) = (group_count, group_count + 1);
            }
            *key = *code;
        }
        Self { codes: keys, group_count: group_count as usize }
    }

    /// Groups the records that share their group in each of `partitions`.
    pub fn cross_all<'a>(record_count: usize, partitions: impl IntoIterator<Item = &'a Self>) -> Self {
        let single_group = Self { codes: vec![0; record_count], group_count: 1 };
        partitions.into_iter().fold(single_group, |product, partition| product.cross(partition))
    }

    pub fn cross(&self, other: &Self) -> Self {
        let (record_count, pair_count) = (self.codes.len(), self.group_count.saturating_mul(other.group_count));
        if pair_count <= 2 * record_count {
            let keys =
                izip!(&self.codes, &other.codes).map(|(code, other_code)| code * other.group_count as u32 + other_code);
            return Self::from_keys(keys.collect(), pair_count);
        }
        // The key of a record is the first record of its pair. The records are visited one group of `self` at a time.
        let (mut keys, mut first_records) = (vec![0; record_count], vec![(NO_GROUP, 0); other.group_count]);
        for record in self.sort_records() {
            let (code, other_code) = (self.codes[record as usize], other.codes[record as usize]);
            let first_record = &mut first_records[other_code as usize];
            if first_record.0 != code {
                *first_record = (code, record);
            }
            keys[record as usize] = first_record.1;
        }
        Self::from_keys(keys, record_count)
    }

    /// Returns whether `other` is constant within each group.
    pub fn determines(&self, other: &Self) -> bool {
        let mut other_codes = Vec::new();
        izip!(&self.codes, &other.codes).all(|(&code, &other_code)| {
            if code as usize == other_codes.len() {
                other_codes.push(other_code);
            }
            other_codes[code as usize] == other_code
        })
    }

    pub fn is_unique(&self) -> bool {
        self.group_count == self.codes.len()
    }

    /// Returns the first record of each group.
    pub fn list_first_records(&self) -> Vec<usize> {
        let mut first_records = Vec::with_capacity(self.group_count);
        for (record, &code) in self.codes.iter().enumerate() {
            if code as usize == first_records.len() {
                first_records.push(record);
            }
        }
        first_records
    }

    /// Returns the partition of `records` alone.
    pub fn select_records(&self, records: &[usize]) -> Self {
        Self::from_keys(records.iter().map(|&record| self.codes[record]).collect(), self.group_count)
    }

    pub fn count_records(&self) -> Vec<u32> {
        let mut record_counts = vec![0; self.group_count];
        self.codes.iter().for_each(|&code| record_counts[code as usize] += 1);
        record_counts
    }

    /// Returns the probability that two records, drawn with replacement, are in the same group.
    pub fn compute_collision_probability(&self) -> f64 {
        self.count_records().into_iter().map(|count| (f64::from(count) / self.codes.len() as f64).powi(2)).sum()
    }

    /// Returns the records in the order of their groups, by a counting sort.
    pub fn sort_records(&self) -> Vec<u32> {
        let add_count = |total: &mut u32, count: u32| Some(std::mem::replace(total, *total + count));
        let mut offsets = self.count_records().into_iter().scan(0, add_count).collect_vec();
        let mut records = vec![0; self.codes.len()];
        for (record, &code) in izip!(0.., &self.codes) {
            records[offsets[code as usize] as usize] = record;
            offsets[code as usize] += 1;
        }
        records
    }
}
