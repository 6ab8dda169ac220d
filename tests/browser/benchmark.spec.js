// Tests of the Benchmark page.

import { PLAIN_H5AD, SHORT_LINK, expect, expectAccessibleView, removeWebGpu, test } from "./support/index.js";

const NETWORK_NAMES = ["quick", "genes", "paper", "64 quick models"];
const BENCHMARK_TIMEOUT = { timeout: 180_000 };
const NUMBER_PATTERN = /^\d[\d.e-]*$/;

const getStatus = (app) => app.getPanel("Benchmark").getByRole("status");
const openBenchmark = (app) => app.page.getByRole("link", { name: "Benchmark" }).click();

/** Runs the benchmark to its end, and returns the cells of the table's body. */
async function runBenchmark(app) {
  await app.getButton("Start the benchmark").click();
  await expect(app.page.getByRole("progressbar", { name: "Benchmark progress" })).toBeVisible();
  await expect(getStatus(app)).toHaveText("Done", BENCHMARK_TIMEOUT);
  const rowLocator = app.getTable("Time of a training step").locator("tbody tr");
  const rows = await rowLocator.evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.innerText)));
  expect(rows.map(([name]) => name)).toEqual(NETWORK_NAMES);
  for (const [, cpuText] of rows) expect(Number(cpuText)).toBeGreaterThan(0);
  return rows;
}

test("the benchmark's link starts nothing, and its table is copied as Markdown", async ({ app, page }) => {
  await app.context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await app.openLink("tab=benchmark");
  await expect(app.getButton("Copy as Markdown")).toBeDisabled();
  expect(page.workers()).toEqual([]);

  const rows = await runBenchmark(app);
  const [, cpuMs, gpuMs, ratio] = rows[0].map(Number);
  expect(ratio / (cpuMs / gpuMs)).toBeCloseTo(1, 1);
  for (const [, , gpuText] of rows) expect(gpuText === "skipped" || NUMBER_PATTERN.test(gpuText), gpuText).toBe(true);
  expect(await app.getStageHistory()).toEqual(["Ready"]);

  await app.getButton("Copy as Markdown").click();
  await expect(getStatus(app)).toHaveText("Copied");
  const markdown = await page.evaluate(() => navigator.clipboard.readText());
  for (const cells of rows) expect(markdown).toContain(`| ${cells.join(" | ")} |\n`);
  expect(markdown).toMatch(/- Adapter: .*swiftshader.* \(software/i);
  expect(markdown).toContain(`- Platform: ${await page.evaluate(() => navigator.userAgent)}\n`);
  expect(markdown).toMatch(/- CPU cores in use: \d+\n- Version: Unbraid \d/);
});

test("without WebGPU the benchmark times the CPU alone, and its view is accessible", async ({ app, page }) => {
  app.setWorkerPrelude(removeWebGpu);
  await expectAccessibleView(page, async () => {
    await app.openLink("tab=benchmark");
    const rows = await runBenchmark(app);
    expect(rows.map(([, , gpuText]) => gpuText)).toEqual(NETWORK_NAMES.map(() => "–"));
  });
  await expect(app.getPanel("Benchmark")).toContainText("because this browser has no WebGPU");
  expect(app.requestUrls.filter((url) => /\/gpu[^/]*$/.test(url))).toEqual([]);
});

test("the benchmark can be canceled, and leaves the open run unchanged", async ({ app, page }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  await expect(app.savedRuns).toHaveCount(1);
  const [url, report, stages] = [page.url(), await app.downloadReport(), await app.getStageHistory()];
  const workerCount = page.workers().length;

  await openBenchmark(app);
  await expect(page).toHaveURL(`${url}&tab=benchmark`);
  await expect(app.statusBar).toBeHidden();
  await app.getButton("Start the benchmark").click();
  await expect(getStatus(app)).toContainText("Timing genes");
  await app.getButton("Cancel").click();
  await expect(getStatus(app)).toHaveText("Canceled");
  await expect.poll(() => page.workers().length).toBe(workerCount);

  // Leaving the page cancels the benchmark too.
  await app.getButton("Start the benchmark").click();
  await expect(getStatus(app)).toContainText("Timing");
  await page.goBack();
  await expect(app.statusBar).toBeVisible();
  await expect.poll(() => page.workers().length).toBe(workerCount);

  await page.goForward();
  await app.getButton("Back to the analysis").click();
  await expect(page).toHaveURL(url);
  expect(await app.downloadReport()).toEqual(report);
  expect(await app.getStageHistory()).toEqual(stages);
  await expect(app.savedRuns).toHaveCount(1);
});

test("a run in progress continues behind the benchmark, and a link's run waits until it is closed", async ({ app }) => {
  await app.openLink("data=immune&steps=10000000&device=cpu&tab=benchmark");
  expect(await app.getStageHistory()).toEqual(["Ready"]);
  await app.getButton("Back to the analysis").click();
  await app.waitForTraining();
  const stages = await app.getStageHistory();
  await openBenchmark(app);
  await expect(app.page.getByText("A run is in progress")).toBeVisible();
  await app.getButton("Back to the analysis").click();
  await app.waitForTraining();
  expect(await app.getStageHistory()).toEqual(stages);
});
