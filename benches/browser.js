// Launches one Chromium instance for the benchmark, and drives the page through its script interface.

import { mkdtempSync } from "node:fs";
import { join } from "node:path";

import { chromium } from "@playwright/test";

import { CHROMIUM_FLAGS, copyWithWorkerPrelude } from "../tools/browser.js";
import { serve } from "../tools/serve.js";
import { TEMP_DIRECTORY } from "./temp-directory.js";

/** @import { Page } from "@playwright/test" */

/**
 * The parts of a run's report that the benchmark uses.
 * @typedef {object} RunMeasurement
 * @property {number} wallSeconds The time from the call until the page has rendered the result.
 * @property {{ read: number, prepare: number, fit: number, score: number }} stageSeconds
 * @property {number} stepMs
 * @property {number} lambdaCount The number of λ values that were cross-validated.
 * @property {number} rowCount
 * @property {number} featureCount
 * @property {Record<string, Record<string, number>>} factors The row count of each level of each factor.
 */

export const BENCHES_DIRECTORY = import.meta.dirname;
export const SITE_DIRECTORY = process.env.UNBRAID_SITE || join(BENCHES_DIRECTORY, "../dist");

export const browser = await chromium.launch({
  ...(process.env.CHROMIUM ? { executablePath: process.env.CHROMIUM } : { channel: "chromium" }),
  args: [...CHROMIUM_FLAGS, ...(process.env.CHROMIUM_FLAGS?.match(/\S+/g) ?? [])],
});

/**
 * Opens `urlPath` in a new browser context, with a server that closes with the page.
 * @param {string} urlPath
 * @param {() => void} [prelude] Runs first in every worker.
 */
export async function openPage(urlPath, prelude) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, serviceWorkers: "block" });
  /** @param {string} directory */
  const applyPrelude = (directory) =>
    prelude
      ? copyWithWorkerPrelude(directory, mkdtempSync(join(TEMP_DIRECTORY, "copy-")), `(${prelude})();`)
      : directory;
  const server = await serve({
    "/tfjs-wasm/": join(BENCHES_DIRECTORY, "node_modules/@tensorflow/tfjs-backend-wasm/dist"),
    "/bundled/": join(BENCHES_DIRECTORY, "bundled"),
    "/peers/": applyPrelude(join(BENCHES_DIRECTORY, "peers")),
    "/": applyPrelude(SITE_DIRECTORY),
  });
  page.on("close", server.close);
  await page.goto(server.origin + urlPath);
  return page;
}

/** Returns the name and type of the WebGPU adapter, or `null` if there is none. */
export async function getAdapterInfo() {
  const page = await openPage("/peers/");
  const adapterInfo = await page.evaluate(async () => {
    const info = (await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" }))?.info;
    if (!info) return null;
    const isHardware = !info.isFallbackAdapter;
    return { isHardware, name: `${info.vendor} ${info.architecture} (${isHardware ? "hardware" : "software"})` };
  });
  await page.close();
  return adapterInfo;
}

/**
 * Opens Unbraid without starting a run.
 * @param {string[]} inputPaths The files that `measureRun` passes to every run.
 * @param {() => void} [prelude] Runs first in every worker.
 */
export async function openApp(inputPaths, prelude) {
  const page = await openPage("/#data=file", prelude);
  await page.waitForFunction(() => "unbraid" in window);
  await page.evaluate(() => {
    const properties = { id: "bench-files", type: "file", multiple: true, hidden: true };
    document.body.append(Object.assign(document.createElement("input"), properties));
  });
  await page.setInputFiles("#bench-files", inputPaths);
  return page;
}

/**
 * Runs `link` on `device`. Throws if the run used another device or was restored from the store.
 * @param {Page} page
 * @param {string} link
 * @param {"cpu" | "webgpu"} device
 * @returns {Promise<RunMeasurement>}
 */
export async function measureRun(page, link, device = "cpu") {
  const measurement = await page.evaluate(
    async ([link, device]) => {
      const { files } = /** @type {HTMLInputElement} */ (document.getElementById("bench-files"));
      const startTime = performance.now();
      const report = await Reflect.get(window, "unbraid").run(`${link}&device=${device}`, [...(files ?? [])]);
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      const wallSeconds = (performance.now() - startTime) / 1000;
      if (report.device !== device) {
        throw new Error(`Expected device ${device}, but "${link}" ran on ${report.device} ${report.device_reason}.`);
      }
      if (report.restored) throw new Error(`"${link}" was restored from the store instead of being computed.`);
      if (!document.querySelector(".scores table")) throw new Error(`"${link}" rendered no score table.`);
      return {
        wallSeconds,
        stageSeconds: report.seconds,
        stepMs: report.models[0].step_ms,
        lambdaCount: report.dpca?.lambda_curve.length,
        rowCount: report.data.rows,
        featureCount: report.data.features,
        factors: report.data.factors,
      };
    },
    [link, device],
  );
  // The page now writes the run to IndexedDB. Waiting for idle workers excludes that from the next measurement.
  await page.waitForTimeout(100);
  await Promise.all(page.workers().map((worker) => worker.evaluate(() => {})));
  return measurement;
}

/**
 * Returns the total WebAssembly memory of the page's workers. A memory never shrinks, so this is the sum of their peaks.
 * @param {Page} page
 */
export async function getWorkerMegabytes(page) {
  const byteCounts = page.workers().map((worker) =>
    worker.evaluate(async () => {
      const module = await import(new URL(self.name === "gpu" ? "gpu.js" : "cpu.js", location.href).href);
      return (await module.default()).memory.buffer.byteLength;
    }),
  );
  return (await Promise.all(byteCounts)).reduce((sum, byteCount) => sum + byteCount, 0) / 1e6;
}
