//! The page's IndexedDB database: three object stores with string keys.

use rexie::{ObjectStore, Rexie, Transaction, TransactionMode};
use wasm_bindgen::JsValue;

const DATABASE_NAME: &str = "unbraid";
/// A higher version requires a migration, which blocks while a tab of release 0.1.0 is open.
const DATABASE_VERSION: u32 = 1;
/// In the order of [`StoreName`].
const STORE_NAMES: [&str; 3] = ["runs", "fits", "data"];

#[derive(Clone, Copy, PartialEq)]
pub enum StoreName {
    /// JSON entries, keyed by link.
    Runs,
    /// The fit part of each run's archive, keyed by link.
    Fits,
    /// The data part of the archives, keyed by the dataset's hash and read options.
    Data,
}

#[derive(Clone, PartialEq)]
pub struct Record {
    pub store_name: StoreName,
    pub key: String,
    /// A string, or a blob, which is a handle whose bytes stay on disk.
    pub value: JsValue,
}

impl Record {
    pub fn has_key(&self, store_name: StoreName, key: &str) -> bool {
        self.store_name == store_name && self.key == key
    }
}

/// The database is unavailable, or the transaction was aborted, as it is when the quota is exceeded.
pub struct StorageError;

impl From<rexie::Error> for StorageError {
    fn from(_: rexie::Error) -> Self {
        Self
    }
}

async fn begin_transaction(mode: TransactionMode) -> rexie::Result<Transaction> {
    let builder =
        STORE_NAMES.into_iter().fold(Rexie::builder(DATABASE_NAME).version(DATABASE_VERSION), |builder, name| {
            builder.add_object_store(ObjectStore::new(name))
        });
    let database = builder.build().await?;
    let transaction = database.transaction(&STORE_NAMES, mode);
    // The connection closes when its transaction has ended.
    database.close();
    transaction
}

/// Reads all records in one read-only transaction.
pub async fn read_records() -> Result<Vec<Record>, StorageError> {
    Ok(get_all_records(&begin_transaction(TransactionMode::ReadOnly).await?).await?)
}

/// Reads all records, applies `update` and writes the difference, in one transaction, so that no other tab can write
/// in between. Succeeds once the transaction is committed.
pub async fn update_records(update: &mut dyn FnMut(&mut Vec<Record>)) -> Result<(), StorageError> {
    let transaction = begin_transaction(TransactionMode::ReadWrite).await?;
    if apply_update(&transaction, update).await.is_err() {
        // A request that throws does not abort its transaction.
        _ = transaction.abort().await;
        return Err(StorageError);
    }
    if transaction.done().await?.is_committed() { Ok(()) } else { Err(StorageError) }
}

async fn get_all_records(transaction: &Transaction) -> rexie::Result<Vec<Record>> {
    let mut records = Vec::new();
    for store_name in [StoreName::Runs, StoreName::Fits, StoreName::Data] {
        let store = transaction.store(STORE_NAMES[store_name as usize])?;
        for (key, value) in store.get_all_keys(None, None).await?.iter().zip(store.get_all(None, None).await?) {
            records.extend(key.as_string().map(|key| Record { store_name, key, value }));
        }
    }
    Ok(records)
}

async fn apply_update(transaction: &Transaction, update: &mut dyn FnMut(&mut Vec<Record>)) -> rexie::Result<()> {
    let get_store = |store_name: StoreName| transaction.store(STORE_NAMES[store_name as usize]);
    let old_records = get_all_records(transaction).await?;
    let mut records = old_records.clone();
    update(&mut records);
    for Record { store_name, key, .. } in &old_records {
        if !records.iter().any(|record| record.has_key(*store_name, key)) {
            get_store(*store_name)?.delete(key.into()).await?;
        }
    }
    for record in records.iter().filter(|record| !old_records.contains(record)) {
        get_store(record.store_name)?.put(&record.value, Some(&(&record.key).into())).await?;
    }
    Ok(())
}
