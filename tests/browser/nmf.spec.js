// Tests of NMF as a method and as a baseline, and of the score tables with many latents.

import { expect, test } from "./support/index.js";

test("the baseline table has the matching score of NMF beside that of smoothed NMF", async ({ app }) => {
  await app.loadRun("data=immune&method=nmf&subset=800");
  const { models, references } = await app.downloadReport();
  const table = app.getTable("Baseline comparison");
  await expect(table.getByRole("columnheader").last()).toHaveText("Matching");
  expect(await table.evaluate((element) => element.scrollWidth - element.clientWidth)).toBe(0);
  for (const [name, scores] of Object.entries({ NMF: models[0].scores, "Smoothed NMF": references.nmf })) {
    const row = table.getByRole("row").filter({ has: app.page.getByRole("rowheader", { name, exact: true }) });
    await expect(row.getByRole("cell").last()).toHaveText(scores.matching.toFixed(2));
  }
});

test("the table of 32 latents scrolls below its header", async ({ app }) => {
  await app.loadRun("data=immune&method=nmf&subset=400");
  const table = app.getTable("Latents × factors");
  await table.getByRole("rowheader").nth(31).scrollIntoViewIfNeeded();
  const tableBox = await table.boundingBox();
  const headerBox = await table.getByRole("columnheader").first().boundingBox();
  expect(await table.evaluate((element) => element.scrollTop)).toBeGreaterThan(0);
  expect(Math.abs(headerBox.y - tableBox.y)).toBeLessThan(2);
});

test("the panels rank and group the latents of an additive VAE", async ({ app }) => {
  await app.loadRun("data=immune&method=additive-vae&subset=600&seed=1,2&device=cpu");
  const table = app.getTable("Latents × factors");
  await expect(table.locator("tbody tr").first().locator(".best").first()).toBeVisible();
  const names = await table.getByRole("rowheader").allTextContents();
  const inactiveNames = names.filter((name) => name.endsWith("(inactive)"));
  expect(inactiveNames.length).toBeGreaterThan(0);
  expect(names.slice(-inactiveNames.length)).toEqual(inactiveNames);
  await expect(app.getFigure("KL per latent")).toContainText(`${inactiveNames.length} inactive`);
  await expect(app.getFigure("Disentanglement against reconstruction")).toContainText("Matching");

  const panel = app.getPanel("Traversal");
  const label = `latent ${parseInt(inactiveNames[0])}`;
  await panel.getByLabel("Latent", { exact: true }).selectOption({ label });
  await expect(panel).toContainText("This latent is inactive");
});
