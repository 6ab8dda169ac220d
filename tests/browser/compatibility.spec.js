// Tests that the IndexedDB database and the links of a released version give the same results.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, parseLink, readJson, readStoreFixture, seedDatabase, test } from "./support/index.js";

const PINNED_LINKS_PATH = join(import.meta.dirname, "pinned.json");

/** The name, link and fingerprint of each stored run, newest first. */
const EXPECTED_RUNS = readStoreFixture("expected.json");

test.describe("a version 1 database", () => {
  test.beforeEach(async ({ app }) => {
    await seedDatabase(app);
    await app.openLink();
    expect(EXPECTED_RUNS).toHaveLength(4);
    await expect(app.savedRuns).toHaveCount(EXPECTED_RUNS.length);
  });

  test("lists every run under its name, and restores it without the file and without training", async ({ app }) => {
    for (const [index, { name, link, fingerprint }] of EXPECTED_RUNS.entries()) {
      const entry = app.savedRuns.nth(index);
      await expect(entry.getByLabel("Name of the run")).toHaveValue(name);
      await app.triggerRun(() => entry.getByRole("button", { name: "Open" }).click());
      await expect(app.statusBar).toContainText("Opened without training");
      const report = await app.downloadReport();
      // A fingerprint covers the predictions, which are recomputed, and `recommended` has changed since.
      if (parseLink(link).has("hold.condition")) {
        const entries = Object.values(readStoreFixture("database.json").runs).map((text) => JSON.parse(text));
        const { scores } = entries.find((storedEntry) => storedEntry.link === link);
        expect(report, name).toMatchObject({ link, restored: true, models: [{ scores: { table: scores.table } }] });
      } else {
        expect(report, name).toMatchObject({ link, fingerprint, restored: true });
      }
    }
    const stages = await app.getStageHistory();
    expect(stages).toContain("Scoring");
    expect(stages.filter((stage) => /^(Training|Choosing λ|Testing)/.test(stage))).toEqual([]);
    await expect(app.savedRuns).toHaveCount(EXPECTED_RUNS.length);
  });

  test("restores a run from its link alone", async ({ app }) => {
    const { link, fingerprint } = EXPECTED_RUNS.at(-1);
    await app.loadRun(link);
    expect(await app.downloadReport()).toMatchObject({ fingerprint, restored: true });
  });

  test("shows the stored scores and latents of two pinned runs side by side", async ({ app, page }) => {
    const entries = Object.values(readStoreFixture("database.json").runs).map((text) => JSON.parse(text));
    const columns = page.locator(".pinned > *");
    for (const [columnIndex, runIndex] of [2, 3].entries()) {
      const { name, link } = EXPECTED_RUNS[runIndex];
      const { higgins, mig, dci } = entries.find((entry) => entry.link === link).scores;
      await app.savedRuns.nth(runIndex).getByLabel("Pin").check();
      const column = columns.nth(columnIndex);
      await expect(column).toContainText(name);
      const caption = `Higgins ${higgins.toFixed(2)} · MIG ${mig.toFixed(2)} · DCI ${dci.toFixed(2)}`;
      await expect(column).toContainText(caption);
      await expect(column.getByRole("group", { name: "Pinned scores", exact: true })).toContainText("cell_type");
      await expect(column.getByRole("img", { name: "Pinned latents", exact: true })).toContainText("Mono");
    }
    await expect(columns).toHaveCount(2);
  });
});

// After an intended change of results, increment the engine version and run this test with UNBRAID_PIN=1.
test("pinned links reproduce their fingerprints", async ({ app }) => {
  const links = readJson(PINNED_LINKS_PATH);
  if (process.env.UNBRAID_PIN) {
    for (const [name, link] of Object.entries(links)) {
      await app.loadRun(link.replace(/&(engine|expect)=[^&]*/g, ""));
      links[name] = new URL(await app.copyLink()).hash.slice(1);
    }
    writeFileSync(PINNED_LINKS_PATH, `${JSON.stringify(links, null, 2)}\n`);
  }
  expect(Object.keys(links)).toHaveLength(5);
  for (const [name, link] of Object.entries(links)) {
    const [fingerprint] = parseLink(link).get("expect").split(",");
    expect(fingerprint, name).toMatch(/^[0-9a-f]{16}$/);
    await app.loadRun(link);
    // The report is checked as well as the verdict, so that an error in the page's comparison cannot hide a change.
    expect.soft(await app.downloadReport(), name).toMatchObject({ fingerprint, restored: false, device: "cpu" });
    expect.soft(await app.comparisonNotice.innerText(), name).toContain("Identical");
    expect.soft(await app.copyLink(), name).toBe(`${app.site.url}#${link}`);
  }
});

test("links shared by release 0.1.0 reproduce their results, except for the corrected significance test", async ({ app }) => {
  const links = readJson(PINNED_LINKS_PATH.replace("pinned.json", "released-links.json"));
  expect(Object.keys(links)).toHaveLength(4);
  for (const [name, link] of Object.entries(links)) {
    await app.loadRun(link);
    const expectedVerdict = parseLink(link).has("shuffles") ? /Close.*revision 1/s : /Identical/;
    expect.soft(await app.comparisonNotice.innerText(), name).toMatch(expectedVerdict);
  }
});
