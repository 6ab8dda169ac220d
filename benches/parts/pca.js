// Measures how the time to prepare a dense table, which is mostly its PCA, grows with the number of genes.

import { measureRun, openApp } from "../browser.js";
import { formatRatio, formatTarget, printTable } from "../markdown.js";
import { collectInterleavedSamples } from "../measure.js";
import { simulateDenseTable } from "../simulate.js";

const GENE_RATIO = 10;
/** The margin over `GENE_RATIO` covers timing noise, and the larger table's reads from main memory. */
const MAX_TIME_RATIO = 12;
/** The row count and the smaller gene count of each pair of tables. */
const SHAPES = [
  [100, 10_000],
  [500, 4000],
  [10_000, 200],
];

/**
 * Runs PCA on the table at `path` in a new tab.
 * @param {string} path
 */
async function measurePreparation(path) {
  const page = await openApp([path]);
  const { stageSeconds } = await measureRun(page, "method=pca");
  await page.close();
  return { seconds: stageSeconds.prepare };
}

export async function benchmarkPca() {
  const rows = [];
  for (const [rowCount, geneCount] of SHAPES) {
    const paths = [geneCount, GENE_RATIO * geneCount].map((count) => simulateDenseTable(rowCount, count));
    const [small, large] = await collectInterleavedSamples(paths.map((path) => () => measurePreparation(path)));
    const ratio = large.seconds / small.seconds;
    const target = formatTarget(`≤ ${MAX_TIME_RATIO}×`, ratio <= MAX_TIME_RATIO);
    rows.push([rowCount, geneCount, small.seconds, large.seconds, formatRatio(ratio), target]);
  }
  printTable(
    "Preprocessing and PCA of a dense table (s)",
    [["rows", "genes", "time", `with ${GENE_RATIO}× the genes`, "ratio", "target"], ...rows],
    "Each round starts in a new tab. The time to read the file is excluded.",
  );
}
