// The entry point of `./run bench [part…]`. README.md lists the parts and the environment variables.

import { cpus, loadavg, totalmem, type } from "node:os";

import { browser, getAdapterInfo } from "./browser.js";
import { ROUND_COUNT } from "./measure.js";
import { benchmarkDpca } from "./parts/dpca.js";
import { benchmarkFeatures } from "./parts/features.js";
import { benchmarkGpu } from "./parts/gpu.js";
import { benchmarkMemory } from "./parts/memory.js";
import { benchmarkPca } from "./parts/pca.js";
import { benchmarkPrograms } from "./parts/programs.js";
import { benchmarkReading } from "./parts/reading.js";
import { benchmarkSizes } from "./parts/sizes.js";
import { benchmarkSteps } from "./parts/steps.js";

/** @type {Record<string, () => Promise<void>>} */
const PARTS = {
  steps: benchmarkSteps,
  gpu: benchmarkGpu,
  features: benchmarkFeatures,
  programs: benchmarkPrograms,
  pca: benchmarkPca,
  dpca: benchmarkDpca,
  reading: benchmarkReading,
  memory: benchmarkMemory,
  sizes: benchmarkSizes,
};

/** @param {string[]} partNames */
async function runParts(partNames) {
  if (!partNames.every((partName) => Object.hasOwn(PARTS, partName))) {
    console.error(`Usage: ./run bench [${Object.keys(PARTS).join(" | ")}]…`);
    process.exitCode = 2;
    return;
  }
  console.log(`# Unbraid benchmark

- Machine: ${cpus()[0]?.model}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}
- Load average at the start: ${loadavg()[0].toFixed(1)}
- Browser: Chromium ${browser.version()}, headless
- WebGPU adapter: ${(await getAdapterInfo())?.name ?? "none"}
- Rounds per median: ${ROUND_COUNT}
`);
  for (const partName of partNames) {
    await PARTS[partName]().catch((error) => {
      console.error(`Benchmark part "${partName}" failed.`, error);
      process.exitCode = 1;
    });
    await Promise.all(browser.contexts().map((context) => context.close()));
  }
}

await runParts(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)).finally(() => browser.close());
