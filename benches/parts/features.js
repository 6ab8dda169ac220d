// Measures each feature through the page, on inputs of increasing size.

import { basename, delimiter, join } from "node:path";

import { getWorkerMegabytes, measureRun, openApp } from "../browser.js";
import { NOT_MEASURED_TEXT, formatNumber, formatTarget, printTable } from "../markdown.js";
import { computeMedian, collectInterleavedSamples } from "../measure.js";
import { PEER_NAMES, startPeers } from "../peer-workers.js";
import { SHAPES } from "../shapes.js";
import { simulateCells } from "../simulate.js";

/** @import { Page } from "@playwright/test" */

const CELL_COUNTS = (process.env.UNBRAID_CELLS ?? "500,5000,50000").match(/\d+/g)?.map(Number) ?? [];
const INPUT_PATHS = process.env.UNBRAID_FILES?.split(delimiter).filter(Boolean) ?? [];
const PEER_STEP_COUNT = 1000;

/**
 * Starts recording long tasks. Returns a handle to a function that returns the duration of the longest task that
 * overlapped training, or 0 if there was no long task.
 * @param {Page} page
 */
const observeLongTasks = (page) =>
  page.evaluateHandle(() => {
    const statusBar = /** @type {Element} */ (document.querySelector(".status"));
    /** @type {PerformanceEntry[]} */
    const tasks = [];
    let [startTime, endTime] = [Infinity, Infinity];
    new PerformanceObserver((entryList) => tasks.push(...entryList.getEntries())).observe({ type: "longtask" });
    new MutationObserver(() => {
      if (statusBar.textContent?.includes("Training")) startTime = Math.min(startTime, performance.now());
      else if (startTime < Infinity) endTime = Math.min(endTime, performance.now());
    }).observe(statusBar, { subtree: true, childList: true, characterData: true });
    return () => {
      if (endTime === Infinity) throw new Error('The status bar never entered and left the "Training" stage.');
      const trainingTasks = tasks.filter(
        (task) => task.startTime < endTime && task.startTime + task.duration > startTime,
      );
      return Math.max(0, ...trainingTasks.map((task) => task.duration));
    };
  });

/**
 * Returns the median main-thread time from an input event on the traversal slider to the end of the next frame.
 * @param {Page} page
 */
async function measureRedrawMs(page) {
  const slider = page.locator(".traversal input[type=range]");
  await slider.evaluate((slider) => slider.scrollIntoView({ block: "center" }));
  await page.locator(".traversal svg").first().waitFor();
  const frameDurations = await slider.evaluate(async (/** @type {HTMLInputElement} */ slider) => {
    /** @type {number[]} */
    const durations = [];
    const { port1, port2 } = new MessageChannel();
    const getFigureMarkup = () => document.querySelector(".traversal svg")?.innerHTML;
    for (let value = 5; value < 200; value += 10) {
      const previousMarkup = getFigureMarkup();
      await new Promise(requestAnimationFrame);
      const startTime = performance.now();
      slider.valueAsNumber = value;
      slider.dispatchEvent(new Event("input", { bubbles: true }));
      await new Promise((resolve) => {
        port1.onmessage = resolve;
        port2.postMessage(null);
      });
      if (getFigureMarkup() !== previousMarkup) durations.push(performance.now() - startTime);
    }
    scrollTo(0, 0);
    return durations;
  });
  if (frameDurations.length < 15) {
    throw new Error(
      `The traversal was redrawn for ${frameDurations.length} of 20 slider values; expected at least 15.`,
    );
  }
  return computeMedian(frameDurations);
}

/** @param {Page} page */
async function measureDownloadSeconds(page) {
  const button = await page.getByRole("button", { name: "Download run" }).elementHandle();
  const startTime = performance.now();
  const [download] = await Promise.all([page.waitForEvent("download"), button?.dispatchEvent("click")]);
  await download.path();
  return (performance.now() - startTime) / 1000;
}

/**
 * Returns a link that holds out one combination of levels of the first two factors.
 * @param {Record<string, Record<string, number>>} factors
 */
function createHoldOutLink(factors) {
  const factorEntries = Object.entries(factors).map(([name, counts]) => ({ name, levels: Object.keys(counts) }));
  if (factorEntries.length < 2) {
    throw new Error(`A hold-out requires 2 factors, but the data has ${factorEntries.length}.`);
  }
  const [groupFactor, conditionFactor] = factorEntries;
  return new URLSearchParams({
    [`hold.${groupFactor.name}`]: groupFactor.levels[0],
    [`hold.${conditionFactor.name}`]: conditionFactor.levels[1],
    [`from.${conditionFactor.name}`]: conditionFactor.levels[0],
  }).toString();
}

/**
 * @param {string[]} inputPaths
 * @returns {Promise<Record<string, string | number>>} One column of the table, by row label.
 */
async function measureFeatures(inputPaths) {
  const page = await openApp(inputPaths);
  /** @type {(label: string, measureSeconds: () => Promise<number>) => Promise<Record<string, string>>} */
  const measureFeature = async (label, measureSeconds) => {
    const rowLabel = `${label} (s; MB)`;
    try {
      return { [rowLabel]: [await measureSeconds(), await getWorkerMegabytes(page)].map(formatNumber).join("; ") };
    } catch (error) {
      console.error(`${inputPaths[0]}, ${label}: ${error}`);
      process.exitCode = 1;
      return { [rowLabel]: "failed" };
    }
  };
  /** @param {string} link */
  const measureWallSeconds = async (link) => (await measureRun(page, link)).wallSeconds;
  const longTaskHandle = await observeLongTasks(page);
  const { wallSeconds, stageSeconds, rowCount, featureCount, factors } = await measureRun(page, "");
  const maxTaskMs = await longTaskHandle.evaluate((getMaxTaskMs) => getMaxTaskMs());
  const column = {
    "cells × genes": `${formatNumber(rowCount)} × ${formatNumber(featureCount)}`,
    "reading (s)": stageSeconds.read,
    "preprocessing, with PCA (s)": stageSeconds.prepare,
    "training (s)": stageSeconds.fit,
    "scoring (s)": stageSeconds.score,
    ...(await measureFeature("the default run, all of the above", async () => wallSeconds)),
    "longest main-thread task in training (ms; target ≤ 50)": maxTaskMs || "≤ 50",
    "traversal redraw (ms; a frame is 16.7)": await measureRedrawMs(page),
    ...(await measureFeature("downloading the run", () => measureDownloadSeconds(page))),
    ...(await measureFeature("a changed β", () => measureWallSeconds("beta=2"))),
    ...(await measureFeature("a sweep of 4", () => measureWallSeconds("beta=1,3,8,16"))),
    ...(await measureFeature("dPCA", () => measureWallSeconds("method=dpca"))),
    ...(await measureFeature("a held-out prediction", () => measureWallSeconds(createHoldOutLink(factors)))),
  };
  await page.close();
  return column;
}

/**
 * Returns a table row that compares the default run on `inputPath` with `PEER_STEP_COUNT` steps of each peer.
 * @param {string} inputPath
 */
async function measureDefaultRun(inputPath) {
  const measureColdRun = async () => {
    const page = await openApp([inputPath]);
    const { wallSeconds, stageSeconds } = await measureRun(page, "");
    await page.close();
    return { wallSeconds, ...stageSeconds };
  };
  const peers = await startPeers(SHAPES.quick, { warmupSteps: 75 });
  /** @type {(() => Promise<Record<string, number>>)[]} */
  const samplers = [measureColdRun, ...peers.map((peer) => () => peer.measureSteps(PEER_STEP_COUNT))];
  const [{ read, prepare, fit, score, wallSeconds }, ...peerTimes] = await collectInterleavedSamples(samplers);
  const peerSeconds = peerTimes.map(({ stepMs }) => (stepMs * PEER_STEP_COUNT) / 1000);
  const target = formatTarget("less than the faster peer", wallSeconds < Math.min(...peerSeconds));
  return [read, prepare, fit, score, wallSeconds, ...peerSeconds, target];
}

async function benchmarkInputs() {
  /** @type {Record<string, string | number>[]} */
  const columns = [];
  for (const cellCount of CELL_COUNTS) columns.push(await measureFeatures(simulateCells(cellCount, 2000)));
  for (const inputPath of INPUT_PATHS) columns.push(await measureFeatures([inputPath]));
  printTable(
    "Features, through the page, on the CPU",
    [
      ["", ...CELL_COUNTS.map(() => "simulated, .mtx"), ...INPUT_PATHS.map((inputPath) => basename(inputPath))],
      ...Object.keys(columns[0]).map((label) => [label, ...columns.map((column) => column[label])]),
    ],
    `Each input is run once, in a new tab, in this order. A run is timed from \`unbraid.run\` until its result is
    rendered, including the JSON report. MB is the WebAssembly memory of all workers afterwards, and never decreases.
    The browser reports only tasks over 50 ms.`,
  );
}

export async function benchmarkFeatures() {
  if (CELL_COUNTS.length + INPUT_PATHS.length > 0) await benchmarkInputs();
  const dataDirectory = process.env.UNBRAID_DATA;
  const peerHeaders = PEER_NAMES.map((peerName) => `${peerName}, ${formatNumber(PEER_STEP_COUNT)} steps`);
  printTable(
    "The default run on kang.h5ad, on the CPU (s)",
    [
      ["read", "prepare", "train", "score", "file to score table", ...peerHeaders, "target"],
      dataDirectory ? await measureDefaultRun(join(dataDirectory, "data/cells/kang.h5ad")) : [NOT_MEASURED_TEXT],
    ],
    dataDirectory
      ? "Unbraid starts in a new tab each round. The peers are warmed up."
      : "Set UNBRAID_DATA to measure it.",
  );
}
