// Paths of the site and the test data, and generated input files.

import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { expect, test } from "@playwright/test";

export const ROOT_DIRECTORY = resolve(import.meta.dirname, "../../..");
export const SITE_DIRECTORY = resolve(ROOT_DIRECTORY, process.env.UNBRAID_SITE || "dist");

export const getFixturePath = (relativePath) => join(ROOT_DIRECTORY, "tests/data", relativePath);
export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** 60 cells × 30 genes, with `cell_type` (B, Mono, T) and `condition` (ctrl, stim). */
export const PLAIN_H5AD = getFixturePath("odd-h5ad/plain.h5ad");

/** Returns the file names of the results of the authors' MATLAB code in tests/data/dpca. */
export function listDpcaReferences() {
  const fileNames = readdirSync(getFixturePath("dpca")).filter((fileName) => fileName.endsWith(".json"));
  expect(fileNames).toHaveLength(5);
  return fileNames;
}

/** Returns a path in the directory `UNBRAID_DATA`. Marks the current test as skipped if the variable is unset. */
export function getDataPath(relativePath) {
  test.skip(!process.env.UNBRAID_DATA, "requires UNBRAID_DATA");
  return join(process.env.UNBRAID_DATA, relativePath);
}

/** Writes a file in the current test's output directory, and returns its path. */
export function writeTempFile(fileName, contents) {
  const path = test.info().outputPath(fileName);
  writeFileSync(path, contents);
  return path;
}

/** Returns a CSV table of cells. `labels` and `genes` map each column name to a function of the row index. */
export function createCellCsv({ rowCount = 24, labels, genes }) {
  const columns = { cell: (row) => `cell${row}`, ...labels, ...genes };
  const quoteField = (value) => (typeof value === "string" ? `"${value.replaceAll('"', '""')}"` : value);
  const rows = Array.from({ length: rowCount }, (_, row) => Object.values(columns).map((getValue) => getValue(row)));
  return [Object.keys(columns), ...rows].map((fields) => fields.map(quoteField).join(",")).join("\n");
}

/** Returns `genes` for `createCellCsv`, with counts that vary across rows and across genes. */
export function createCountColumns(geneNames) {
  const computeCount = (row, gene) => ((row + 3) * (gene + 2) * 7919 + row * row * (gene + 1)) % 23;
  return Object.fromEntries(geneNames.map((geneName, gene) => [geneName, (row) => computeCount(row, gene)]));
}
