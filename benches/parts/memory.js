// Measures memory growth over a long run, and over many runs.

import { getWorkerMegabytes, measureRun, openApp } from "../browser.js";
import { printTable } from "../markdown.js";

const SMALL_NETWORK_LINK = "data=immune&hidden=8&batch=8&pcs=8";
const SHORT_RUN_LINK = "data=immune&steps=100";
const MEMORY_HEADERS = ["workers (MB)", "page (MB)"];

/**
 * Returns the WebAssembly memory of the workers and of the page.
 * @param {import("@playwright/test").Page} page
 */
async function measureMegabytes(page) {
  const pageMegabytes = await page.evaluate(async () => {
    const { src } = /** @type {HTMLScriptElement} */ (document.querySelector("script[src]"));
    const module = await import(new URL("page.js", src).href);
    return (await module.default()).memory.buffer.byteLength / 1e6;
  });
  return [await getWorkerMegabytes(page), pageMegabytes];
}

async function benchmarkLongRun() {
  const rows = [];
  for (const stepCount of [1000, 100_000]) {
    const page = await openApp([]);
    const { stepMs } = await measureRun(page, `${SMALL_NETWORK_LINK}&steps=${stepCount}`);
    rows.push([stepCount, ...(await measureMegabytes(page)), stepMs]);
    await page.close();
  }
  printTable(
    "WebAssembly memory after one run",
    [["steps", ...MEMORY_HEADERS, "ms per step"], ...rows],
    `\`${SMALL_NETWORK_LINK}\`, in a new tab.`,
  );
}

async function benchmarkRepeatedRuns() {
  const page = await openApp([]);
  const rows = [];
  for (let seed = 1; seed <= 50; seed++) {
    await measureRun(page, `${SHORT_RUN_LINK}&seed=${seed}`);
    if ([1, 2, 10, 25, 50].includes(seed)) rows.push([seed, ...(await measureMegabytes(page))]);
  }
  printTable(
    "WebAssembly memory over 50 runs",
    [["runs", ...MEMORY_HEADERS], ...rows],
    `\`${SHORT_RUN_LINK}\`, with a new seed each time, in one tab. The page lists every saved run.`,
  );
}

export async function benchmarkMemory() {
  await benchmarkLongRun();
  await benchmarkRepeatedRuns();
}
