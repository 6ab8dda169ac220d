// Tests of shared links: copying them, opening them, and comparing the result with the sender's.

import { PLAIN_H5AD, SHORT_LINK, expect, getFixturePath, parseLink, removeWebGpu, test } from "./support/index.js";

const DATA_URL = "https://data.example.org/cells.h5ad";
const CORS_ANY_ORIGIN = { "access-control-allow-origin": "*" };
const CORS_OTHER_ORIGIN = { "access-control-allow-origin": "https://example.org" };
const EXAMPLE_LINK = "data=trajectory&steps=60";

function overrideSettings(link, overrides) {
  const settings = parseLink(link);
  for (const [key, value] of Object.entries(overrides)) settings.set(key, value);
  return String(settings);
}

test("a copied link reproduces the run in a new profile and is reported as identical", async ({
  app,
  page,
  context,
  createApp,
}) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await app.loadRun(EXAMPLE_LINK);
  const link = await app.copyLink();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(link);
  expect(Object.fromEntries(parseLink(link))).toMatchObject({ v: "1", device: "cpu", steps: "60", seed: "1" });
  expect(parseLink(link).get("expect").split(",")[0]).toBe((await app.downloadReport()).fingerprint);

  const otherApp = await createApp();
  await otherApp.loadRun(link);
  await expect(otherApp.comparisonNotice).toContainText("Identical");
});

test("a result with another fingerprint is reported as close or different, with the reason", async ({ app }) => {
  await app.loadRun(EXAMPLE_LINK);
  const link = await app.copyLink();
  const scores = parseLink(link).get("expect").split(",").slice(1).map(Number);
  expect(scores.length).toBeGreaterThan(0);
  const formatExpectation = (offset) => ["0123456789abcdef", ...scores.map((score) => score - offset)].join(",");
  const CASES = [
    [{ expect: formatExpectation(0.01), engine: 0 }, /Close.*revision 0/],
    [{ expect: formatExpectation(0.3), engine: 0 }, /Different.*revision 0/],
    [{ expect: formatExpectation(0.3) }, /Different.*a setting or the data has changed/],
    // The sender used WebGPU, which the prelude below removes from this browser.
    [{ expect: formatExpectation(0.01), device: "webgpu" }, /Close.*device was webgpu and this one is cpu/],
  ];
  app.setWorkerPrelude(removeWebGpu);
  for (const [overrides, expectedPattern] of CASES) {
    await app.loadRun(overrideSettings(link, overrides));
    await expect(app.comparisonNotice).toContainText(expectedPattern);
    await expect(app.getTable("Headline scores").locator("tbody tr")).toHaveCount(scores.length);
  }
});

test("a link to a file discloses the names that it contains, requests the file and verifies its hash", async ({
  app,
  createApp,
}) => {
  await app.loadRun(`${SHORT_LINK}&hold.cell_type=Mono&from.cell_type=B`, PLAIN_H5AD);
  const link = await app.copyLink();
  await expect(app.notice).toContainText(/none of its values.*condition.*cell_type = Mono/);
  expect(parseLink(link).get("sha")).toMatch(/^[0-9a-f]{64}$/);
  expect(link).not.toMatch(/plain|gene0|cell0/);

  const otherApp = await createApp();
  await otherApp.openLink(link);
  await expect(otherApp.statusBar).toContainText("Waiting for the data");
  await otherApp.attemptRun(() =>
    otherApp.getField("Choose the file…").setInputFiles(getFixturePath("odd-h5ad/empty-cell.h5ad")),
  );
  await expect(otherApp.alert).toContainText("is not the data that this link was made from");
  await otherApp.triggerRun(() => otherApp.dropFiles(PLAIN_H5AD));
  await expect(otherApp.comparisonNotice).toContainText("Identical");
});

test("a file dropped while the worker is loading runs with the settings of the link", async ({
  app,
  page,
  context,
}) => {
  const { promise: unblockPromise, resolve: unblockRequest } = Promise.withResolvers();
  await context.route("**/cpu_bg.wasm", (route) => unblockPromise.then(() => route.continue()));
  await page.goto(`${app.site.url}#${SHORT_LINK}&beta=2`);
  await expect(app.getField("β")).toHaveValue("2");
  await app.dropFiles(PLAIN_H5AD);
  unblockRequest();
  await expect(app.statusBar).toContainText("Done", { timeout: 240_000 });
  expect([app.getUrlSetting("beta"), app.getUrlSetting("steps")]).toEqual(["2", "60"]);
});

test.describe("data at a URL", () => {
  const REMOTE_DATA_LINK = `data=${DATA_URL}&steps=60`;

  test("is fetched only after consent, with a progress bar", async ({ app, createApp }) => {
    const { promise: unblockPromise, resolve: unblockRequest } = Promise.withResolvers();
    const serveFile = (route) =>
      unblockPromise.then(() => route.fulfill({ path: PLAIN_H5AD, headers: CORS_ANY_ORIGIN }));
    await app.mockUrl(DATA_URL, serveFile);
    await app.openLink(REMOTE_DATA_LINK);
    await expect(app.notice).toContainText(DATA_URL);
    expect(app.requestUrls).not.toContain(DATA_URL);

    await app.getButton("Download").click();
    await expect(app.statusBar).toContainText("Downloading");
    await expect(app.statusBar.locator("progress")).toBeVisible();
    unblockRequest();
    await app.waitForSuccess();
    const statusHistory = await app.getStatusHistory();
    expect(statusHistory.filter(({ stage, progress }) => stage === "Downloading" && progress > 0)).not.toEqual([]);
    await app.triggerRun(() => app.submitField("β", "2"));
    expect(app.requestUrls.filter((url) => url === DATA_URL)).toHaveLength(1);

    const otherApp = await createApp();
    await otherApp.mockUrl(DATA_URL, serveFile);
    await otherApp.openLink(await app.copyLink());
    await otherApp.triggerRun(() => otherApp.getButton("Download").click());
    await expect(otherApp.comparisonNotice).toContainText("Identical");
  });

  const RESPONSES_BY_CAUSE = {
    "does not let other pages read it": { path: PLAIN_H5AD, headers: CORS_OTHER_ORIGIN },
    "status 404": { status: 404, headers: CORS_ANY_ORIGIN },
  };

  for (const [cause, response] of Object.entries(RESPONSES_BY_CAUSE)) {
    test(`is offered as a manual download when the fetch fails: ${cause}`, async ({ app }) => {
      await app.mockUrl(DATA_URL, (route) => route.fulfill(response));
      await app.openLink(REMOTE_DATA_LINK);
      await app.getButton("Download").click();
      await expect(app.alert).toContainText(cause);
      await expect(app.alert.getByRole("link", { name: "Download it" })).toHaveAttribute("href", DATA_URL);
      await app.expectResponsivePage();
      await app.triggerRun(() => app.dropFiles(PLAIN_H5AD));
      expect([app.getUrlSetting("data"), app.getUrlSetting("steps")]).toEqual([DATA_URL, "60"]);
    });
  }

  test("can be a saved run, which opens without training", async ({ app, createApp }) => {
    const archiveUrl = "https://data.example.org/lecture.unbraid";
    await app.loadRun(`${SHORT_LINK}&beta=2`, PLAIN_H5AD);
    const [{ path }, { fingerprint }] = [await app.downloadFile("Download run"), await app.downloadReport()];
    const fetchAndCopyLink = async (link) => {
      const otherApp = await createApp();
      await otherApp.mockUrl(archiveUrl, (route) => route.fulfill({ path, headers: CORS_ANY_ORIGIN }));
      await otherApp.openLink(link);
      await otherApp.triggerRun(() => otherApp.getButton("Download").click());
      await expect(otherApp.statusBar).toContainText("Opened without training");
      expect((await otherApp.downloadReport()).fingerprint).toBe(fingerprint);
      return otherApp.copyLink();
    };
    await fetchAndCopyLink(await fetchAndCopyLink(`data=${archiveUrl}`));
  });
});

test("back and forward navigate between runs and between files", async ({ app, page }) => {
  await app.loadRun(EXAMPLE_LINK);
  const firstReport = await app.downloadReport();
  await app.triggerRun(() => app.submitField("β", "2"));
  const secondReport = await app.downloadReport();
  await app.triggerRun(() => page.goBack());
  await expect(app.getField("β")).toHaveValue("4");
  expect((await app.downloadReport()).fingerprint).toBe(firstReport.fingerprint);
  await app.triggerRun(() => page.goForward());
  await expect(app.getField("β")).toHaveValue("2");

  await app.triggerRun(() => app.dropFiles(PLAIN_H5AD));
  await app.triggerRun(() => page.goBack());
  expect((await app.downloadReport()).fingerprint).toBe(secondReport.fingerprint);
  await app.triggerRun(() => page.goForward());
  await expect(app.getPanel("Data")).toContainText("plain.h5ad");
});
