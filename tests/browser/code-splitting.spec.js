// Tests that the first run's download is small, and that other code is fetched on first use.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";

import {
  DPCA_LINK,
  PLAIN_H5AD,
  SHORT_LINK,
  SITE_DIRECTORY,
  createCellCsv,
  createCountColumns,
  expect,
  getFixturePath,
  test,
  writeTempFile,
} from "./support/index.js";

const MAX_FIRST_RUN_BYTE_COUNT = 2_000_000;
const SPLIT_MODULE_PATTERN = /\/(split|chunk)_\w+\.wasm$/;
const H5AD_BUTTON_NAME = "Rows and latents (.h5ad)";

/** Returns the name of each `wasm_split` module that was requested, in the order of the first requests. */
const listFetchedModules = (app) => [...new Set(app.requestUrls.flatMap((url) => url.match(/(?<=\/split_)\w+/) ?? []))];

function writeCellTable() {
  const labels = { cell_type: (row) => ["A", "B"][row % 2] };
  return writeTempFile("cells.csv", createCellCsv({ labels, genes: createCountColumns(["a", "b", "c", "d"]) }));
}

test("the default run and its panels download at most 2 MB, and no other module", async ({ app, site }) => {
  await app.loadRun("device=cpu");
  await expect(app.savedRuns).toHaveCount(1);
  await expect(app.page.locator(".response-methods")).toBeAttached();
  expect(app.requestUrls.filter((url) => SPLIT_MODULE_PATTERN.test(url))).toEqual([]);

  const paths = new Set(app.requestUrls.map((url) => url.slice(site.url.length) || "index.html"));
  expect([...paths].map((path) => basename(path))).toContain("cpu_bg.wasm");
  const byteCounts = [...paths].map((path) => gzipSync(readFileSync(join(SITE_DIRECTORY, path))).length);
  expect(byteCounts.reduce((sum, byteCount) => sum + byteCount)).toBeLessThanOrEqual(MAX_FIRST_RUN_BYTE_COUNT);
});

test("each reader, the .h5ad writer and dPCA are fetched when they are first used", async ({ app }) => {
  await app.loadRun(SHORT_LINK, writeCellTable());
  expect(listFetchedModules(app)).toEqual(["input", "text"]);
  const { path } = await app.downloadFile(H5AD_BUTTON_NAME);
  expect(listFetchedModules(app)).toEqual(["input", "text", "export"]);
  expect((await app.inspectLink("", path)).rows).toBe(24);
  expect(listFetchedModules(app)).toEqual(["input", "text", "export", "hdf5"]);
  expect((await app.inspectLink("", getFixturePath("dpca/sequential.mat"))).features).toBeGreaterThan(0);
  expect(listFetchedModules(app)).toEqual(["input", "text", "export", "hdf5", "arrays"]);
  await app.runLink(DPCA_LINK);
  expect(listFetchedModules(app)).toEqual(["input", "text", "export", "hdf5", "arrays", "extras"]);
});

for (const [fixtureName, expectedModules] of Object.entries({
  "rds/sce.rds": ["rds"],
  "stores/format-3.zarr.zip": ["archive", "zarr"],
  "workbook/cells.xlsx": ["workbook", "text"],
})) {
  test(`${fixtureName} fetches only the modules that read it`, async ({ app }) => {
    await app.openLink();
    expect((await app.inspectLink("", getFixturePath(fixtureName))).rows).toBeGreaterThan(0);
    expect(listFetchedModules(app)).toEqual(["input", ...expectedModules]);
  });
}

test("a reader that cannot be fetched is reported, and the next run fetches it", async ({ app, context }) => {
  await app.openLink();
  const sendLoginPage = (route) => route.fulfill({ contentType: "text/html", body: "Log in" });
  for (const respond of [(route) => route.abort(), sendLoginPage]) {
    await context.route(SPLIT_MODULE_PATTERN, respond);
    expect(await app.getRejectionMessage(SHORT_LINK, [PLAIN_H5AD])).toContain("could not be loaded");
    await app.expectResponsivePage();
    await context.unrouteAll();
  }
  expect((await app.runLink(SHORT_LINK, PLAIN_H5AD)).data.rows).toBe(60);
});

test("a writer that cannot be fetched is reported, and the run can still be exported", async ({ app, context }) => {
  await app.loadRun("data=immune&steps=20&device=cpu");
  await context.route(SPLIT_MODULE_PATTERN, (route) => route.abort());
  await app.getButton(H5AD_BUTTON_NAME).click();
  await expect(app.page.getByText("could not be loaded")).toBeVisible();
  await context.unrouteAll();
  expect((await app.downloadFile(H5AD_BUTTON_NAME)).bytes.toString("latin1", 1, 4)).toBe("HDF");
});

test("a run that waits for its reader can be replaced", async ({ app, context }) => {
  const { promise: unblockPromise, resolve: unblockRequests } = Promise.withResolvers();
  await context.route(SPLIT_MODULE_PATTERN, (route) => unblockPromise.then(() => route.continue()));
  await app.openLink();
  const call = await app.startCall(SHORT_LINK, [PLAIN_H5AD]);
  await expect.poll(() => listFetchedModules(app)).toEqual(["input"]);
  await app.runLink("data=immune&steps=20&device=cpu");
  expect((await call.waitForResult()).message).toContain("replaced");
  unblockRequests();
  expect((await app.runLink(SHORT_LINK, PLAIN_H5AD)).data.rows).toBe(60);
});

test("a host may send the modules with another MIME type", async ({ app, context }) => {
  await context.route("**/*.wasm", async (route) =>
    route.fulfill({ response: await route.fetch(), contentType: "application/octet-stream" }),
  );
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  expect(listFetchedModules(app)).toEqual(["input", "hdf5"]);
});
