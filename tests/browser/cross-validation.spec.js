// Tests the `cross-validate` setting, its controls and the Cross-validation panel.

import {
  HOLD_OUT_LINK,
  PLAIN_H5AD,
  SHORT_LINK,
  createCellCsv,
  createCountColumns,
  expect,
  test,
  writeTempFile,
} from "./support/index.js";

const TASK_LINK = `${SHORT_LINK}&hold.condition=stim&from.condition=ctrl`;
const CROSS_VALIDATION_LINK = `${TASK_LINK}&cross-validate=cell_type`;

test("each fold from the workers equals a separate run", async ({ app }) => {
  await app.openLink();
  const report = await app.runLink(CROSS_VALIDATION_LINK, PLAIN_H5AD);
  expect(Object.keys(report.cross_validation)).toEqual(["B", "Mono", "T"]);
  expect(await app.getStageHistory()).toContainEqual(expect.stringContaining("Cross-validating: 2 of 3"));
  for (const [level, fold] of Object.entries(report.cross_validation)) {
    const separateReport = await app.runLink(`${TASK_LINK}&hold.cell_type=${level}`, PLAIN_H5AD);
    expect(fold, level).toEqual(separateReport.models[0].prediction);
  }
});

test("the hold-out form starts a cross-validation, and the panel shows and exports it", async ({ app }) => {
  await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
  const panel = app.getPanel("Cross-validation");
  await expect(panel).toHaveCount(0);
  await app.triggerRun(() => app.getField("Cross-validate over").selectOption("cell_type"));
  expect(app.getUrlSetting("cross-validate")).toBe("cell_type");
  await expect(panel).toContainText("3 levels of cell_type");
  await expect(panel).toContainText("the best simple shift");
  await expect(app.getFigure("Accuracy of each method")).toContainText("recommended");

  const table = app.getTable("Accuracy by level");
  const columnNames = ["Mean", "95 % interval", "B (11)", "Mono (9)", "T (6)"];
  await expect(table.locator("thead th")).toHaveText(["Error, DEGs", ...columnNames]);
  await expect(table.locator(".best")).toHaveCount(1);
  await expect(table).toContainText("split-half (ceiling)");
  await app.getField("Compare methods by").selectOption({ label: "R²" });
  await expect(table.locator("thead th")).toHaveText(["R²", ...columnNames]);
  const { bytes } = await app.downloadFile("Save Accuracy by level as CSV");
  expect(bytes.toString()).toContain(["R²", ...columnNames].join(","));

  await app.triggerRun(() => app.getButton("Hold out T, stim (6)").click());
  await expect(app.getPanel("Held-out prediction")).toContainText(/(T, stim|stim, T) from/);
  await expect(panel).toContainText("3 levels of cell_type");

  await app.triggerRun(() => app.getButton("Clear hold-out").click());
  expect(app.getUrlSetting("cross-validate")).toBeNull();
  await expect(panel).toHaveCount(0);
  await app.expectResponsivePage();
});

test("a combination that was never measured offers the accuracy to expect", async ({ app }) => {
  const csv = createCellCsv({
    rowCount: 64,
    labels: {
      cell_type: (row) => ["B", "<i>T</i>", "NK", "Mono"][Math.floor(row / 16)],
      condition: (row) => (row >= 16 && row % 2 === 1 ? "stim" : "ctrl"),
    },
    genes: createCountColumns(Array.from({ length: 12 }, (_, gene) => `gene${gene}`)),
  });
  await app.loadRun(HOLD_OUT_LINK, writeTempFile("cells.csv", csv));
  await app.triggerRun(() => app.getButton("Estimate the accuracy").click());
  const panel = app.getPanel("Cross-validation");
  await expect(panel).toContainText("The accuracy to expect for B, stim");
  await expect(panel).toContainText("B (16 source, 0 target)");
  await expect(app.getTable("Accuracy by level")).toContainText("<i>T</i> (8)");
  await expect(app.getButton("Estimate the accuracy")).toHaveCount(0);
});

test("a new run cancels the folds in progress", async ({ app }) => {
  await app.openLink();
  const { waitForResult } = await app.startCall(CROSS_VALIDATION_LINK.replace("steps=60", "steps=4000"), [PLAIN_H5AD]);
  const isCrossValidating = () => document.querySelector(".status").textContent.includes("Cross-validating");
  await app.page.waitForFunction(isCrossValidating, null, { timeout: 240_000 });
  const report = await app.runLink(HOLD_OUT_LINK, PLAIN_H5AD);
  expect(report).not.toHaveProperty("cross_validation");
  expect(await waitForResult()).toMatchObject({ isError: true });
  await app.expectResponsivePage();
});

test("the factor in which source and target differ is refused, with a fix", async ({ app }) => {
  await app.openLink();
  const message = await app.getRejectionMessage(`${HOLD_OUT_LINK}&cross-validate=condition`, [PLAIN_H5AD]);
  expect(message).toContain("the source (ctrl) and the target (stim) differ");
  await app.triggerRun(() => app.getButton('Run without "cross-validate"').click());
  await expect(app.getPanel("Held-out prediction")).toContainText("B, stim from B, ctrl");
});
