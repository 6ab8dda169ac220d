// Initializes a worker's WebAssembly module, and posts to its parent the errors that the Rust code cannot observe.

/** @param {unknown} cause */
const reportFailure = (cause) => postMessage(String(cause));

addEventListener("unhandledrejection", (event) => reportFailure(event.reason));

// The browser releases the lock when this worker ends for any reason, and then grants it to the parent. Unlike a
// heartbeat, it does not depend on this thread's event loop or on timers. An insecure or opaque origin has no locks.
navigator.locks
  ?.request(`unbraid-worker-${crypto.randomUUID()}`, (lock) => {
    postMessage({ lockName: lock?.name });
    return new Promise(() => {});
  })
  .catch(() => {});

if (self.name === "gpu") {
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await requestDevice.call(this, descriptor);
    device.lost.then(({ message }) => reportFailure(message || "the device was lost"));
    return device;
  };
}

import(self.name === "gpu" ? "./gpu.js" : "./cpu.js").then((module) => module.default());
