// Tests of `device=auto`, on a software adapter that reports itself as hardware.

import { DPCA_LINK, PLAIN_H5AD, expect, test } from "./support/index.js";

const NETWORK_LINK = "data=file&hidden=16&batch=16&pcs=10";
const TIMING_STAGE = "Timing the devices";
const STORAGE_KEY = "unbraid-timings";
const GPU_URL_PATTERN = /\/gpu[^/]*$/;
const TIMING_TIMEOUT = { timeout: 120_000 };

/** Runs in every worker. If `isGpuBroken`, the GPU worker gets no device. */
function simulateHardwareAdapter({ isGpuBroken }) {
  if (self.name === "engine") {
    const info = { vendor: "acme", architecture: "gen-1", device: "", description: "", isFallbackAdapter: false };
    Object.defineProperty(GPUAdapter.prototype, "info", { value: info });
    Object.defineProperty(GPUAdapter.prototype, "isFallbackAdapter", { value: false });
  } else if (isGpuBroken) {
    GPUAdapter.prototype.requestDevice = () => Promise.reject(new Error("no device"));
  }
}

const readCache = (page) => page.evaluate((key) => localStorage.getItem(key), STORAGE_KEY);

test("a short run stays on the CPU without the GPU worker, and a later visit reuses its timing", async ({ app }) => {
  app.setWorkerPrelude(simulateHardwareAdapter, {});
  await app.openLink();
  const report = await app.runLink(`${NETWORK_LINK}&steps=20`, PLAIN_H5AD);
  await expect(app.statusBar).toContainText(/On the CPU because a timing predicts only [\d.]+ s/);
  expect(await app.getStageHistory()).toContain(TIMING_STAGE);
  const cache = await readCache(app.page);
  expect(cache).toContain("acme gen-1");
  const cpuReport = await app.runLink(`${NETWORK_LINK}&steps=20&device=cpu`, PLAIN_H5AD);
  expect(report.fingerprint).toBe(cpuReport.fingerprint);

  await app.openLink();
  await app.runLink(`${NETWORK_LINK}&steps=30&beta=2&seed=5`, PLAIN_H5AD);
  await expect(app.statusBar).toContainText("a timing predicts only");
  expect(await app.getStageHistory()).not.toContain(TIMING_STAGE);
  expect(await readCache(app.page)).toBe(cache);

  const dpcaReport = await app.runLink(`${DPCA_LINK}&window=0,3&shuffles=2&splits=2`);
  expect(dpcaReport.device_reason).toContain("a timing predicts only");
  expect(app.requestUrls.filter((url) => GPU_URL_PATTERN.test(url))).toEqual([]);
});

test("a long run times both devices, and shows both estimates", async ({ app }) => {
  app.setWorkerPrelude(simulateHardwareAdapter, {});
  await app.openLink();
  await app.startCall(`${NETWORK_LINK}&steps=10000000`, [PLAIN_H5AD]);
  await expect(app.statusBar).toContainText(/predicts [\d.]+ \w+ on the CPU and [\d.]+ \w+ on WebGPU/, TIMING_TIMEOUT);
  await expect(app.statusBar).toContainText("Training");
  expect(await readCache(app.page)).toContain("Webgpu");
});

test("a GPU that fails during its timing selects the CPU", async ({ app }) => {
  app.setWorkerPrelude(simulateHardwareAdapter, { isGpuBroken: true });
  await app.openLink();
  await app.startCall(`${NETWORK_LINK}&steps=10000000`, [PLAIN_H5AD]);
  await expect(app.statusBar).toContainText("On the CPU because the GPU", TIMING_TIMEOUT);
  await expect(app.statusBar).toContainText("Training");
  expect(await readCache(app.page)).not.toContain("Webgpu");
});

test("a corrupt or blocked localStorage does not stop a run", async ({ app, page }) => {
  app.setWorkerPrelude(simulateHardwareAdapter, {});
  const expectTimedRun = async () => {
    await app.openLink();
    expect((await app.runLink(`${NETWORK_LINK}&steps=20`, PLAIN_H5AD)).device_reason).toContain("a timing predicts");
    expect(await app.getStageHistory()).toContain(TIMING_STAGE);
  };
  await expectTimedRun();
  await page.evaluate((key) => localStorage.setItem(key, localStorage.getItem(key).slice(0, -9)), STORAGE_KEY);
  await expectTimedRun();
  await page.addInitScript(() => {
    const denyAccess = () => {
      throw new DOMException("Access is denied", "SecurityError");
    };
    Object.defineProperty(window, "localStorage", { get: denyAccess });
  });
  await expectTimedRun();
});
