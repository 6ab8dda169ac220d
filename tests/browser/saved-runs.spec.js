// Tests of runs that are saved in IndexedDB or downloaded as .unbraid files.

import { DPCA_LINK, HOLD_OUT_LINK, PLAIN_H5AD, SHORT_LINK, expect, test, writeTempFile } from "./support/index.js";

test("saved runs persist after a reload and can be renamed, pinned, opened and deleted", async ({ app, page }) => {
  const nameFields = app.savedRuns.getByLabel("Name of the run");
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const { fingerprint } = await app.downloadReport();
  await app.storeData();
  await app.triggerRun(() => app.submitField("β", "2"));
  await app.waitForStoreCount("runs", 2);
  await nameFields.last().fill("First run");
  await nameFields.last().press("Enter");
  for (const entry of await app.savedRuns.all()) await entry.getByLabel("Pin").check();
  await expect(app.getTable("Pinned scores")).toHaveCount(2);
  await expect(app.getFigure("Pinned latents")).toHaveCount(2);
  await expect(page.locator(".pinned")).toContainText("First run");

  await page.reload();
  await expect(app.statusBar).toContainText("Opened without training");
  await expect(app.getField("β")).toHaveValue("2");
  await expect(app.savedRuns).toHaveCount(2);
  await expect(nameFields.last()).toHaveValue("First run");
  await app.triggerRun(() => app.savedRuns.last().getByRole("button", { name: "Open" }).click());
  expect(await app.downloadReport()).toMatchObject({ fingerprint, restored: true });
  expect(await app.getStageHistory()).not.toContain("Training");

  await app.getButton("Delete").first().click();
  await app.waitForStoreCount("runs", 1);
  await app.waitForStoreCount("data", 1);
  await expect(nameFields).toHaveValue("First run");
  await app.getButton("Delete").click();
  for (const storeName of ["runs", "fits", "data"]) await app.waitForStoreCount(storeName, 0);
  await page.reload();
  await expect(app.statusBar).toContainText("Waiting for the data");
  await expect(app.savedRuns).toHaveCount(0);
});

test("a saved run of an example opens without training", async ({ app }) => {
  await app.loadRun("data=trajectory&steps=60");
  const { fingerprint } = await app.downloadReport();
  await app.waitForStoreCount("runs", 1);
  await app.openLink();
  await app.triggerRun(() => app.getButton("Open").click());
  expect(await app.downloadReport()).toMatchObject({ fingerprint, restored: true });
});

const STORE_FAILURES = {
  blocked: () => {
    IDBFactory.prototype.open = () => {
      throw new DOMException("Access is denied", "SecurityError");
    };
  },
  full: () => {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (...args) {
      const request = put.apply(this, args);
      this.transaction.abort();
      return request;
    };
  },
};

for (const [failureName, initScript] of Object.entries(STORE_FAILURES)) {
  test(`a warning appears and the run is still shown when the store is ${failureName}`, async ({ app, page }) => {
    await page.addInitScript(initScript);
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    await expect(page.locator(".notice.warning")).toContainText("full or refused");
    await expect(app.getTable("Latents × factors")).toBeVisible();
    await expect(app.savedRuns).toHaveCount(0);
    await app.triggerRun(() => app.submitField("β", "2"));
    await app.expectResponsivePage();
  });
}

const ARCHIVE_CASES = {
  "a prediction": [
    [HOLD_OUT_LINK, PLAIN_H5AD],
    ["Latent space", "Decoded at the slider", "Predicted against real means"],
  ],
  "a sweep": [
    [`${SHORT_LINK}&beta=1,4`, PLAIN_H5AD],
    ["Disentanglement against reconstruction", "Reconstruction error"],
  ],
  "a dPCA significance test": [[`${DPCA_LINK}&shuffles=2&splits=2`], ["Components by group", "Decoding accuracy"]],
};

for (const [caseName, [runArguments, figureNames]] of Object.entries(ARCHIVE_CASES)) {
  test(`a downloaded run of ${caseName} restores the same figures in a new profile`, async ({ app, createApp }) => {
    await app.loadRun(...runArguments);
    const { path } = await app.downloadFile("Download run");
    const report = await app.downloadReport();
    const otherApp = await createApp();
    await otherApp.openLink("");
    await otherApp.dropFiles(path);
    await expect(otherApp.statusBar).toContainText("Opened without training");
    const { fingerprint, models, dpca } = await otherApp.downloadReport();
    expect(fingerprint).toBe(report.fingerprint);
    // Comparing JSON strings is much faster than a deep comparison of these arrays.
    expect(JSON.stringify([models, dpca]) === JSON.stringify([report.models, report.dpca])).toBe(true);
    for (const figureName of figureNames) {
      await expect(app.getFigure(figureName).locator("text").first()).toBeAttached();
      const expectedMarkup = await app.getFigure(figureName).innerHTML();
      await expect.poll(() => otherApp.getFigure(figureName).innerHTML(), figureName).toBe(expectedMarkup);
    }
    await otherApp.triggerRun(() => otherApp.submitField("Seed", "2"));
    expect(await otherApp.downloadReport()).toMatchObject({ restored: false, data: { sha: report.data.sha } });
  });
}

test("a truncated .unbraid file is rejected", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const { bytes } = await app.downloadFile("Download run");
  const truncatedPath = writeTempFile("truncated.unbraid", bytes.subarray(0, bytes.length >> 1));
  await app.attemptRun(() => app.dropFiles(truncatedPath));
  await expect(app.alert).toContainText("truncated.unbraid");
  await app.expectResponsivePage();
});
