// Tests of a run's lifecycle: the first visit, training, pausing, caching and the URL.

import { PLAIN_H5AD, SHORT_LINK, expect, expectClose, getDataPath, parseLink, test } from "./support/index.js";

test.describe(() => {
  test.use({ serviceWorkers: "allow" });

  test("a first visit trains without input and makes no cross-origin request", async ({ app, site }) => {
    await app.openLink("");
    await app.waitForTraining();
    await expect(app.getFigure("Latent space")).toBeVisible();
    await app.waitForSuccess();
    await expect(app.getTable("Latents × factors").locator(".best").first()).toBeVisible();
    await expect(app.getPanel("Data")).toContainText(/simulated/i);
    expect([app.getUrlSetting("data"), app.getUrlSetting("method"), app.getUrlSetting("device")]).toEqual([
      "immune",
      "beta-vae",
      "cpu",
    ]);
    await app.runLink(`${SHORT_LINK}&seed=1,2`, PLAIN_H5AD);

    // Only workers fetch this file, so this shows that the log includes the workers' requests.
    expect(app.requestUrls.filter((url) => url.endsWith("cpu_bg.wasm"))).not.toEqual([]);
    expect(app.requestUrls.filter((url) => !url.startsWith(site.url) && !url.startsWith("blob:"))).toEqual([]);
  });
});

test("a run can be paused, resumed, reset and restarted", async ({ app, page }) => {
  await app.openLink("data=file&steps=200000&device=cpu");
  await app.dropFiles(PLAIN_H5AD);
  await app.waitForTraining();
  await expect(app.statusBar).toContainText(/\d+ %, .* left/);
  await app.getButton("Pause").click();
  await expect(app.statusBar).toContainText("Training: paused");
  const getProgress = () => app.statusBar.locator("progress").evaluate((element) => element.position);
  // A progress event may still be in flight, so the measurement is repeated until an interval has no change.
  const measureProgressChange = async () => {
    const initialProgress = await getProgress();
    await page.waitForTimeout(1000);
    return (await getProgress()) - initialProgress;
  };
  await expect.poll(measureProgressChange, { timeout: 5000 }).toBe(0);
  const pausedProgress = await getProgress();

  await app.getButton("Resume").click();
  await expect.poll(getProgress).toBeGreaterThan(pausedProgress);
  await expect(app.getPanel("Latent space")).toBeVisible();
  await app.getButton("Reset").click();
  await expect(app.statusBar).toContainText("Ready");
  await expect(app.getPanel("Latent space")).toBeHidden();
  await expect(app.getPanel("Data")).toContainText("60 cells × 30 genes");
  await app.getButton("Start").click();
  await app.waitForTraining();
});

test("kang.h5ad gives the documented scores and dPCA variance percentages", async ({ app }) => {
  const kangPath = getDataPath("data/cells/kang.h5ad");
  await app.openLink();
  await app.dropFiles(kangPath);
  await expect(app.getPanel("Data")).toContainText("kang.h5ad");
  await app.waitForSuccess();
  const { device, models } = await app.downloadReport();
  const { cell_type: cellTypeScores, condition: conditionScores } = models[0].scores.table;
  expect(device).toBe("cpu");
  expect(Math.max(...cellTypeScores)).toBeGreaterThanOrEqual(0.98);
  expect(Math.max(...conditionScores)).toBeGreaterThanOrEqual(0.9);
  const findBestLatent = (scores) => scores.indexOf(Math.max(...scores));
  expect(findBestLatent(cellTypeScores)).not.toBe(findBestLatent(conditionScores));

  await app.triggerRun(() => app.selectMethod("dpca"));
  const { group_variance: groupVariances, total_variance: totalVariance } = (await app.downloadReport()).dpca;
  const groups = ["cell_type", "condition", "cell_type:condition"];
  const percents = groups.map((group) => (100 * groupVariances[group]) / totalVariance);
  expectClose(percents, [77, 14, 9], 1, "percent of variance");
});

test("a CPU link gives the same fingerprint in a new profile, and another seed changes it", async ({
  app,
  createApp,
}) => {
  const link = "data=immune&steps=60&device=cpu";
  await app.loadRun(link);
  const { fingerprint } = await app.downloadReport();
  const otherApp = await createApp();
  await otherApp.loadRun(link);
  expect((await otherApp.downloadReport()).fingerprint).toBe(fingerprint);
  expect((await otherApp.runLink(`${link}&seed=2`)).fingerprint).not.toBe(fingerprint);
});

test("the URL follows the controls and reproduces the run", async ({ app, page, createApp }) => {
  await app.loadRun("data=trajectory&steps=60");
  await app.triggerRun(() => app.submitField("β", "2.5"));
  const [report, otherApp] = [await app.downloadReport(), await createApp()];
  expect(app.getUrlSetting("beta")).toBe("2.5");
  expect([...parseLink(page.url())]).toEqual([...parseLink(report.link)]);
  await otherApp.loadRun(page.url());
  expect(await otherApp.downloadReport()).toMatchObject({ fingerprint: report.fingerprint, restored: false });
});

test("changing β reuses the loaded and preprocessed data", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const initialStages = await app.getStageHistory();
  expect(initialStages).toEqual(expect.arrayContaining(["Reading the data", "Preparing the rows"]));
  await app.triggerRun(() => app.submitField("β", "2"));
  const newStages = (await app.getStageHistory()).slice(initialStages.length);
  expect(newStages).toContain("Training");
  expect(newStages).not.toContain("Reading the data");
  expect(newStages).not.toContain("Preparing the rows");
});

test("a sweep gives the same fingerprint on one worker as on several", async ({ createApp }) => {
  const runSweep = async (coreCount) => {
    const app = await createApp();
    app.setWorkerPrelude((value) => Object.defineProperty(navigator, "hardwareConcurrency", { value }), coreCount);
    await app.openLink();
    const { fingerprint, models } = await app.runLink(`${SHORT_LINK}&beta=1,4&seed=1,2`, PLAIN_H5AD);
    const modelOrder = models.map(({ settings }) => `${settings.beta} ${settings.seed}`);
    expect(modelOrder).toEqual(["1 1", "1 2", "4 1", "4 2"]);
    return { fingerprint, workerCount: app.page.workers().length };
  };
  const [serialRun, parallelRun] = [await runSweep(1), await runSweep(3)];
  expect([serialRun.workerCount, parallelRun.workerCount]).toEqual([1, 4]);
  expect(parallelRun.fingerprint).toBe(serialRun.fingerprint);
});
