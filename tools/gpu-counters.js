// Counts the WebGPU calls of a worker, for the browser tests and the benchmark.

/** @import { Worker } from "@playwright/test" */

/**
 * @typedef {object} GpuCounters
 * @property {number} dispatchCount
 * @property {number} pipelineCount
 * @property {number} submitCount
 * @property {number} readBackCount
 * @property {number} uploadByteCount
 */

/** Is serialized, and runs in a worker. Dispatches are counted and not executed. */
export function installGpuCounters() {
  const counters = { dispatchCount: 0, pipelineCount: 0, submitCount: 0, readBackCount: 0, uploadByteCount: 0 };
  Reflect.set(self, "counters", counters);
  /** @type {(prototype: object, methodName: string, countCall: (...values: any[]) => unknown) => void} */
  const observeCalls = (prototype, methodName, countCall) => {
    /** @type {ProxyHandler<Function>["apply"]} */
    const apply = (method, receiver, values) => (countCall(...values), Reflect.apply(method, receiver, values));
    Reflect.set(prototype, methodName, new Proxy(Reflect.get(prototype, methodName), { apply }));
  };
  for (const methodName of ["dispatchWorkgroups", "dispatchWorkgroupsIndirect"]) {
    Reflect.set(self.GPUComputePassEncoder.prototype, methodName, () => void counters.dispatchCount++);
  }
  for (const methodName of ["createComputePipeline", "createComputePipelineAsync"]) {
    observeCalls(self.GPUDevice.prototype, methodName, () => counters.pipelineCount++);
  }
  observeCalls(self.GPUQueue.prototype, "submit", () => counters.submitCount++);
  observeCalls(self.GPUBuffer.prototype, "mapAsync", () => counters.readBackCount++);
  observeCalls(self.GPUQueue.prototype, "writeBuffer", (_buffer, _offset, data, _dataOffset, length) => {
    counters.uploadByteCount += length === undefined ? data.byteLength : length * (data.BYTES_PER_ELEMENT ?? 1);
  });
  observeCalls(self.GPUDevice.prototype, "createBuffer", ({ size, mappedAtCreation }) => {
    if (mappedAtCreation) counters.uploadByteCount += size;
  });
}

/**
 * Returns the counts since the previous call, summed over `workers`.
 * @param {Worker[]} workers
 * @returns {Promise<GpuCounters>}
 */
export async function takeGpuCounters(workers) {
  const takeCounters = () => {
    const counters = Reflect.get(self, "counters") ?? {};
    const entries = Object.entries(counters);
    for (const [name] of entries) counters[name] = 0;
    return entries;
  };
  const totals = { dispatchCount: 0, pipelineCount: 0, submitCount: 0, readBackCount: 0, uploadByteCount: 0 };
  for (const [name, count] of (await Promise.all(workers.map((worker) => worker.evaluate(takeCounters)))).flat()) {
    totals[/** @type {keyof GpuCounters} */ (name)] += count;
  }
  if (totals.dispatchCount === 0) throw new Error(`None of the ${workers.length} workers has counted a dispatch.`);
  return totals;
}
