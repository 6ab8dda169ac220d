// Tests the import preview, the question about an ambiguous file, and adding files to an open dataset.

import { mkdirSync, readFileSync } from "node:fs";

import {
  PLAIN_H5AD,
  SHORT_LINK,
  createCellCsv,
  createCountColumns,
  expect,
  expectAccessibleView,
  getFixturePath,
  parseLink,
  test,
  writeTempFile,
} from "./support/index.js";

const LINK = "data=file&method=pca&latents=2&device=cpu";
const GENE_NAMES = ["Actb", "Cd3e", "Cd4", "Cd8a", "Cd14", "Cd19", "Gzmb", "Il7r", "Lyz2", "Ms4a1", "Nkg7", "Sell"];
const LABELS = { cell_type: (row) => "BTM"[row % 3], condition: (row) => (row % 2 ? "stim" : "ctrl") };
const DATA_URL = "https://data.example.org/records/1234/content";

const getPreview = (app) => app.getPanel("How your files were read");
const getSummary = (app) => getPreview(app).locator("summary");
const addFiles = (app, ...filePaths) => app.getField("Add files…").setInputFiles(filePaths);
const getSampleCounts = async (app) => (await app.downloadReport()).data.columns.sample;

/** The counts depend on `rowCount`, so that no table repeats the cells of a longer one. */
function writeCells(fileName, { rowCount = 24, labels = LABELS } = {}) {
  const countColumns = Object.entries(createCountColumns(GENE_NAMES));
  const genes = Object.fromEntries(countColumns.map(([name, getCount]) => [name, (row) => getCount(row + rowCount)]));
  return writeTempFile(fileName, createCellCsv({ rowCount, labels, genes }));
}

/** Neither the names nor the values of this table of 14 rows and 12 columns show which of them are cells. */
function writeAmbiguousTable() {
  const listNames = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index + 1}`);
  const columnNames = listNames("q", 12);
  const formatRow = (name, row) => [name, ...columnNames.map((_, column) => (row * 5 + column * 3) % 7)];
  return writeTempFile("matrix.csv", [["", ...columnNames], ...listNames("k", 14).map(formatRow)].join("\n"));
}

async function mockDataUrl(app, filePath) {
  const headers = { "Access-Control-Allow-Origin": "*" };
  const response = { body: readFileSync(filePath), contentType: "application/octet-stream", headers };
  await app.mockUrl(DATA_URL, (route) => route.fulfill(response));
}

test.describe("the preview", () => {
  test("shows the roles of a table, and a change is a link key that can be reverted", async ({ app }) => {
    await app.loadRun(LINK, writeCells("cells.csv"));
    await expect(getSummary(app)).toContainText("24 cells × 12 genes · cells in rows · values: counts");
    await expect(app.getTable("Preview of cells.csv").locator("tbody tr")).toHaveCount(6);
    await expect(getPreview(app)).toContainText("Not shown: 4 more columns.");
    await expect(app.getField("Role of cell")).toHaveValue("identifier");
    await expect(app.getField("Role of cell_type")).toHaveValue("label");
    await expect(app.getField("Values are").locator("option:checked")).toHaveText("Counts (inferred)");
    const sha = app.getUrlSetting("sha");

    const roleMenu = app.getField("Role of Cd4");
    await roleMenu.focus();
    await app.triggerRun(() => roleMenu.selectOption("ignored"));
    expect(app.getUrlSetting("role.Cd4")).toBe("ignored");
    await expect(getSummary(app)).toContainText("24 cells × 11 genes");
    await expect(roleMenu).toHaveValue("ignored");
    await expect(roleMenu).toBeFocused();
    expect((await app.downloadReport()).data.roles).toMatchObject({ cell: "identifier", Cd4: "ignored" });

    await app.triggerRun(() => app.getButton("Revert Cd4: ignored").click());
    expect([app.getUrlSetting("role.Cd4"), app.getUrlSetting("sha")]).toEqual([null, sha]);
    await expect(roleMenu).toHaveValue("feature");
  });

  test("sets the role of a column that it omits, and the link repeats the run", async ({ app, createApp }) => {
    const filePath = writeCells("cells.csv");
    await app.loadRun(LINK, filePath);
    await app.triggerRun(() => app.getField("Values are").selectOption("scaled"));
    await app.triggerRun(() => app.submitField("Another column or row", "Sell"));
    await app.triggerRun(() => app.getField("Role of condition").selectOption("replicate"));
    await expect(getSummary(app)).toContainText("values: scaled · factors: cell_type · replicate: condition");
    const { data, fingerprint } = await app.downloadReport();
    expect(data.feature_names).toEqual(GENE_NAMES.slice(0, -1));

    const otherApp = await createApp();
    await otherApp.loadRun(await app.copyLink(), filePath);
    expect((await otherApp.downloadReport()).fingerprint).toBe(fingerprint);
    await expect(otherApp.getField("Role of Sell")).toHaveValue("ignored");
  });

  test("reports a name that the file lacks, and removes the roles when the orientation changes", async ({ app }) => {
    await app.loadRun(LINK, writeCells("cells.csv", { labels: {} }));
    await app.attemptRun(() => app.submitField("Another column or row", "Xist"));
    await expect(app.alert).toContainText('"role.Xist"');
    await app.triggerRun(() => app.getButton("Revert Xist: ignored").click());
    await app.triggerRun(() => app.getField("Role of Cd4").selectOption("ignored"));
    await app.triggerRun(() => app.getField("Orientation").selectOption("columns"));
    expect(app.getUrlSetting("role.Cd4")).toBeNull();
    await expect(getSummary(app)).toContainText("12 cells × 24 genes · cells in columns");
  });

  test("is one line for an .h5ad file, whose ignored labels can be restored", async ({ app }) => {
    await app.loadRun(LINK, PLAIN_H5AD);
    await expect(getSummary(app)).toContainText("60 cells × 30 genes");
    await expect(getPreview(app).locator("table")).toHaveCount(0);
    await getSummary(app).click();
    await app.triggerRun(() => app.getField("Role of condition").selectOption("ignored"));
    expect(parseLink(app.page.url()).getAll("factor")).toEqual(["cell_type"]);
    await app.triggerRun(() => app.getField("Role of condition").selectOption("label"));
    expect(parseLink(app.page.url()).getAll("factor")).toEqual(["cell_type", "condition"]);
  });

  test("is absent for an example, and with hide=preview", async ({ app }) => {
    await app.loadRun(LINK, PLAIN_H5AD);
    await expect(getPreview(app)).toBeVisible();
    await app.runLink("data=trajectory&method=pca");
    await expect(getPreview(app)).toHaveCount(0);
    await app.loadRun(`${LINK}&hide=preview`, PLAIN_H5AD);
    await expect(getPreview(app)).toHaveCount(0);
    await expect(app.notice).toHaveCount(0);
  });

  test("escapes the names and the fields of a file", async ({ app, page }) => {
    const [columnName, level] = ["<u class=injected>a&b=c", '"><img class=injected>'];
    const labels = { [columnName]: (row) => (row % 2 ? level : "=1+1") };
    await app.loadRun(LINK, writeCells("<i class=injected>.csv", { labels }));
    await expect(app.getTable("Preview of <i class=injected>.csv")).toContainText(level);
    await app.triggerRun(() => app.getField(`Role of ${columnName}`).selectOption("ignored"));
    expect(app.getUrlSetting(`role.${columnName}`)).toBe("ignored");
    await expect(app.getButton(`Revert ${columnName}: ignored`)).toBeVisible();
    await expect(page.locator(".injected")).toHaveCount(0);
  });

  test("fits 390 px and has no serious axe violation", async ({ app, page }) => {
    await expectAccessibleView(page, async () => {
      await app.loadRun(`${LINK}&role.Cd4=ignored`, writeCells("cells.csv"));
      await expect(app.getField("Role of Cd4")).toBeVisible();
    });
  });
});

test.describe("an ambiguous file", () => {
  test("gets one question, and the previous run remains until it is answered", async ({ app, page }) => {
    await app.loadRun(LINK, PLAIN_H5AD);
    await app.attemptRun(() => app.dropFiles(writeAmbiguousTable()));
    await expect(app.statusBar).toContainText("Waiting for your answer");
    await expect(app.alert.getByRole("button")).toHaveCount(2);
    await expect(app.getTable("Preview of matrix.csv")).toContainText("k1");
    await expect(app.getPanel("Data")).toContainText("60 cells × 30 genes");
    await expect(app.getPanel("Latent space")).toBeVisible();

    await app.triggerRun(() => app.alert.getByRole("button", { name: /column/i }).click());
    expect(app.getUrlSetting("cells")).toBe("columns");
    await expect(getSummary(app)).toContainText("12 cells × 14 genes");
    await expect(app.alert).toHaveCount(0);

    await app.triggerRun(() => page.evaluate(() => history.go(-2)));
    await expect(getSummary(app)).toContainText("60 cells × 30 genes");
  });

  test("is rejected by unbraid.run with the key to set", async ({ app }) => {
    const filePath = writeAmbiguousTable();
    await app.openLink();
    expect(await app.getRejectionMessage(LINK, [filePath])).toContain("cells=");
    expect((await app.runLink(`${LINK}&cells=rows`, filePath)).data.rows).toBe(14);
  });
});

test.describe("adding files", () => {
  test("concatenates a third sample, and retains the method's settings", async ({ app }) => {
    await app.loadRun(`${SHORT_LINK}&beta=3`, writeCells("day0.csv"), writeCells("day3.csv", { rowCount: 18 }));
    expect(await getSampleCounts(app)).toEqual({ day0: 24, day3: 18 });
    await app.triggerRun(() => addFiles(app, writeCells("day7.csv", { rowCount: 12 })));
    expect(await getSampleCounts(app)).toEqual({ day0: 24, day3: 18, day7: 12 });
    expect([app.getUrlSetting("beta"), app.getUrlSetting("steps")]).toEqual(["3", "60"]);
    await expect(app.getTable("Preview of day7.csv")).toBeVisible();
  });

  test("retains a file with an open file's name, unless it has the same content", async ({ app }) => {
    const filePath = writeCells("counts.csv");
    await app.loadRun(LINK, filePath);
    await addFiles(app, filePath);
    await expect(app.notice).toContainText("already open");
    mkdirSync(test.info().outputPath("other"));
    await app.triggerRun(() => addFiles(app, writeCells("other/counts.csv", { rowCount: 12 })));
    await expect(app.notice).toContainText("added2_");
    expect(await getSampleCounts(app)).toEqual({ counts: 24, added2_counts: 12 });
  });

  test("extends data from a URL, which remains open if the added file is unreadable", async ({ app }) => {
    await mockDataUrl(app, writeCells("cells.csv"));
    await app.openLink();
    await app.runLink(`data=${DATA_URL}&method=pca&latents=2`);
    await app.attemptRun(() => addFiles(app, getFixturePath("odd-h5ad/truncated.h5ad")));
    await expect(app.alert).toContainText("truncated.h5ad");
    await app.triggerRun(() => app.getButton("Start").click());
    expect([app.getUrlSetting("data"), (await app.downloadReport()).data.rows]).toEqual([DATA_URL, 24]);

    await app.triggerRun(() => addFiles(app, writeCells("day3.csv", { rowCount: 18 })));
    expect([app.getUrlSetting("data"), (await app.downloadReport()).data.rows]).toEqual(["file", 42]);
  });

  test("to stored data asks for the original files", async ({ app }) => {
    await app.loadRun(LINK, PLAIN_H5AD);
    await app.storeData();
    await app.reloadPage();
    await app.waitForSuccess();
    await addFiles(app, writeCells("cells.csv"));
    await expect(app.notice).toContainText("does not hold the original files");
    await app.waitForSuccess();
  });
});

test("the format of a URL without an extension is recognized by its content", async ({ app }) => {
  await mockDataUrl(app, writeCells("cells.csv"));
  await app.openLink(`data=${DATA_URL}&method=pca&latents=2`);
  await app.triggerRun(() => app.getButton("Download").click());
  await expect(getSummary(app)).toContainText("24 cells × 12 genes");
  await app.triggerRun(() => app.getField("Role of Cd4").selectOption("ignored"));
  expect(app.getUrlSetting("data")).toBe(DATA_URL);
  expect(app.requestUrls.filter((url) => url === DATA_URL)).toHaveLength(1);
});
