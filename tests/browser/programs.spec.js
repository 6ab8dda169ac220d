// Tests of the Programs panel: its selection, its gene search, its gene sets and its exports.

import { createCellCsv, expect, expectClose, test, writeTempFile } from "./support/index.js";

const LINK = "data=file&method=pca&latents=4&factor=cell_type";
const CELL_TYPES = ["B", "Mono", "NK"];
const GENES_PER_TYPE = 6;
const GENE_COUNT = 60;

const formatGeneName = (gene) => `${CELL_TYPES[Math.floor(gene / GENES_PER_TYPE)] ?? "House"}gene${gene}`;
const listMarkers = (type) =>
  Array.from({ length: GENES_PER_TYPE }, (_, index) => formatGeneName(type * GENES_PER_TYPE + index));

/** Writes 120 cells of three types, each with its own markers, from four donors. */
function writeCells({ hasLabels = true } = {}) {
  const computeCount = (row, gene) =>
    (((row + 3) * (gene + 2) * 7919 + row * row * (gene + 1)) % 7) +
    (Math.floor(gene / GENES_PER_TYPE) === row % 3 ? 60 : 0);
  const createColumn = (_, gene) => [formatGeneName(gene), (row) => computeCount(row, gene)];
  const genes = Array.from({ length: GENE_COUNT }, createColumn);
  const labels = hasLabels ? { cell_type: (row) => CELL_TYPES[row % 3], donor: (row) => `P${row % 4}` } : {};
  return writeTempFile("cells.csv", createCellCsv({ rowCount: 120, labels, genes: Object.fromEntries(genes) }));
}

const getProgramButtons = (app) => app.getTable("List of programs").getByRole("button");
const parseCsv = ({ bytes }) =>
  bytes
    .toString()
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));

/** Selects the direction that raises `geneName` most. */
async function selectProgramOfGene(app, geneName) {
  await app.submitField("Find the programs of a gene", geneName);
  await app.getTable("Programs of the gene").getByRole("button", { name: "+" }).first().click();
}

test("the keyboard and the heatmap select a program, whose genes and figures follow", async ({ app }) => {
  await app.loadRun(LINK, writeCells());
  const [buttons, geneTable] = [getProgramButtons(app), app.getTable("Top genes")];
  await expect(app.getPanel("Programs")).toContainText("Found 4 active programs in 4 latents. The matching score is");
  await expect(buttons).toHaveCount(4);
  await expect(buttons.first()).toHaveAttribute("aria-pressed", "true");

  await buttons.nth(1).press("Enter");
  await expect(buttons.nth(1)).toHaveAttribute("aria-pressed", "true");
  const [, number, topGene] = (await buttons.nth(1).innerText()).match(/^(\d+) · (\w+)/);
  await expect(geneTable.locator("tbody th").first()).toHaveText(topGene);
  await expect(app.getFigure("Measured expression")).toContainText(topGene);
  await expect(app.getFigure("Activity by label")).toContainText(`program ${number}`);
  await expect(app.getFigure("Activity on the embedding")).toContainText(`program ${number},`);

  await app.getFigure("Programs × levels").locator("text", { hasText: "·" }).nth(2).click();
  await expect(buttons.nth(2)).toHaveAttribute("aria-pressed", "true");
});

test("the distribution takes any label column, with the donors as replicates", async ({ app }) => {
  await app.loadRun(LINK, writeCells());
  const figure = app.getFigure("Activity by label");
  const replicateDots = figure.locator('path[stroke-width="4.5"][d^="M"]');
  await expect(app.getField("A point for each")).toHaveValue("donor");
  await expect(replicateDots).toHaveCount(CELL_TYPES.length);
  expect((await replicateDots.first().getAttribute("d")).match(/M/g)).toHaveLength(4);
  await app.getField("Split boxes by").selectOption("donor");
  await expect(replicateDots).toHaveCount(4 * CELL_TYPES.length);
  await app.getField("A point for each").selectOption("");
  await expect(replicateDots).toHaveCount(0);
  await app.getField("Group by").selectOption("donor");
  await expect(figure).toContainText("P3");
});

test("a gene search finds the gene's program, and reports an unknown gene", async ({ app }) => {
  await app.loadRun(LINK, writeCells());
  const [marker] = listMarkers(1);
  await selectProgramOfGene(app, marker.toUpperCase());
  await expect(app.getTable("Top genes")).toContainText(marker);
  await app.submitField("Find the programs of a gene", "absent");
  await expect(app.getTable("Programs of the gene")).toContainText("No gene has that name");
});

test("a dropped .gmt file is tested without a new run, and an invalid one is explained", async ({ app, page }) => {
  await app.loadRun(LINK, writeCells());
  await selectProgramOfGene(app, listMarkers(0)[0]);
  const [url, statusHistory] = [page.url(), await app.getStatusHistory()];
  const lines = CELL_TYPES.map((name, type) => [`<b>${name}`, "na", ...listMarkers(type), "XIST"].join("\t"));
  await app.dropFiles(writeTempFile("markers.gmt", lines.join("\n").toUpperCase()));
  await expect(app.getPanel("Programs")).toContainText("markers.gmt: 3 of 3 sets have analyzed genes.");
  const firstRow = app.getTable("Gene sets").locator("tbody tr").first();
  await expect(firstRow.locator("th")).toHaveText(/^<B>/);
  await expect(firstRow.locator("td").first()).toHaveText(/ of 6$/);
  const [header, ...rows] = parseCsv(await app.downloadFile("Gene sets of all programs (CSV)"));
  expect(Math.min(...rows.map((row) => Number(row[header.indexOf("fdr")])))).toBeLessThan(0.05);

  await app.dropFiles(writeTempFile("commas.gmt", "set,na,Bgene0"));
  await expect(app.alert).toContainText('"commas.gmt": Line 1 is not a gene set');
  await expect(app.getTable("Gene sets")).toHaveCount(0);
  await app.dropFiles(writeTempFile("entrez.gmt", "set\tna\t920\t925"));
  await expect(app.alert).toContainText("No gene of its sets was analyzed");
  expect([page.url(), await app.getStatusHistory()]).toEqual([url, statusHistory]);
});

test("the exports have every gene and every level", async ({ app }) => {
  await app.loadRun(LINK, writeCells());
  const { data, models } = await app.downloadReport();
  const [header, ...rows] = parseCsv(await app.downloadFile("Programs (CSV)"));
  expect(rows).toHaveLength(4 * GENE_COUNT);
  const [geneIndex, effectIndex] = ["gene", "effect"].map((name) => header.indexOf(name));
  expectClose(
    rows.map((row) => Number(row[effectIndex])),
    rows.map((row) => models[0].programs[Number(row[0]) - 1].effect[data.feature_names.indexOf(row[geneIndex])]),
    1e-6,
    "effects",
  );
  const [levelHeader, ...levelRows] = parseCsv(await app.downloadFile("Programs by level (CSV)"));
  expect(levelHeader.slice(4)).toEqual(CELL_TYPES);
  expect(levelRows.map((row) => row[3])).toEqual([...CELL_TYPES, ""]);
});

test("a file without labels has programs, genes and an embedding", async ({ app }) => {
  await app.loadRun("data=file&method=pca&latents=4", writeCells({ hasLabels: false }));
  await expect(app.getPanel("Programs")).toContainText("There are no labels");
  await expect(getProgramButtons(app)).toHaveCount(4);
  await expect(app.getTable("Top genes")).toBeVisible();
  await expect(app.getFigure("Activity on the embedding")).toBeVisible();
  await expect(app.getFigure("Programs × levels")).toHaveCount(0);
});

test("more genes are listed on request", async ({ app }) => {
  await app.loadRun("data=immune&subset=400&method=pca");
  const rows = app.getTable("Top genes").locator("tbody tr");
  await expect(rows).toHaveCount(20);
  await app.getButton("More genes").click();
  await expect(rows).toHaveCount(100);
});

test("inactive programs are in a disclosure that counts them", async ({ app, page }) => {
  await app.loadRun("data=file&steps=600&beta=1000&latents=5&device=cpu", writeCells());
  await expect(app.getPanel("Programs")).toContainText("Found no active program in 5 latents");
  const buttons = app.getTable("Unstable and inactive programs").getByRole("button");
  await expect(buttons).toHaveCount(0);
  await page.getByText("5 inactive programs").click();
  await expect(buttons).toHaveCount(5);
});

test("the panel precedes the scores for NMF, and hide=programs moves the genes to Latent details", async ({ app }) => {
  await app.loadRun("data=immune&subset=400&method=nmf&latents=8");
  await expect(app.page.locator(".panel.programs ~ .panel.scores")).toBeVisible();
  await expect(app.getTable("Top features")).toHaveCount(0);
  await app.loadRun("data=immune&subset=400&method=pca&hide=programs");
  await expect(app.getTable("Top features")).toBeVisible();
  await expect(app.getPanel("Programs")).toHaveCount(0);
});
