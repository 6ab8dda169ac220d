// Measures the time from a file to its gene programs on screen.

import { join } from "node:path";

import { openApp } from "../browser.js";
import { formatTarget, printTable } from "../markdown.js";
import { collectInterleavedSamples } from "../measure.js";
import { simulateCells } from "../simulate.js";

/**
 * Runs the additive VAE on `inputPaths` in a new tab, until the embedding of the first program is drawn.
 * @param {string[]} inputPaths
 * @returns {Promise<Record<string, number>>} Seconds, by stage.
 */
async function measurePrograms(inputPaths) {
  const page = await openApp(inputPaths);
  const seconds = await page.evaluate(async () => {
    const { files } = /** @type {HTMLInputElement} */ (document.getElementById("bench-files"));
    const startTime = performance.now();
    const report = await Reflect.get(window, "unbraid").run("method=additive-vae&device=cpu", [...(files ?? [])]);
    while (!document.querySelector('.programs [aria-label="Activity on the embedding"] path')) {
      await new Promise(requestAnimationFrame);
    }
    return { ...report.seconds, total: (performance.now() - startTime) / 1000 };
  });
  await page.close();
  return seconds;
}

export async function benchmarkPrograms() {
  const dataDirectory = process.env.UNBRAID_DATA;
  const inputs = [
    ...(dataDirectory ? [{ name: "kang.h5ad", paths: [join(dataDirectory, "data/cells/kang.h5ad")], maxSeconds: 6 }] : []),
    { name: "50,000 × 2,000, simulated, .mtx", paths: simulateCells(50_000, 2000), maxSeconds: 15 },
  ];
  const medians = await collectInterleavedSamples(inputs.map((input) => () => measurePrograms(input.paths)));
  printTable(
    "From a file to its programs, on the CPU (s)",
    [
      ["input", "read", "prepare", "train", "score", "until the embedding is drawn", "target"],
      ...inputs.map(({ name, maxSeconds }, index) => {
        const { read, prepare, fit, score, total } = medians[index];
        return [name, read, prepare, fit, score, total, formatTarget(`≤ ${maxSeconds}`, total <= maxSeconds)];
      }),
    ],
    "Each round starts in a new tab.",
  );
}
