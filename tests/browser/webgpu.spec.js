// Tests that compare WebGPU, on Chromium's software adapter, with the CPU.

import { dirname, join } from "node:path";

import { installGpuCounters, takeGpuCounters } from "../../tools/gpu-counters.js";
import { serve } from "../../tools/serve.js";
import {
  PLAIN_H5AD,
  ROOT_DIRECTORY,
  createReferenceLink,
  enforceDefaultLimits,
  expect,
  expectClose,
  getFixturePath,
  listDpcaReferences,
  readJson,
  test,
  writeTempFile,
} from "./support/index.js";

const KERNEL_MODULE_DIRECTORY = join(ROOT_DIRECTORY, "target/kernel-cases");
const SMALL_NETWORK_LINK = "data=file&steps=20&hidden=16&batch=16&pcs=10";
const TRAINING_LINKS = {
  "the β-VAE": `${SMALL_NETWORK_LINK}&capacity=5`,
  "the dHSIC-VAE": `${SMALL_NETWORK_LINK}&method=dhsic-vae`,
  "the β-TCVAE": `${SMALL_NETWORK_LINK}&method=tc-vae`,
  "the paper's preset": "data=file&preset=paper&steps=20&hidden=12&batch=8",
  "the additive VAE": `${SMALL_NETWORK_LINK}&method=additive-vae&latents=8&restarts=1`,
  "a sweep": `${SMALL_NETWORK_LINK}&beta=1,4&seed=1,2`,
};

async function runOnBothDevices(app, link, filePath) {
  const cpuReport = await app.runLink(`${link}&device=cpu`, filePath);
  const gpuReport = await app.runLink(`${link}&device=webgpu`, filePath);
  expect([cpuReport.device, gpuReport.device], gpuReport.device_reason).toEqual(["cpu", "webgpu"]);
  return [cpuReport, gpuReport];
}

// The cases of each comparison share a page, because starting the GPU worker and compiling its shaders is slow.
test("VAE losses on WebGPU match the CPU over 20 steps", async ({ app }) => {
  test.slow();
  await app.openLink();
  for (const [caseName, link] of Object.entries(TRAINING_LINKS)) {
    await test.step(caseName, async () => {
      const reports = await runOnBothDevices(app, link, PLAIN_H5AD);
      const getLosses = ({ models }) => models.flatMap(({ curves }) => curves.map(({ loss }) => loss));
      const [cpuLosses, gpuLosses] = reports.map(getLosses);
      expect(cpuLosses).toHaveLength(20 * reports[0].models.length);
      const lossRatios = gpuLosses.map((loss, index) => loss / cpuLosses[index]);
      expectClose(
        lossRatios,
        cpuLosses.map(() => 1),
        1e-3,
        "GPU loss ÷ CPU loss",
      );
    });
  }
});

test("device=auto avoids the software adapter, and the GPU worker is fetched only when used", async ({ app }) => {
  const getGpuRequestUrls = () => app.requestUrls.filter((url) => /\/gpu[^/]*$/.test(url));
  await app.openLink();
  expect((await app.runLink(`${SMALL_NETWORK_LINK}&seed=1,2`, PLAIN_H5AD)).device).toBe("cpu");
  await expect(app.statusBar).toContainText(/On the CPU because .*software/);
  expect(getGpuRequestUrls()).toEqual([]);

  await app.page.getByText("Advanced settings").click();
  await app.triggerRun(() => app.getField("Device").selectOption("webgpu"));
  await expect(app.statusBar).toContainText("On WebGPU");
  expect(app.getUrlSetting("device")).toBe("webgpu");
  expect(getGpuRequestUrls()).not.toEqual([]);
});

test("dPCA's significance test and λ search on WebGPU match the CPU", async ({ app }) => {
  await app.openLink();
  for (const fileName of listDpcaReferences()) {
    await test.step(fileName, async () => {
      const reference = readJson(getFixturePath(`dpca/${fileName}`));
      const link = `${createReferenceLink(reference)}&shuffles=2&splits=5`;
      const reports = await runOnBothDevices(app, link, getFixturePath(`dpca/${reference.input}`));
      const [cpuResult, gpuResult] = reports.map((report) => report.dpca);
      expect(gpuResult.component_group).toHaveLength(reference.components);
      expect(gpuResult.component_group).toEqual(reference.component_group);
      expectClose(gpuResult.component_percent, reference.component_percent, 1e-2, "component_percent");
      expect(Object.keys(gpuResult.accuracy)).toEqual(Object.keys(cpuResult.accuracy));
      expectClose(Object.values(gpuResult.accuracy), Object.values(cpuResult.accuracy), 0.02, "accuracy");
    });
  }

  await test.step("λ search", async () => {
    const link = createReferenceLink({ ...readJson(getFixturePath("dpca/sequential.json")), regularisation: "auto" });
    const reports = await runOnBothDevices(app, link, getFixturePath("dpca/sequential.mat"));
    const [cpuResult, gpuResult] = reports.map((report) => report.dpca);
    expect(gpuResult.lambda_curve.length).toBeGreaterThan(1);
    expectClose(gpuResult.component_percent, cpuResult.component_percent, 1e-2, "component_percent");
  });
});

test("a step takes few dispatches and no upload, and a run few read-backs", async ({ app }) => {
  test.slow();
  app.setWorkerPrelude(installGpuCounters);
  await app.openLink();
  const countCalls = async (settings) => {
    const report = await app.runLink(`data=file&device=webgpu&${settings}`, PLAIN_H5AD);
    expect(report.device, report.device_reason).toBe("webgpu");
    return takeGpuCounters(app.page.workers());
  };
  // The limit on a submit's work allows only four steps of 64 models, and their checkpoints have submits of their own.
  for (const [sweepSettings, minStepsPerSubmit] of [
    ["", 4],
    ["beta=1,2,3,4,5,6,7,8&seed=1,2,3,4,5,6,7,8", 2],
  ]) {
    const [shortRun, defaultRun] = [await countCalls(`steps=1200&${sweepSettings}`), await countCalls(sweepSettings)];
    expect((defaultRun.dispatchCount - shortRun.dispatchCount) / 1800).toBeLessThanOrEqual(12);
    expect((defaultRun.uploadByteCount - shortRun.uploadByteCount) / 1800).toBeLessThanOrEqual(256);
    expect(defaultRun.readBackCount).toBeLessThanOrEqual(40);
    expect(defaultRun.submitCount).toBeLessThan(3000 / minStepsPerSubmit);
    expect(defaultRun.pipelineCount, "another step count reuses the pipelines").toBe(0);
  }

  // One step has 4,096² × 64 pair terms, which would take a slow GPU seconds.
  for (const method of ["dhsic-vae", "tc-vae"]) {
    const { submitCount } = await countCalls(`method=${method}&batch=4096&latents=64&steps=2`);
    expect(submitCount, method).toBeGreaterThan(20);
  }
});

test("the kernels and whole steps on WebGPU with default limits match the CPU", async ({ page }) => {
  test.slow();
  const pageDirectory = dirname(writeTempFile("index.html", "<!doctype html><title>Kernels</title>"));
  const { origin, close } = await serve({ "/cases/": KERNEL_MODULE_DIRECTORY, "/": pageDirectory });
  try {
    page.on("console", (message) => /panicked|valid|error/i.test(message.text()) && console.error(message.text()));
    await page.goto(origin);
    await page.evaluate(enforceDefaultLimits);
    const [arrayCount, failures] = await page.evaluate(async () => {
      const module = await import("/cases/kernel_cases.js");
      await module.default();
      // After a panic, the promise of `check_kernels` never settles.
      const panicPromise = new Promise((_, reject) => addEventListener("error", (event) => reject(event.error)));
      return Promise.race([module.check_kernels(), panicPromise]);
    });
    expect(failures).toEqual([]);
    expect(arrayCount).toBeGreaterThan(0);
  } finally {
    close();
  }
});
