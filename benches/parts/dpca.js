// Measures demixed PCA's refits on a real recording, and one fit of a large simulated recording.

import { spawnSync } from "node:child_process";
import { join } from "node:path";

import { BENCHES_DIRECTORY, getWorkerMegabytes, measureRun, openApp } from "../browser.js";
import { NOT_MEASURED_TEXT, formatSpeedup, printTable } from "../markdown.js";
import { collectInterleavedSamples } from "../measure.js";
import { simulateNeurons } from "../simulate.js";

/** Times of the authors' MATLAB code under GNU Octave, on one thread of a 2-core machine. */
const OCTAVE_TIMES = { splitMs: 200, repeatMs: 4000 };
const BASE_LINK = "method=dpca&smooth=0&noise=diagonal&components=15";
/** With the unshuffled data this makes 16 data sets, which divide evenly among 1, 2, 4 or 8 workers. */
const SHUFFLE_COUNT = 15;
const SPLIT_COUNT = 40;
/** The number of repeats that the engine's λ search uses for data of this size. */
const REPEAT_COUNT = 10;
/** The numbers of neurons, stimuli, decisions, time bins and trials. */
const LARGE_SHAPE = [800, 6, 2, 500, 5];

const limitToOneCore = () => void Object.defineProperty(navigator, "hardwareConcurrency", { value: 1 });

/**
 * Warms up a page, and returns a function that measures one split and one repeat of the λ search.
 * @param {string} inputPath
 * @param {() => void} [prelude]
 */
async function createRefitSampler(inputPath, prelude) {
  const page = await openApp([inputPath], prelude);
  const { lambdaCount } = await measureRun(page, `${BASE_LINK}&lambda=auto&shuffles=${SHUFFLE_COUNT}&splits=2`);
  /** @param {string} settings */
  const measureFitMs = async (settings) => 1000 * (await measureRun(page, `${BASE_LINK}&${settings}`)).stageSeconds.fit;
  return async () => {
    const baselineMs = await measureFitMs("lambda=1e-5");
    const testMs = await measureFitMs(`lambda=1e-5&shuffles=${SHUFFLE_COUNT}&splits=${SPLIT_COUNT}`);
    const searchMs = await measureFitMs("lambda=auto");
    return {
      splitMs: (testMs - baselineMs) / ((SHUFFLE_COUNT + 1) * SPLIT_COUNT),
      repeatMs: (searchMs - baselineMs) / REPEAT_COUNT,
      lambdaCount,
    };
  };
}

/**
 * @param {string} inputPath
 * @returns {{ splitMs?: number, repeatMs?: number, caption: string }}
 */
function measurePythonPackage(inputPath) {
  const env = { ...process.env, OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1", MKL_NUM_THREADS: "1" };
  const scriptPath = join(BENCHES_DIRECTORY, "peers/dpca_package.py");
  const { status, stdout, stderr, error } = spawnSync("python3", [scriptPath, inputPath], { env, encoding: "utf8" });
  if (status === 0) return JSON.parse(stdout);
  return { caption: `The Python package did not run: \`${error?.message ?? stderr.trim().split("\n").at(-1)}\`.` };
}

/** @param {string} inputPath */
async function benchmarkRefits(inputPath) {
  const samplers = [await createRefitSampler(inputPath, limitToOneCore), await createRefitSampler(inputPath)];
  const [singleCoreTimes, multicoreTimes] = await collectInterleavedSamples(samplers);
  const pythonTimes = measurePythonPackage(inputPath);
  /** @type {(label: string, key: "splitMs" | "repeatMs") => (string | number)[]} */
  const createRow = (label, key) => [
    label,
    singleCoreTimes[key],
    multicoreTimes[key],
    pythonTimes[key] ?? NOT_MEASURED_TEXT,
    OCTAVE_TIMES[key],
    ...formatSpeedup(OCTAVE_TIMES[key] / singleCoreTimes[key], 25),
  ];
  printTable(
    "dPCA on monkey-it.npz (ms)",
    [
      ["", "one core", "all cores", "Python dpca, one thread", "Octave (quoted)", "one core against Octave", "target"],
      createRow("a split of the significance test", "splitMs"),
      createRow(`a repeat of the λ search (${singleCoreTimes.lambdaCount} values)`, "repeatMs"),
    ],
    `Unbraid's times are what ${SHUFFLE_COUNT + 1} × ${SPLIT_COUNT} splits, or ${REPEAT_COUNT} repeats, add to a single
    fit. The Octave figures, for the authors' MATLAB code on one thread of a 2-core machine, are quoted and not measured
    here, so that ratio holds only on a similar machine. ${pythonTimes.caption}`,
  );
}

async function benchmarkLargeFit() {
  const page = await openApp([simulateNeurons(LARGE_SHAPE)]);
  const axisSettings = ["neuron", "stimulus", "decision", "time", "trial"].map((axis) => `axis=${axis}`).join("&");
  const rows = [];
  for (const lambda of ["1e-5", "auto"]) {
    const { wallSeconds, stageSeconds } = await measureRun(page, `${axisSettings}&method=dpca&lambda=${lambda}`);
    const { read, prepare, fit, score } = stageSeconds;
    rows.push([lambda, read, prepare, fit, score, wallSeconds, await getWorkerMegabytes(page)]);
  }
  const [neuronCount, stimulusCount, decisionCount, binCount, trialCount] = LARGE_SHAPE;
  printTable(
    `dPCA on ${neuronCount} simulated neurons × ${stimulusCount} × ${decisionCount} × ${binCount} bins × ${trialCount} trials (s)`,
    [["λ", "read", "prepare", "fit", "score", "until rendered", "workers (MB)"], ...rows],
    "On the CPU, once each, in one tab. The second run does not read the file again.",
  );
}

export async function benchmarkDpca() {
  const dataDirectory = process.env.UNBRAID_DATA;
  if (dataDirectory) await benchmarkRefits(join(dataDirectory, "data/neurons/monkey-it.npz"));
  else console.log(`dPCA on monkey-it.npz: ${NOT_MEASURED_TEXT}. Set UNBRAID_DATA to measure it.\n`);
  await benchmarkLargeFit();
}
