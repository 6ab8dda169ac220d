// WebGPU stubs. Each function is serialized and runs in a page or a worker.

/** Restricts the adapter and its devices to the default limits, which every WebGPU implementation supports. */
export function enforceDefaultLimits() {
  const { requestAdapter } = GPU.prototype;
  const { requestDevice } = GPUAdapter.prototype;
  GPU.prototype.requestAdapter = async function (options) {
    const { limits } = await requestDevice.call(await requestAdapter.call(this, options));
    return Object.defineProperty(await requestAdapter.call(this, options), "limits", { value: limits });
  };
  GPUAdapter.prototype.requestDevice = function (descriptor) {
    return requestDevice.call(this, { requiredFeatures: descriptor?.requiredFeatures });
  };
}

export function removeWebGpu() {
  delete Object.getPrototypeOf(navigator).gpu;
}
