// Measures the host's cost of a training step on WebGPU and, on a hardware adapter, the full step time.

import { installGpuCounters, takeGpuCounters } from "../../tools/gpu-counters.js";
import { getAdapterInfo, measureRun, openApp } from "../browser.js";
import { NOT_MEASURED_TEXT, formatNumber, formatRatio, formatSpeedup, formatTarget, printTable } from "../markdown.js";
import { collectInterleavedSamples } from "../measure.js";
import { PEER_NAMES, startPeers } from "../peer-workers.js";
import { SHAPES, formatShapeLink, getGeneCount } from "../shapes.js";
import { simulateCells } from "../simulate.js";
import { compareStepTimes } from "./steps.js";

const SWEEP_SETTINGS = "beta=1,2,3,4,5,6,7,8&seed=1,2,3,4,5,6,7,8";
/** Runs of both lengths have 60 checkpoints on the same rows. The longer one is the default. */
const [SHORT_STEP_COUNT, LONG_STEP_COUNT] = [2400, 3000];
const PEER_STEP_COUNT = 60;

/**
 * Warms up a page, and returns a function that measures the host's cost of one step with `settings`.
 * @param {string} settings
 */
async function createHostCostSampler(settings) {
  const page = await openApp(simulateCells(500, getGeneCount(SHAPES.quick)), installGpuCounters);
  /** @param {number} stepCount */
  const measureTraining = async (stepCount) => {
    const link = `${formatShapeLink(SHAPES.quick)}&steps=${stepCount}&${settings}`;
    const { stepMs } = await measureRun(page, link, "webgpu");
    return { stepMs, ...(await takeGpuCounters(page.workers())) };
  };
  const { pipelineCount } = await measureTraining(SHORT_STEP_COUNT);
  return async () => {
    const [shortRun, longRun] = [await measureTraining(SHORT_STEP_COUNT), await measureTraining(LONG_STEP_COUNT)];
    const extraStepCount = LONG_STEP_COUNT - SHORT_STEP_COUNT;
    return {
      ...longRun,
      dispatchCount: (longRun.dispatchCount - shortRun.dispatchCount) / extraStepCount,
      uploadByteCount: (longRun.uploadByteCount - shortRun.uploadByteCount) / extraStepCount,
      pipelineCount,
    };
  };
}

async function benchmarkHostCost() {
  const unbraidSamplers = [await createHostCostSampler(""), await createHostCostSampler(SWEEP_SETTINGS)];
  const peers = await startPeers(SHAPES.quick, { shouldUseGpu: true, warmupSteps: 20, prelude: installGpuCounters });
  const peerSamplers = [];
  for (const { worker, measureSteps } of peers) {
    const { pipelineCount } = await takeGpuCounters([worker]);
    peerSamplers.push(async () => {
      const { stepMs } = await measureSteps(PEER_STEP_COUNT);
      const counters = await takeGpuCounters([worker]);
      const [dispatchCount, uploadByteCount] = [counters.dispatchCount, counters.uploadByteCount].map(
        (count) => count / PEER_STEP_COUNT,
      );
      return { ...counters, dispatchCount, uploadByteCount, pipelineCount, stepMs };
    });
  }
  const costs = await collectInterleavedSamples([...unbraidSamplers, ...peerSamplers]);
  const cpuPage = await openApp(simulateCells(500, getGeneCount(SHAPES.quick)));
  const measureCpuStep = async () => ({ stepMs: (await measureRun(cpuPage, formatShapeLink(SHAPES.quick))).stepMs });
  const [{ stepMs: cpuMs }] = await collectInterleavedSamples([measureCpuStep]);
  /** @type {(label: string, key: keyof typeof costs[0], maximum: number, peerCount?: number) => (string | number)[]} */
  const formatRow = (label, key, maximum, peerCount = peers.length) => [
    label,
    ...costs.map((cost, index) => (index < 2 + peerCount ? cost[key] : "–")),
    formatTarget(`≤ ${maximum}`, Math.max(costs[0][key], costs[1][key]) <= maximum),
  ];
  const timeTarget = formatTarget(`≤ 1/8 of the CPU's step of ${formatNumber(cpuMs)}`, costs[0].stepMs <= cpuMs / 8);
  printTable(
    "WebGPU, quick shape: the host's cost of a step",
    [
      ["", "Unbraid", "Unbraid, 64 models", ...PEER_NAMES, "target"],
      formatRow("dispatches", "dispatchCount", 12),
      formatRow("bytes uploaded", "uploadByteCount", 256),
      formatRow("read-backs in a default run", "readBackCount", 40, 0),
      formatRow("pipelines in a run", "pipelineCount", 30),
      ["host ms", ...costs.map((cost) => cost.stepMs), timeTarget],
    ],
    `Dispatches are counted and not executed, so the time is a lower bound for any GPU, and is not GPU time.
    Unbraid's dispatches and bytes are the difference between runs of ${SHORT_STEP_COUNT} and ${LONG_STEP_COUNT} steps,
    in which the checkpoints and the setup cancel. Its time is the longer run's \`step_ms\`, with the checkpoints.`,
  );
}

/** Returns the table rows for the full step time on a hardware adapter. */
async function measureHardwareSteps() {
  const [quickMs, sweepMs, ...quickPeerMs] = await compareStepTimes(
    SHAPES.quick,
    "webgpu",
    { stepCount: 3000, peerStepCount: 150 },
    ["", SWEEP_SETTINGS],
  );
  const [paperMs, ...paperPeerMs] = await compareStepTimes(SHAPES.paper, "webgpu", {
    stepCount: 1000,
    peerStepCount: 30,
  });
  const sweepCells = [
    `${formatRatio(sweepMs / quickMs)} one model's time`,
    formatTarget("≤ 3×", sweepMs <= 3 * quickMs),
  ];
  return [
    ["quick", quickMs, ...quickPeerMs, ...formatSpeedup(Math.min(...quickPeerMs) / quickMs, 20)],
    ["paper", paperMs, ...paperPeerMs, ...formatSpeedup(Math.min(...paperPeerMs) / paperMs, 4)],
    ["quick, 64 models", sweepMs, ...quickPeerMs.map(() => "–"), ...sweepCells],
  ];
}

export async function benchmarkGpu() {
  const adapterInfo = await getAdapterInfo();
  if (adapterInfo) await benchmarkHostCost();
  const placeholderRows = ["quick", "paper", "quick, 64 models"].map((label) => [
    label,
    ...Array(3).fill(NOT_MEASURED_TEXT),
  ]);
  printTable(
    "WebGPU on a hardware adapter: a training step (ms)",
    [
      ["shape", "Unbraid", ...PEER_NAMES, "against the faster peer", "target"],
      ...(adapterInfo?.isHardware ? await measureHardwareSteps() : placeholderRows),
    ],
    `Adapter: ${adapterInfo?.name ?? "none"}. The peers train one model at a time.`,
  );
}
