// Tests of the files and text that the page exports.

import { DPCA_LINK, HOLD_OUT_LINK, PLAIN_H5AD, SHORT_LINK, expect, expectClose, test } from "./support/index.js";

const parseCsv = ({ bytes }) =>
  bytes
    .toString()
    .replace("\uFEFF", "")
    .trim()
    .split(/\r?\n/)
    .map((row) => row.split(","));

test("a VAE's results export as CSV, safetensors and .h5ad", async ({ app }) => {
  await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
  const { data, models } = await app.downloadReport();
  const [model] = models;

  const [latentHeader, ...latentRows] = parseCsv(await app.downloadFile("Latents (CSV)"));
  expect(latentHeader.slice(0, 5)).toEqual(["cell", "split", "cell_type", "condition", "latent 1"]);
  expect(latentRows.map((row) => row[0])).toEqual(data.row_names);
  expectClose(
    latentRows.map((row) => row.slice(4).map(Number)),
    model.latent,
    1e-6,
    "latents",
  );

  const [meanHeader, ...meanRows] = parseCsv(await app.downloadFile("Predicted means (CSV)"));
  const recommendedMeans = meanRows.map((row) => Number(row[meanHeader.indexOf("recommended")]));
  expectClose(recommendedMeans, model.prediction.recommended.mean, 1e-6, "predicted means");

  const { bytes } = await app.downloadFile("Weights (safetensors)");
  const dataOffset = 8 + Number(bytes.readBigUInt64LE());
  const tensors = Object.values(JSON.parse(bytes.subarray(8, dataOffset))).filter((entry) => entry.data_offsets);
  expect(Math.max(...tensors.map((tensor) => tensor.data_offsets[1]))).toBe(bytes.length - dataOffset);

  const { path } = await app.downloadFile("Rows and latents (.h5ad)");
  const exportedData = await app.inspectLink("", path);
  expect(exportedData.total).toBe(data.total);
  expect(exportedData.feature_names).toEqual(data.feature_names);
  expect(exportedData.row_names).toEqual(data.row_names);
  expect(Object.keys(exportedData.columns.unbraid_split)).toEqual(["train", "validation", "held-out"]);
});

test("predicted cells come from the selected method", async ({ app, page }) => {
  await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
  const { models } = await app.downloadReport();
  await page.getByLabel("Figures show").selectOption("no-change");
  await expect(app.getFigure("Predicted against real means")).toContainText("predicted by no-change");
  const { path } = await app.downloadFile("Predicted cells (.h5ad)");
  expect(path).toMatch(/-predicted-cells-no-change\.h5ad$/);
  const cells = await app.inspectLink("values=logged", path);
  const expectedRowSum = models[0].prediction["no-change"].mean.reduce((sum, mean) => sum + mean);
  expect(cells.total / cells.rows).toBeCloseTo(expectedRowSum, 2);
  expect(cells.columns.unbraid_split).toEqual({ predicted: cells.rows });
});

test("downloads are named after the data and the run", async ({ app }) => {
  await app.loadRun(`${SHORT_LINK}&seed=1,2`, PLAIN_H5AD);
  const runName = `plain-beta-vae-${(await app.downloadReport()).fingerprint.slice(0, 8)}`;
  for (const [buttonName, suffix] of [
    ["Download run", "run.unbraid"],
    ["Latents (CSV)", "model-[12]-latents.csv"],
    ["Save Latent space as SVG", "model-[12]-latent-space.svg"],
    ["Save Latent space as PNG", "model-[12]-latent-space.png"],
    ["Save Baseline comparison as CSV", "model-[12]-baseline-comparison.csv"],
  ]) {
    expect((await app.downloadFile(buttonName)).path).toMatch(new RegExp(`/${runName}-${suffix}$`));
  }
});

test("dPCA's encoders and decoders export with their feature names", async ({ app }) => {
  await app.loadRun(DPCA_LINK);
  const { data, dpca } = await app.downloadReport();
  const [header, ...rows] = parseCsv(await app.downloadFile("Encoders and decoders (CSV)"));
  expect(rows.map((row) => row[0])).toEqual(data.feature_names);
  for (const matrixName of ["encoder", "decoder"]) {
    const columnIndex = header.indexOf(`${matrixName} 1 (${dpca.component_group[0]})`);
    expectClose(
      rows.map((row) => Number(row[columnIndex])),
      dpca[matrixName][0],
      1e-12,
      matrixName,
    );
  }
});

test("every figure exports as SVG and PNG, and every table as CSV", async ({ app, page }) => {
  await app.loadRun(`${HOLD_OUT_LINK}&seed=1,2`, PLAIN_H5AD);
  await expect(app.getFigure("Predicted against real means")).toBeVisible();
  // The export panel is rendered last.
  await expect(app.getButton("Report (JSON)")).toBeVisible();
  // These two figures wait for slow queries.
  await expect(app.getFigure("Activity on the embedding")).toBeVisible();
  await expect(app.getTable("Response by cell type")).toBeVisible();
  const { features: featureCount } = (await app.downloadReport()).data;
  const figures = await page.locator("figure:visible").all();
  expect(figures.length).toBeGreaterThan(10);
  expect(await page.locator("figure:visible table").count()).toBeGreaterThan(0);
  expect(await page.locator("figure:visible svg").count()).toBeGreaterThan(0);
  for (const figure of figures) {
    const title = await figure.locator("h3").textContent();
    if (await figure.locator("table").count()) {
      const rows = parseCsv(await app.downloadFile(`Save ${title} as CSV`));
      // The response table shows one page of genes, and its CSV has all of them.
      const expectedCount = title === "Response by cell type" ? 1 + featureCount : await figure.locator("tr").count();
      expect(rows, title).toHaveLength(expectedCount);
      continue;
    }
    const svg = (await app.downloadFile(`Save ${title} as SVG`)).bytes.toString();
    expect(svg, title).toMatch(/^<svg xmlns=.*<text.*<\/svg>$/s);
    const { bytes: pngBytes } = await app.downloadFile(`Save ${title} as PNG`);
    expect(pngBytes.toString("latin1", 1, 4), title).toBe("PNG");
    expect(pngBytes.readUInt32BE(16), title).toBe(3 * Number(svg.match(/width="(\d+)"/)[1]));
  }
});

test("the methods paragraph contains the run's settings", async ({ app, page }) => {
  await app.loadRun(`${SHORT_LINK}&beta=2.5&capacity=7`, PLAIN_H5AD);
  await page.getByText("Methods paragraph").click();
  for (const expectedText of ["2.5", "60 steps", "Burgess"]) {
    await expect(page.locator("p.methods")).toContainText(expectedText);
  }
});
