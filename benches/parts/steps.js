// Compares the time of a training step with that of the peer libraries.

import { measureRun, openApp } from "../browser.js";
import { formatSpeedup, printTable } from "../markdown.js";
import { collectInterleavedSamples } from "../measure.js";
import { PEER_NAMES, startPeers } from "../peer-workers.js";
import { SHAPES, formatShapeLink, getGeneCount } from "../shapes.js";
import { simulateCells } from "../simulate.js";

/** The step counts make a round last about a second or longer. */
const CASES = /** @type {const} */ ([
  { shapeName: "quick", stepCount: 1500, peerStepCount: 150, minSpeedup: 10 },
  { shapeName: "genes", stepCount: 100, peerStepCount: 20, minSpeedup: 2.5 },
  { shapeName: "paper", stepCount: 10, peerStepCount: 2, minSpeedup: 8 },
]);

/**
 * @param {import("../shapes.js").NetworkShape} shape
 * @param {"cpu" | "webgpu"} device
 * @param {{ stepCount: number, peerStepCount: number }} stepCounts The steps per round, for Unbraid and for a peer.
 * @param {string[]} variants Additional link settings for each measurement of Unbraid.
 * @returns {Promise<number[]>} Milliseconds per step, for each variant and then for each peer.
 */
export async function compareStepTimes(shape, device, { stepCount, peerStepCount }, variants = [""]) {
  const page = await openApp(simulateCells(500, getGeneCount(shape)));
  /** @type {(settings: string, stepCount: number) => Promise<{ stepMs: number }>} */
  const measureSteps = async (settings, stepCount) => {
    const { stepMs } = await measureRun(page, `${formatShapeLink(shape)}&steps=${stepCount}&${settings}`, device);
    return { stepMs };
  };
  for (const settings of variants) await measureSteps(settings, Math.ceil(stepCount / 5));
  const peers = await startPeers(shape, {
    shouldUseGpu: device === "webgpu",
    warmupSteps: Math.ceil(peerStepCount / 2),
  });
  const medians = await collectInterleavedSamples([
    ...variants.map((settings) => () => measureSteps(settings, stepCount)),
    ...peers.map((peer) => () => peer.measureSteps(peerStepCount)),
  ]);
  await Promise.all([page.close(), ...peers.map((peer) => peer.close())]);
  return medians.map(({ stepMs }) => stepMs);
}

export async function benchmarkSteps() {
  const rows = [];
  for (const { shapeName, minSpeedup, ...stepCounts } of CASES) {
    const shape = SHAPES[shapeName];
    const [unbraidMs, ...peerMs] = await compareStepTimes(shape, "cpu", stepCounts);
    const dimensions = [shape.inputSize, shape.hiddenSize, shape.batchSize].join(", ");
    rows.push([
      shapeName,
      dimensions,
      unbraidMs,
      ...peerMs,
      ...formatSpeedup(Math.min(...peerMs) / unbraidMs, minSpeedup),
    ]);
  }
  printTable(
    "A training step on the CPU (ms)",
    [["shape", "inputs, hidden, batch", "Unbraid", ...PEER_NAMES, "against the faster peer", "target"], ...rows],
    `One thread each, after a warm-up. Unbraid's time is the report's \`step_ms\`: it includes drawing batches and
    noise, which the peers draw once, and excludes the checkpoints for the live plots.`,
  );
}
