// Tests of the controls that rename, merge and order levels, and that derive a factor.

import { PLAIN_H5AD, expect, parseLink, test } from "./support/index.js";

const PCA_LINK = "data=file&method=pca";
const getUrlValues = (app, key) => parseLink(app.page.url()).getAll(key);

async function openLevelEditor(app, columnName) {
  await app.getPanel("Labels").getByText("Edit levels", { exact: true }).click();
  await app.getField("Column to edit").selectOption(columnName);
}

test("levels are renamed, merged and reset without reading the file again", async ({ app }) => {
  await app.loadRun(`${PCA_LINK}&hold.cell_type=B&hold.condition=stim`, PLAIN_H5AD);
  const hash = app.getUrlSetting("hash");
  await openLevelEditor(app, "cell_type");
  await app.triggerRun(() => app.submitField("New name of B", "Lymphoid"));
  expect(app.getUrlSetting("hold.cell_type")).toBe("Lymphoid");
  await app.triggerRun(() => app.submitField("New name of T", "Lymphoid"));
  expect(getUrlValues(app, "rename.cell_type")).toEqual(["B,Lymphoid", "T,Lymphoid"]);
  await expect(app.getField("cell_type (2 levels)")).toBeChecked();
  expect((await app.downloadReport()).data.factors.cell_type).toEqual({ Lymphoid: 40, Mono: 20 });

  await app.triggerRun(() => app.getButton("Reset levels").click());
  await expect(app.getField("New name of T")).toHaveValue("T");
  expect(["rename.cell_type", "hold.cell_type", "hash"].map(app.getUrlSetting)).toEqual([null, null, hash]);
  expect((await app.getStageHistory()).filter((stage) => stage === "Reading the data").length).toBeLessThan(2);
});

test("the keyboard focus follows a level that is moved", async ({ app }) => {
  await app.loadRun(PCA_LINK, PLAIN_H5AD);
  await openLevelEditor(app, "cell_type");
  await app.triggerRun(() => app.getButton("Move T up").press("Enter"));
  await expect(app.getButton("Move T up")).toBeFocused();
  await app.triggerRun(() => app.page.keyboard.press("Enter"));
  expect(getUrlValues(app, "order.cell_type")).toEqual(["T", "B", "Mono"]);
  expect(Object.keys((await app.downloadReport()).data.factors.cell_type)).toEqual(["T", "B", "Mono"]);
});

test("a factor is derived from two columns, and removed with its settings", async ({ app }) => {
  await app.loadRun(PCA_LINK, PLAIN_H5AD);
  await app.getPanel("Labels").getByText("Derive a factor", { exact: true }).click();
  await app.getField("First column").selectOption("cell_type");
  await app.getField("Second column").selectOption("condition");
  await app.getField("New factor").fill("condition");
  await app.getButton("Derive").click();
  await expect(app.notice).toContainText("a name that no other column has");
  await app.getField("New factor").fill("state");
  await app.triggerRun(() => app.getButton("Derive").click());
  expect(getUrlValues(app, "derive.state")).toEqual(["cell_type", "condition"]);
  await app.triggerRun(() => app.getField("state (6 levels)").click());

  await openLevelEditor(app, "state");
  await app.triggerRun(() => app.submitField("New name of B / stim", "active, B"));
  expect(app.getUrlSetting("rename.state")).toBe('B / stim,"active, B"');
  await app.triggerRun(() => app.getButton("Remove derived factor").click());
  expect(["derive.state", "rename.state"].map(app.getUrlSetting)).toEqual([null, null]);
  expect(getUrlValues(app, "factor")).toEqual(["cell_type", "condition"]);
});
