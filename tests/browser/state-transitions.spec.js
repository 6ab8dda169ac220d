// Tests of the state that one user action leaves for the next.

import { PLAIN_H5AD, SHORT_LINK, expect, getFixturePath, test } from "./support/index.js";

test("a method's settings are preserved while another method runs", async ({ app }) => {
  await app.loadRun(`${SHORT_LINK}&beta=7`, PLAIN_H5AD);
  await app.triggerRun(() => app.selectMethod("pca"));
  expect(app.getUrlSetting("beta")).toBeNull();
  await app.triggerRun(() => app.selectMethod("beta-vae"));
  expect([app.getUrlSetting("beta"), app.getUrlSetting("steps")]).toEqual(["7", "60"]);
});

test("back navigation preserves device=auto", async ({ app }) => {
  await app.loadRun("data=file&steps=60", PLAIN_H5AD);
  await app.triggerRun(() => app.submitField("Seed", "2"));
  await app.triggerRun(() => app.page.goBack());
  expect([app.getUrlSetting("seed"), app.getUrlSetting("device")]).toEqual(["1", "cpu"]);
  await expect(app.getField("Device")).toHaveValue("auto");
});

test("after a file is rejected, the controls apply to the previous dataset", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  await app.attemptRun(() => app.dropFiles(getFixturePath("odd-h5ad/truncated.h5ad")));
  await expect(app.alert).toContainText("incomplete");
  await app.triggerRun(() => app.submitField("Seed", "2"));
  expect((await app.downloadReport()).data.total).toBe(4921);
});

test("changing an import option of a saved run requests the original file", async ({ app }) => {
  const filePath = getFixturePath("odd-h5ad/counts-in-layer.h5ad");
  await app.loadRun(SHORT_LINK, filePath);
  await app.storeData();
  await app.reloadPage();
  await app.waitForSuccess();
  await app.page.getByText("Import options").click();
  await app.attemptRun(() => app.getField("Matrix").selectOption("X"));
  await expect(app.notice).toContainText("drop the original file");
  await app.triggerRun(() => app.dropFiles(filePath));
  expect([app.getUrlSetting("matrix"), app.getUrlSetting("values"), app.getUrlSetting("steps")]).toEqual([
    "X",
    "logged",
    "60",
  ]);
});

test("filtering out a held-out level clears the hold-out, and the last level cannot be filtered out", async ({
  app,
}) => {
  await app.loadRun(`${SHORT_LINK}&hold.cell_type=B&hold.condition=stim`, PLAIN_H5AD);
  const labelsPanel = app.getPanel("Labels");
  await labelsPanel.getByText("Filter levels").click();
  await labelsPanel.locator("summary", { hasText: "condition" }).click();
  await app.triggerRun(() => labelsPanel.getByLabel("stim (26)").click());
  expect([app.getUrlSetting("hold.cell_type"), app.getUrlSetting("keep.condition")]).toEqual([null, "ctrl"]);
  await labelsPanel.getByLabel("ctrl (34)").click();
  await expect(app.notice).toContainText("At least one level");
  await expect(labelsPanel.getByLabel("ctrl (34)")).toBeChecked();
});
