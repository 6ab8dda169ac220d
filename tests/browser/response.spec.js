// Tests of the Response per gene panel.

import { createCellCsv, createCountColumns, expect, test, writeTempFile } from "./support/index.js";

const LINK = "data=file&method=pca&factor=cell_type&factor=condition";
const TABLE_TITLE = "Response by cell type";
const MARKUP_GENE = "<i class=injected>";

/** Two cell types × two conditions × four donors × 12 cells, with 45 genes of which `SHARED` and `ONLYB` respond. */
function writeStudy() {
  const [isStimulated, isBCell] = [(row) => row % 2 === 1, (row) => row % 4 < 2];
  const nullGeneNames = [MARKUP_GENE, ...Array.from({ length: 42 }, (_, gene) => `null${gene}`)];
  const csv = createCellCsv({
    rowCount: 192,
    labels: {
      cell_type: (row) => (isBCell(row) ? "B" : "T"),
      condition: (row) => (isStimulated(row) ? "stim" : "ctrl"),
      donor: (row) => `d${Math.floor(row / 48)}`,
    },
    genes: {
      ...createCountColumns(nullGeneNames),
      SHARED: (row) => (2 + (row % 3)) * (isStimulated(row) ? 16 : 1),
      ONLYB: (row) => (2 + (row % 3)) * (isStimulated(row) && isBCell(row) ? 8 : 1),
    },
  });
  return writeTempFile("study.csv", csv);
}

async function openStudy(app) {
  await app.loadRun(LINK, writeStudy());
  const table = app.getTable(TABLE_TITLE);
  await expect(table).toBeVisible();
  const firstRowCells = table.locator("tbody tr").first().getByRole("cell");
  return { panel: app.getPanel("Response per gene"), table, geneNames: table.getByRole("rowheader"), firstRowCells };
}

test("the table ranks the responses, and marks those of a paired test", async ({ app }) => {
  const { panel, table, geneNames, firstRowCells } = await openStudy(app);
  await expect(app.getField("Relative to")).toHaveValue("ctrl");
  await expect(app.getField("Replicates")).toHaveValue("donor");
  await expect(panel).toContainText("paired by donor, with 4 pairs");
  await expect(table.getByRole("columnheader")).toHaveText(["Gene", "Rank", "Specificity", "B", "T"]);
  await expect(geneNames.first()).toHaveText("SHARED");
  await expect(firstRowCells).toHaveText(["1", /^0\.0\d$/, /^[34]\.\d\d\*$/, /^[34]\.\d\d\*$/]);

  await app.getField("Show the FDR").check();
  await expect(firstRowCells.last()).toHaveText(/^\de-\d+\*$/);
  await panel.getByText("Methods of this table").click();
  await expect(panel.getByText("paired moderated t-tests")).toBeVisible();
});

test("a column header sorts from the keyboard, and keeps the focus", async ({ app }) => {
  const { table, geneNames } = await openStudy(app);
  const sortedHeader = table.locator("th[aria-sort]");
  await expect(sortedHeader).toHaveText("Rank");
  const button = table.getByRole("button", { name: "Specificity" });
  await button.press("Enter");
  await expect(sortedHeader).toHaveText("Specificity");
  await expect(sortedHeader).toHaveAttribute("aria-sort", "descending");
  await expect(geneNames.first()).toHaveText("ONLYB");
  await expect(button).toBeFocused();
  await button.press("Enter");
  await expect(sortedHeader).toHaveAttribute("aria-sort", "ascending");
  await expect(geneNames.first()).not.toHaveText("ONLYB");
});

test("paging and search cover all genes, and so does the export", async ({ app, page }) => {
  const { panel, geneNames } = await openStudy(app);
  await expect(app.getButton("Previous page")).toBeDisabled();
  for (const pageNumber of [2, 3]) {
    await app.getButton("Next page").click();
    await expect(panel).toContainText(`45 genes, page ${pageNumber} of 3`);
  }
  await expect(geneNames).toHaveCount(5);
  await expect(app.getButton("Next page")).toBeDisabled();

  await app.getField("Find genes").pressSequentially("onlyb, injected");
  await expect(geneNames).toHaveText(["ONLYB", MARKUP_GENE]);
  await expect(page.locator(".injected")).toHaveCount(0);

  const { bytes } = await app.downloadFile(`Save ${TABLE_TITLE} as CSV`);
  const [header, ...lines] = bytes.toString().replace("\uFEFF", "").trim().split(/\r?\n/);
  expect(header).toMatch(/^gene,cell_type,reference,compared,log2_fold_change,.*,fdr,specificity,/);
  expect(lines).toHaveLength(45 * 2);
  expect(lines[0]).toMatch(/^SHARED,B,ctrl,stim,[34]\./);
});

test("the comparison can be changed, and has no FDR without replicates", async ({ app }) => {
  const { panel, table, firstRowCells } = await openStudy(app);
  await app.getField("Replicates").selectOption("");
  await expect(panel).toContainText("There is no FDR without replicates");
  await expect(table).not.toContainText("*");
  await expect(app.getField("Show the FDR")).toHaveCount(0);

  await app.getField("Relative to").selectOption("stim");
  await expect(app.getField("Response to")).toHaveValue("ctrl");
  await app.getField("Cell types").selectOption("");
  await expect(table.getByRole("columnheader")).toHaveText(["Gene", "Rank", "All cells"]);
  await expect(firstRowCells).toHaveText(["1", /^-[34]\.\d\d$/]);

  await app.getField("Cell types").selectOption("condition");
  await expect(panel).toContainText("There are too few cells to compare");
  await expect(table).toHaveCount(0);
  await app.getField("Cell types").selectOption("cell_type");
  await expect(table).toBeVisible();
});

test("a recording has no response panel", async ({ app }) => {
  await app.loadRun("data=memory&lambda=1e-5&components=6");
  await expect(app.getButton("Report (JSON)")).toBeVisible();
  await expect(app.getPanel("Response per gene")).toHaveCount(0);
});
