// Direct access to the page's IndexedDB database.

import { readFileSync } from "node:fs";

import { getFixturePath, readJson } from "./files.js";

export const readStoreFixture = (fileName) => readJson(getFixturePath(`store/v1/${fileName}`));

/** Runs in the page. Writes `stores` to version 1 of the database. A byte array stands for a blob. */
async function putRecords(stores) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const request = Object.assign(indexedDB.open("unbraid", 1), { onerror: reject });
  request.onupgradeneeded = () => ["runs", "fits", "data"].forEach((name) => request.result.createObjectStore(name));
  request.onsuccess = () => {
    const transaction = request.result.transaction(Object.keys(stores), "readwrite");
    Object.assign(transaction, { oncomplete: resolve, onabort: reject });
    for (const [storeName, records] of Object.entries(stores)) {
      const store = transaction.objectStore(storeName);
      for (const [key, value] of records) store.put(value instanceof Uint8Array ? new Blob([value]) : value, key);
    }
    request.result.close();
  };
  await promise;
}

/** Leaves the page, and writes `stores`, which maps a store's name to an array of `[key, value]`. */
export async function writeRecords({ page, site }, stores) {
  await page.route(`${site.origin}/blank`, (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await page.goto(`${site.origin}/blank`);
  await page.evaluate(putRecords, stores);
}

/** Writes the database of release 0.1.0. */
export async function seedDatabase(app) {
  const { runs, fits, data } = readStoreFixture("database.json");
  const readBytes = (fileName) => new Uint8Array(readFileSync(getFixturePath(`store/v1/${fileName}`)));
  const readBlobs = (fileNames) => Object.entries(fileNames).map(([key, fileName]) => [key, readBytes(fileName)]);
  await writeRecords(app, { runs: Object.entries(runs), fits: readBlobs(fits), data: readBlobs(data) });
}

/** Returns the records of `storeName` by key, with each blob replaced by its size. */
export function readRecords({ page }, storeName) {
  const readStore = (storeName) =>
    new Promise((resolve) => {
      indexedDB.open("unbraid").onsuccess = ({ target: { result: database } }) => {
        const store = database.transaction(storeName).objectStore(storeName);
        const [keys, values] = [store.getAllKeys(), store.getAll()];
        values.onsuccess = () =>
          resolve(Object.fromEntries(values.result.map((value, index) => [keys.result[index], value.size ?? value])));
        database.close();
      };
    });
  return page.evaluate(readStore, storeName);
}
