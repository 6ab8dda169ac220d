// Tests of the additive VAE's controls, and of its training on WebGPU.

import { expect, expectClose, parseLink, test } from "./support/index.js";

const SMALL_LINK = "data=immune&subset=400&method=additive-vae&steps=20&hidden=16&batch=16&latents=6";

test("selecting the method applies its defaults, and selecting the β-VAE restores the earlier ones", async ({ app }) => {
  await app.loadRun("data=immune&subset=400&steps=20");
  const getSettings = () => ["latents", "beta", "genes"].map(app.getUrlSetting);
  await app.triggerRun(() => app.selectMethod("additive-vae"));
  expect(getSettings()).toEqual(["32", "0.05", "2000"]);
  await app.triggerRun(() => app.selectMethod("beta-vae"));
  expect(getSettings()).toEqual(["5", "4", null]);
});

test("a factor that is checked as a covariate stops being a factor", async ({ app }) => {
  await app.loadRun(SMALL_LINK);
  await app.page.getByText("Covariates", { exact: true }).click();
  await app.triggerRun(() => app.getField("Remove the effect of condition").click());
  const link = parseLink(app.page.url());
  expect([link.getAll("covariate"), link.getAll("factor")]).toEqual([["condition"], ["cell_type"]]);
  expect((await app.downloadReport()).methods).toContain("conditioned on condition");
});

test("losses and stability on WebGPU match the CPU over 20 steps", async ({ app }) => {
  await app.openLink();
  const link = `${SMALL_LINK}&restarts=2&covariate=condition&seed=1,2`;
  const cpuReport = await app.runLink(`${link}&device=cpu`);
  const gpuReport = await app.runLink(`${link}&device=webgpu`);
  expect(gpuReport.device, gpuReport.device_reason).toBe("webgpu");
  const [cpuLosses, gpuLosses] = [cpuReport, gpuReport].map(({ models }) =>
    models.flatMap(({ curves }) => curves.map(({ loss }) => loss)),
  );
  expect(cpuLosses).toHaveLength(40);
  const lossRatios = gpuLosses.map((loss, index) => loss / cpuLosses[index]);
  expectClose(lossRatios, Array(40).fill(1), 1e-3, "GPU loss ÷ CPU loss");
  expectClose(gpuReport.models[1].stability, cpuReport.models[1].stability, 1e-2, "stability");
});
