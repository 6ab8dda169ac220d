// Measures the gzipped size of the files that a first visit requests.

import { globSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";

import { BENCHES_DIRECTORY, SITE_DIRECTORY, openPage } from "../browser.js";
import { formatNumber, formatTarget, printTable } from "../markdown.js";
import { TEMP_DIRECTORY } from "../temp-directory.js";

/** The time after a run in which its panels send their queries, and the run is saved. */
const SETTLE_MS = 3000;

/** @param {string[]} paths */
const sumKilobytes = (paths) => paths.reduce((sum, path) => sum + gzipSync(readFileSync(path)).length / 1000, 0);

/**
 * Opens `link` in a new profile, with the file `inputPath`, and returns the path of each file that was requested.
 * @param {string} link
 * @param {string} [inputPath]
 */
async function listRequestedFiles(link, inputPath) {
  const [page, paths] = [await openPage("/peers/"), new Set()];
  page.context().on("request", (request) => {
    paths.add(join(SITE_DIRECTORY, new URL(request.url()).pathname.replace(/\/$/, "/index.html")));
  });
  await page.goto(new URL(`/#${link}`, page.url()).href);
  if (inputPath) {
    await page.waitForSelector(".status[data-phase=stopped]");
    await page.locator("input[type=file]:not([webkitdirectory])").first().setInputFiles(inputPath);
  }
  await page.waitForSelector(".status[data-phase=done]", { timeout: 120_000 });
  await page.waitForTimeout(SETTLE_MS);
  await page.close();
  return [...paths];
}

function writeCellTable() {
  const path = join(TEMP_DIRECTORY, "cells.csv");
  const lines = Array.from({ length: 40 }, (_, row) => [`cell${row}`, row % 3, row % 5, row % 7].join(","));
  writeFileSync(path, ["cell,a,b,c", ...lines].join("\n"));
  return path;
}

export async function benchmarkSizes() {
  const firstRunPaths = await listRequestedFiles("device=cpu");
  const pagePaths = firstRunPaths.filter((path) => !/^(cpu|worker)/.test(basename(path)));
  const assetPaths = globSync([join(SITE_DIRECTORY, "app-*/*"), join(SITE_DIRECTORY, "offline.js")]);
  const gpuPaths = assetPaths.filter((path) => basename(path).startsWith("gpu"));
  const backgroundPaths = assetPaths.filter((path) => !firstRunPaths.includes(path) && !gpuPaths.includes(path));
  /** @type {(label: string, paths: string[], maxSize?: number) => (string | number)[]} */
  const createRow = (label, paths, maxSize) => {
    const size = sumKilobytes(paths);
    return [label, size, maxSize ? formatTarget(`≤ ${formatNumber(maxSize)}`, size <= maxSize) : ""];
  };
  const fileLink = "data=file&steps=60&device=cpu";
  printTable(
    "Download, gzipped (kB)",
    [
      ["", "size", "limit"],
      createRow("the page", pagePaths, 500),
      createRow("a first run of the default example on the CPU", firstRunPaths, 2000),
      createRow("a first run on a CSV file", await listRequestedFiles(fileLink, writeCellTable())),
      createRow(
        "a first run on an .h5ad file",
        await listRequestedFiles(fileLink, join(BENCHES_DIRECTORY, "../tests/data/odd-h5ad/plain.h5ad")),
      ),
      createRow("a first run of dPCA's example", await listRequestedFiles("data=memory&device=cpu")),
      createRow("the rest of the site, cached after the first run", backgroundPaths),
      createRow("the GPU worker", gpuPaths, 3000),
    ],
    "At gzip's default level. A first run counts each file that the page and its workers request, once, and includes " +
      "the page. The service worker is installed after that run, or after 30 s, and then caches the rest.",
  );
}
