// Tests of applying a model to another file, and of the method that is offered for dropped cells.

import {
  DPCA_LINK,
  PLAIN_H5AD,
  SHORT_LINK,
  createCellCsv,
  createCountColumns,
  expect,
  getFixturePath,
  test,
  writeTempFile,
} from "./support/index.js";

const PANEL_TITLE = "Apply to another file";
const FILE_PICKER_LABEL = "Choose another file…";
const GENE_NAMES = Array.from({ length: 12 }, (_, index) => `gene${index}`);

/** Calls `unbraid.apply`, and returns `{ value }`, or `{ message }` if it rejects. */
async function callApply(page, filePath) {
  const inputHandle = await page.evaluateHandle(() => Object.assign(document.createElement("input"), { type: "file" }));
  await inputHandle.setInputFiles(filePath);
  return inputHandle.evaluate((input) =>
    unbraid.apply([...input.files]).then(
      (value) => ({ value }),
      (error) => ({ message: error.message }),
    ),
  );
}

function writeCellFile(fileName, geneNames, levels = ["A", "B"]) {
  const labels = { cell_type: (row) => levels[row % levels.length] };
  return writeTempFile(fileName, createCellCsv({ rowCount: 40, labels, genes: createCountColumns(geneNames) }));
}

test("apply returns the latents of the training file, and leaves the run as it is", async ({ app, page }) => {
  await app.openLink();
  expect((await callApply(page, PLAIN_H5AD)).message).toContain("no model to apply");
  const report = await app.runLink(SHORT_LINK, PLAIN_H5AD);
  const [url, stages] = [page.url(), await app.getStageHistory()];

  const { value } = await callApply(page, PLAIN_H5AD);
  expect([value.row_names.length, value.reconstruction_error.length, value.flagged.length]).toEqual([60, 60, 60]);
  expect(value.missing_features).toEqual([]);
  expect(value.latent).toEqual(report.models[0].latent.map((row) => row.map((entry) => expect.closeTo(entry, 3))));
  await expect(app.getPanel(PANEL_TITLE)).toContainText("60 cells, with 30 of the model's 30 genes");
  expect([page.url(), await app.getStageHistory()]).toEqual([url, stages]);
  expect(await app.downloadReport()).toEqual(report);
});

test("new cells are plotted, exported and removed, and a new run drops them", async ({ app }) => {
  await app.loadRun(SHORT_LINK, writeCellFile("training.csv", GENE_NAMES));
  const newPath = writeCellFile("new.csv", GENE_NAMES.slice(0, 9), ["A", "<i>new</i>"]);
  const [panel, figure] = [app.getPanel(PANEL_TITLE), app.getFigure("Latent space")];
  await app.getField(FILE_PICKER_LABEL).setInputFiles(newPath);
  await expect(panel).toContainText("9 of the model's 12 genes (3 missing)");
  await expect(panel).toContainText("gene9, gene10, gene11");
  await expect(app.getTable("Flagged share by label")).toContainText("cell_type: <i>new</i>");
  await expect(figure).toContainText("<i>new</i>");
  await app.getField("Layout").selectOption("Embedding");
  await expect(figure).toContainText("UMAP 1");
  await expect(figure).toContainText("Other file");

  const lines = (await app.downloadFile("Latents and errors (CSV)")).bytes.toString().trim().split("\n");
  expect(lines).toHaveLength(41);
  expect(lines[0]).toContain("cell,cell_type,reconstruction_error,flagged,latent 1");
  await app.getButton("Remove the other file").click();
  await expect(figure).not.toContainText("Other file");

  await app.getField(FILE_PICKER_LABEL).setInputFiles(newPath);
  await expect(figure).toContainText("Other file");
  await app.triggerRun(() => app.submitField("Seed", "2"));
  await expect(figure).not.toContainText("Other file");
  await expect(panel).not.toContainText("new.csv");
});

test("a file that is dropped on the panel is applied, and one with other genes is refused", async ({ app, page }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const pickerLabel = page.getByText(FILE_PICKER_LABEL);
  await expect(app.getButton("Report (JSON)")).toBeVisible();
  // Hovering waits until the layout is stable.
  await pickerLabel.hover();
  const { x, y, width, height } = await pickerLabel.boundingBox();
  const session = await app.context.newCDPSession(page);
  const data = { items: [], files: [writeCellFile("other.csv", ["XA", "XB", "XC"])], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", { type, x: x + width / 2, y: y + height / 2, data });
  }
  await expect(app.getPanel(PANEL_TITLE).getByRole("alert")).toContainText("0 of the model's 30 genes");
  await expect(app.getPanel("Data")).toContainText("plain.h5ad");
  await app.waitForSuccess();
});

test("a model of a recording has no panel, and apply says why", async ({ app, page }) => {
  await app.loadRun(DPCA_LINK);
  expect((await callApply(page, PLAIN_H5AD)).message).toContain("A model of a recording");
  await expect(app.getPanel(PANEL_TITLE)).toHaveCount(0);
});

test("dropped cells get the additive VAE, unless a link waits for them or a method was chosen", async ({ app }) => {
  const getMethodAfterDrop = async (filePath) => {
    await app.attemptRun(() => app.dropFiles(filePath));
    return app.getUrlSetting("method");
  };
  await app.openLink(SHORT_LINK);
  expect(await getMethodAfterDrop(PLAIN_H5AD)).toBe("beta-vae");
  expect(await getMethodAfterDrop(PLAIN_H5AD)).toBe("additive-vae");
  expect(await getMethodAfterDrop(getFixturePath("formats/rates.npz"))).toBe("dpca");
  expect(await getMethodAfterDrop(PLAIN_H5AD)).toBe("additive-vae");
  await app.triggerRun(() => app.selectMethod("beta-vae"));
  expect(await getMethodAfterDrop(PLAIN_H5AD)).toBe("beta-vae");
});
