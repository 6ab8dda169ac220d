// Runs the peer libraries, TensorFlow.js and jax-js, each in a worker of the browser that runs Unbraid.

import { execSync } from "node:child_process";

import { BENCHES_DIRECTORY, openPage } from "./browser.js";

/** @import { NetworkShape } from "./shapes.js" */
/** @typedef {{ shouldUseGpu?: boolean, warmupSteps: number, prelude?: () => void }} PeerOptions */

const PEER_NAMES_BY_BUNDLE = { tfjs: "TensorFlow.js", jaxjs: "jax-js" };
export const PEER_NAMES = Object.values(PEER_NAMES_BY_BUNDLE);

let areWorkersBundled = false;

/**
 * Starts and warms up every peer, in the order of `PEER_NAMES`.
 * @param {NetworkShape} shape
 * @param {PeerOptions} options
 */
export async function startPeers(shape, options) {
  if (!areWorkersBundled) execSync("npm run --silent bundle", { cwd: BENCHES_DIRECTORY, stdio: "inherit" });
  areWorkersBundled = true;
  const peers = [];
  for (const bundleName of Object.keys(PEER_NAMES_BY_BUNDLE)) peers.push(await startPeer(bundleName, shape, options));
  return peers;
}

/**
 * @param {string} bundleName
 * @param {NetworkShape} shape
 * @param {PeerOptions} options
 */
async function startPeer(bundleName, shape, { shouldUseGpu = false, warmupSteps, prelude }) {
  const page = await openPage("/peers/", prelude);
  const [worker] = await Promise.all([
    page.waitForEvent("worker"),
    page.evaluate(async (name) => {
      const worker = new Worker("worker.js", { type: "module", name });
      Reflect.set(window, "worker", worker);
      await new Promise((resolve, reject) => Object.assign(worker, { onmessage: resolve, onerror: reject }));
    }, bundleName),
  ]);
  const trainerHandle = await worker.evaluateHandle(
    ({ shouldUseGpu, shape }) => Reflect.get(self, "peer").createTrainer(shouldUseGpu, shape),
    { shouldUseGpu, shape },
  );
  /** @param {number} stepCount */
  const measureSteps = (stepCount) =>
    trainerHandle.evaluate(async (runSteps, stepCount) => {
      const startTime = performance.now();
      const loss = await runSteps(stepCount);
      if (!Number.isFinite(loss)) throw new Error(`Expected a finite loss from ${self.name}, got ${loss}.`);
      return { stepMs: (performance.now() - startTime) / stepCount };
    }, stepCount);
  await measureSteps(warmupSteps);
  return { worker, measureSteps, close: () => page.close() };
}
