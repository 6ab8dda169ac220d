// Tests of the browser's store: what it holds, deletion, damaged records, and several tabs.

import { randomBytes } from "node:crypto";

import {
  PLAIN_H5AD,
  SHORT_LINK,
  createCellCsv,
  createCountColumns,
  expect,
  parseLink,
  readRecords,
  readStoreFixture,
  seedDatabase,
  test,
  writeRecords,
  writeTempFile,
} from "./support/index.js";

const EXAMPLE_LINK = "data=trajectory&steps=60&device=cpu";
const STORE_NAMES = ["runs", "fits", "data"];
/** The name, link and fingerprint of each run of release 0.1.0, newest first. */
const OLD_RUNS = readStoreFixture("expected.json");

const getNames = (app) => app.savedRuns.getByLabel("Name of the run");
const getRowButton = (app, index, name) => app.savedRuns.nth(index).getByRole("button", { name, exact: true });
const readDatabase = (app) => Promise.all(STORE_NAMES.map((storeName) => readRecords(app, storeName)));

async function expectStoreCounts(app, expectedCounts) {
  const countRecords = async () => (await readDatabase(app)).map((records) => Object.keys(records).length);
  await expect.poll(countRecords, `the record counts of ${STORE_NAMES}`).toEqual(expectedCounts);
}

async function openOldDatabase(app) {
  await seedDatabase(app);
  await app.openLink();
  await expect(app.savedRuns).toHaveCount(OLD_RUNS.length);
}

async function expectRestoredRun(app, fingerprint) {
  await app.waitForSuccess();
  expect(await app.downloadReport()).toMatchObject({ fingerprint, restored: true });
}

/** Drops the messages between tabs and the focus events, so that every tab's list becomes stale. */
function disableRefresh() {
  BroadcastChannel.prototype.postMessage = () => {};
  addEventListener("focus", (event) => event.stopImmediatePropagation(), true);
}

test.describe("the user's matrix", () => {
  test("is not stored by default, and its run restores from the file without training", async ({ app }) => {
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    const { fingerprint } = await app.downloadReport();
    await expect(app.savedRuns).toContainText("results only");
    await expectStoreCounts(app, [1, 1, 0]);
    for (const reopenRun of [() => app.reloadPage(), () => app.openLink().then(() => app.getButton("Open").click())]) {
      await reopenRun();
      await expect(app.statusBar).toContainText("Waiting for the data");
      await expect.poll(() => app.getUrlSetting("steps")).toBe("60");
      await app.triggerRun(() => app.dropFiles(PLAIN_H5AD));
      await expectRestoredRun(app, fingerprint);
      expect(await app.getStageHistory()).not.toContain("Training");
    }
    await expectStoreCounts(app, [1, 1, 0]);
  });

  test("is stored once for all its runs when the user chooses to, and can be removed", async ({ app }) => {
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    const { fingerprint } = await app.downloadReport();
    await app.triggerRun(() => app.submitField("β", "2"));
    await expect(app.savedRuns).toHaveCount(2);
    await app.storeData();
    await expect(app.savedRuns).toContainText(["data stored", "data stored"]);
    expect(Object.keys(await readRecords(app, "data"))[0].split(" ")[0]).toBe(app.getUrlSetting("hash"));
    await app.openLink();
    await app.triggerRun(() => getRowButton(app, 1, "Open").click());
    await expectRestoredRun(app, fingerprint);
    await app.getButton("Remove the data").click();
    await expect(app.savedRuns).toContainText(["results only", "results only"]);
    await expectStoreCounts(app, [2, 2, 0]);
  });

  test("is kept apart from another that has the same sha", async ({ app }) => {
    const links = {};
    for (const prefix of ["first", "second"]) {
      const genes = createCountColumns(Array.from({ length: 6 }, (_, index) => `${prefix}${index}`));
      const csv = createCellCsv({ labels: { group: (row) => "ab"[row % 2] }, genes });
      await app.loadRun(SHORT_LINK, writeTempFile(`${prefix}.csv`, csv));
      await app.storeData();
      links[prefix] = app.page.url();
    }
    expect(parseLink(links.first).get("sha")).toBe(parseLink(links.second).get("sha"));
    await expectStoreCounts(app, [2, 2, 2]);
    for (const [prefix, link] of Object.entries(links)) {
      await app.loadRun(link);
      await expect(app.getPanel("Data")).toContainText(`${prefix}.csv`);
    }
  });

  test("is counted and removed in every copy, also from the row of a run that is not open", async ({ app }) => {
    await openOldDatabase(app);
    await app.runLink(SHORT_LINK, PLAIN_H5AD);
    await expect(app.getPanel("Saved runs")).toContainText('"plain.h5ad" is stored in this browser, where');
    await app.storeData();
    await expect(app.getPanel("Saved runs")).toContainText("(2 copies)");
    await getRowButton(app, 4, "Delete").click();
    await expectStoreCounts(app, [4, 4, 2]);
    await app.getButton("Remove the data").click();
    await expect(app.getPanel("Saved runs")).toContainText("is not stored");
    await app.getButton("Undo").click();
    await expectStoreCounts(app, [5, 5, 0]);
    await app.storeData();
    await app.openLink();
    await app.getButton("Remove its data").click();
    await expectStoreCounts(app, [5, 5, 0]);
  });

  test("is requested by the .h5ad export, which then works without training", async ({ app }) => {
    await openOldDatabase(app);
    await app.triggerRun(() => getRowButton(app, 3, "Open").click());
    await app.getButton("Delete all").click();
    await app.getButton("Rows and latents (.h5ad)").click();
    expect((await app.downloadFile("Export without them")).path).toMatch(/-matrix-and-latents\.h5ad$/);
    await app.getButton("Rows and latents (.h5ad)").click();
    await expect(app.getPanel("Export")).toContainText('uns of "plain.h5ad"');
    await app.triggerRun(() => app.dropFiles(PLAIN_H5AD));
    await expectRestoredRun(app, OLD_RUNS[3].fingerprint);
    expect((await app.downloadFile("Rows and latents (.h5ad)")).path).toMatch(/-annotated\.h5ad$/);
  });

  test("is not found by an empty or partial digest", async ({ app }) => {
    await openOldDatabase(app);
    const sha = parseLink(OLD_RUNS[0].link).get("sha");
    for (const digests of ["sha=", "hash=", "sha=&hash=", `sha=${sha.slice(0, 1)}`, `sha=${sha}&hash=${sha}`]) {
      await app.openLink(`${SHORT_LINK}&${digests}`);
      await expect(app.statusBar, digests).toContainText("Waiting for the data");
    }
  });
});

for (const example of ["trajectory", "pbmc"]) {
  test(`a run of the example ${example} restores without a stored matrix`, async ({ app }) => {
    await app.loadRun(`data=${example}&steps=60&device=cpu`);
    const { fingerprint } = await app.downloadReport();
    await expect(app.savedRuns).toHaveCount(1);
    await expect(app.getButton("Store the data")).toHaveCount(0);
    await app.reloadPage();
    await expectRestoredRun(app, fingerprint);
    await expectStoreCounts(app, [1, 1, 0]);
  });
}

test.describe("deletion", () => {
  test("removes one run on a double click, or on two clicks at one position", async ({ app, page }) => {
    await openOldDatabase(app);
    await getRowButton(app, 0, "Delete").dblclick({ delay: 100 });
    await expect(app.savedRuns).toHaveCount(3);
    const button = getRowButton(app, 0, "Delete");
    await button.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await button.boundingBox();
    for (let clickCount = 0; clickCount < 2; clickCount++) {
      await page.mouse.click(x + width / 2, y + height / 2);
      await expect(app.savedRuns).toHaveCount(2);
    }
    await expectStoreCounts(app, [2, 2, 1]);
  });

  test("is undone with the run's name, fit and data, in any order", async ({ app }) => {
    await openOldDatabase(app);
    const records = await readDatabase(app);
    for (const remainingCount of [3, 2, 1, 0]) {
      await getRowButton(app, 0, "Delete").click();
      await expect(app.savedRuns).toHaveCount(remainingCount);
    }
    await expectStoreCounts(app, [0, 0, 0]);
    for (const runCount of [1, 2, 3, 4]) {
      await app.getButton("Undo").first().click();
      await expect(app.savedRuns).toHaveCount(runCount);
      await expectStoreCounts(app, [runCount, runCount, 1]);
    }
    expect(await readDatabase(app)).toEqual(records);
    await app.loadRun(OLD_RUNS[1].link);
    await expectRestoredRun(app, OLD_RUNS[1].fingerprint);
  });

  test("of all runs empties every store, and can be undone", async ({ app }) => {
    await openOldDatabase(app);
    const records = await readDatabase(app);
    await app.getButton("Delete all").dblclick({ delay: 100 });
    await expect(app.getPanel("Saved runs")).toContainText("Nothing is stored");
    await expectStoreCounts(app, [0, 0, 0]);
    await app.getButton("Undo").click();
    await expect(app.savedRuns).toHaveCount(4);
    expect(await readDatabase(app)).toEqual(records);
  });

  for (const buttonName of ["Delete", "Delete all"]) {
    test(`by "${buttonName}" persists after a reload of every tab, until the run is started again`, async ({ app }) => {
      await app.loadRun(EXAMPLE_LINK);
      await expect(app.savedRuns).toHaveCount(1);
      const tab = await app.openTab(app.page.url());
      await tab.waitForSuccess();
      await tab.downloadReport();
      await app.getButton(buttonName).click();
      await expect(tab.savedRuns).toHaveCount(0);
      for (const reloadedApp of [tab, app]) {
        await reloadedApp.reloadPage();
        await reloadedApp.waitForSuccess();
        // The engine responds in order, so the fit has been exported when the report arrives.
        await reloadedApp.downloadReport();
        await expectStoreCounts(app, [0, 0, 0]);
      }
      await app.triggerRun(() => app.getButton("Start").click());
      await expect(app.savedRuns).toHaveCount(1);
    });
  }
});

test.describe("two tabs", () => {
  test("show each other's runs, names and deletions", async ({ app }) => {
    await app.openLink();
    const tab = await app.openTab(EXAMPLE_LINK);
    await expect(app.savedRuns).toHaveCount(1);
    await tab.submitField("Name of the run", "Renamed");
    await expect(getNames(app)).toHaveValue("Renamed");
    await app.getButton("Delete").click();
    await expect(tab.savedRuns).toHaveCount(0);
  });

  test("with stale lists keep the data that the other's run uses", async ({ app, context }) => {
    await context.addInitScript(disableRefresh);
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    await app.storeData();
    const tab = await app.openTab(app.page.url());
    await tab.triggerRun(() => tab.submitField("β", "2"));
    const { fingerprint } = await tab.downloadReport();
    await expect(tab.savedRuns).toHaveCount(2);
    await expect(app.savedRuns).toHaveCount(1);
    await app.getButton("Delete").click();
    await expectStoreCounts(app, [1, 1, 1]);
    await tab.reloadPage();
    await expectRestoredRun(tab, fingerprint);
  });

  test("with stale lists undo neither a rename nor a deletion", async ({ app, context }) => {
    await context.addInitScript(disableRefresh);
    await app.loadRun(EXAMPLE_LINK);
    await expect(app.savedRuns).toHaveCount(1);
    const tab = await app.openTab();
    await tab.submitField("Name of the run", "Renamed");
    await expect.poll(async () => Object.values(await readRecords(tab, "runs"))[0]).toContain("Renamed");
    await app.triggerRun(() => app.getButton("Start").click());
    await expect(getNames(app)).toHaveValue("Renamed");
    await tab.getButton("Delete").click();
    await expectStoreCounts(app, [0, 0, 0]);
    await app.submitField("Name of the run", "Renamed again");
    await expect(app.savedRuns).toHaveCount(0);
    await expectStoreCounts(app, [0, 0, 0]);
  });
});

test("a write that exceeds the quota lists nothing new and changes no record", async ({ app, page, site }) => {
  const session = await app.context.newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", { origin: site.origin, quotaSize: 200_000 });
  await app.loadRun(`${SHORT_LINK}&hidden=8`, PLAIN_H5AD);
  await expect(app.savedRuns).toHaveCount(1);
  const records = await readDatabase(app);
  await app.runLink(`${SHORT_LINK}&hidden=512&steps=2`, PLAIN_H5AD);
  await expect(page.locator(".notice.warning")).toContainText("full or refused");
  await expect(app.savedRuns).toHaveCount(1);
  expect(await readDatabase(app)).toEqual(records);
});

test("a run is listed only when its transaction has committed", async ({ app, page }) => {
  await app.openLink();
  await page.evaluate(() => {
    const { put } = IDBObjectStore.prototype;
    // Keeps the transaction that writes an entry open until `window.isReleased` is set.
    IDBObjectStore.prototype.put = function (...args) {
      const keepAlive = () => window.isReleased || (this.count().onsuccess = keepAlive);
      const request = put.apply(this, args);
      window.isWriting ||= this.name === "runs" && Boolean(keepAlive());
      return request;
    };
  });
  await app.runLink(SHORT_LINK, PLAIN_H5AD);
  await page.waitForFunction(() => window.isWriting);
  await app.downloadReport();
  await expect(app.savedRuns).toHaveCount(0);
  await page.evaluate(() => (window.isReleased = true));
  await expect(app.savedRuns).toHaveCount(1);
});

test("an entry that does not parse is listed, keeps its fit and data, and can be deleted", async ({ app }) => {
  await seedDatabase(app);
  const corruptedValues = ['{"link":', "{}", 7, '{"name":null}'];
  await writeRecords(app, { runs: OLD_RUNS.map(({ link }, index) => [link, corruptedValues[index]]) });
  const records = await readDatabase(app);
  await app.loadRun(OLD_RUNS[0].link);
  await expectRestoredRun(app, OLD_RUNS[0].fingerprint);
  await expect(app.savedRuns).toContainText(OLD_RUNS.map(() => "cannot be read"));
  expect(await readDatabase(app)).toEqual(records);
  await getRowButton(app, 0, "Delete").click();
  await expectStoreCounts(app, [3, 3, 1]);
});

test("orphaned fits and data are removed, and the space used is shown", async ({ app }) => {
  await seedDatabase(app);
  const records = await readDatabase(app);
  const orphans = [["orphan", new Uint8Array(randomBytes(5000))]];
  await writeRecords(app, { fits: orphans, data: orphans });
  await app.openLink();
  const countBytes = (value) => (Number.isInteger(value) ? value : Buffer.byteLength(value));
  const sizes = records.flatMap(Object.values).map(countBytes);
  const kilobytes = Math.round(sizes.reduce((sum, size) => sum + size) / 1000);
  await expect(app.getPanel("Saved runs")).toContainText(`4 runs in this browser, using ${kilobytes} kB`);
  expect(await readDatabase(app)).toEqual(records);
});

test("every connection is closed, so that an upgrade is not blocked", async ({ app, page }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  await app.storeData();
  const upgradeDatabase = () =>
    new Promise((resolve) => {
      const resolveWithType = ({ type }) => resolve(type);
      Object.assign(indexedDB.open("unbraid", 2), { onblocked: resolveWithType, onsuccess: resolveWithType });
    });
  expect(await page.evaluate(upgradeDatabase)).toBe("success");
});

for (const isGranted of [true, false]) {
  test(`persistent storage is requested once, and is ${isGranted ? "granted" : "denied"}`, async ({ app, page }) => {
    await page.addInitScript((isGranted) => {
      window.requestCount = 0;
      StorageManager.prototype.persist = async () => ++window.requestCount && isGranted;
    }, isGranted);
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    await app.triggerRun(() => app.submitField("β", "2"));
    await expect(app.savedRuns).toHaveCount(2);
    expect(await page.evaluate(() => window.requestCount)).toBe(1);
    await expect(page.getByText("The browser may delete them")).toHaveCount(isGranted ? 0 : 1);
  });
}

test("a restored run of release 0.1.0 changes no record, and its data serves new runs", async ({ app }) => {
  await openOldDatabase(app);
  const records = await readDatabase(app);
  await app.triggerRun(() => getRowButton(app, 3, "Open").click());
  await expectRestoredRun(app, OLD_RUNS[3].fingerprint);
  await app.reloadPage();
  await expectRestoredRun(app, OLD_RUNS[3].fingerprint);
  expect(await readDatabase(app)).toEqual(records);

  await app.triggerRun(() => app.submitField("β", "2"));
  const { fingerprint } = await app.downloadReport();
  await expect(app.savedRuns).toHaveCount(5);
  for (const remainingCount of [4, 3, 2, 1]) {
    await getRowButton(app, 1, "Delete").click();
    await expect(app.savedRuns).toHaveCount(remainingCount);
  }
  await app.reloadPage();
  await expectRestoredRun(app, fingerprint);
  await expectStoreCounts(app, [1, 1, 1]);
});

test("Pin shows the selected model of a sweep", async ({ app, page }) => {
  await app.loadRun(`${SHORT_LINK}&beta=1,40`, PLAIN_H5AD);
  const { models, fingerprint } = await app.downloadReport();
  const captions = models.map(({ scores }) => `MIG ${scores.mig.toFixed(2)} · DCI ${scores.dci.toFixed(2)}`);
  expect(captions[0]).not.toBe(captions[1]);
  const [columns, checkbox] = [page.locator(".pinned > *"), app.getField("Pin this run, to compare")];
  await checkbox.check();
  await app.getField("Open model").selectOption({ index: 1 });
  await expect(checkbox).not.toBeChecked();
  await checkbox.check();
  await expect(columns).toContainText(captions);
  await expect(columns).toContainText(["β 1,", "β 40,"]);
  const download = page.waitForEvent("download");
  await columns.nth(1).getByRole("button", { name: "Save Pinned latents as SVG" }).click();
  expect((await download).suggestedFilename()).toBe(`plain-beta-vae-${fingerprint.slice(0, 8)}-model-2-pinned-latents.svg`);

  await app.savedRuns.getByLabel("Pin").uncheck();
  await expect(columns).toHaveCount(0);
  await app.savedRuns.getByLabel("Pin").check();
  await expect(columns).toContainText([captions[1]]);
  await app.getButton("Unpin").click();
  await expect(checkbox).not.toBeChecked();
});
