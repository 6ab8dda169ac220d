// Tests of `window.unbraid`.

import { LONG_LINK, PLAIN_H5AD, SHORT_LINK, expect, getFixturePath, test } from "./support/index.js";

test("inspect does not train, and run returns the same report as the download", async ({ app }) => {
  await app.openLink();
  const data = await app.inspectLink("", PLAIN_H5AD);
  const factors = { cell_type: { B: 24, Mono: 20, T: 16 }, condition: { ctrl: 34, stim: 26 } };
  expect(data).toMatchObject({ rows: 60, features: 30, total: 4921, factors });
  expect(await app.getStageHistory()).not.toContain("Training");

  const report = await app.runLink("#steps=60&device=cpu", PLAIN_H5AD);
  expect(report.data).toEqual(data);
  expect(report.split).toHaveLength(60);
  expect(report.models[0].latent).toHaveLength(60);
  expect(Object.keys(report.references).sort()).toEqual(["dpca", "nmf", "pca", "shuffled", "untrained"]);
  expect(await app.downloadReport()).toEqual(report);
});

test("run and inspect reject with the message that the page shows", async ({ app }) => {
  await app.openLink();
  for (const functionName of ["run", "inspect"]) {
    expect(await app.getRejectionMessage("", [getFixturePath("odd-h5ad/truncated.h5ad")], functionName)).toContain(
      "truncated.h5ad",
    );
    expect(await app.getRejectionMessage("beta=much", [PLAIN_H5AD], functionName)).toContain('"beta"');
    expect(await app.getRejectionMessage("factor=height", [PLAIN_H5AD], functionName)).toContain("height");
  }
});

test("a new call replaces a run in progress", async ({ app }) => {
  await app.openLink();
  const firstCall = await app.startCall(LONG_LINK, [PLAIN_H5AD]);
  await expect(app.statusBar).toContainText("Training");
  const secondReport = await app.runLink(`${SHORT_LINK}&seed=2`, PLAIN_H5AD);
  expect(await firstCall.waitForResult()).toEqual({ isError: true, message: expect.stringContaining("replaced") });
  expect(secondReport.models[0].settings.seed).toBe(2);
  await app.waitForSuccess();
  expect(app.getUrlSetting("steps")).toBe("60");
});
