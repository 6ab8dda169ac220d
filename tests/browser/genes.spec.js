// Tests of gene selection and of the embedding.

import { DPCA_LINK, PLAIN_H5AD, expect, parseLink, test } from "./support/index.js";

test("the gene controls edit the link, and an excluded gene can still color the plot", async ({ app }) => {
  await app.loadRun("data=file&method=pca", PLAIN_H5AD);
  const panel = app.getPanel("Data");
  await panel.getByText("Gene selection", { exact: true }).click();
  await app.triggerRun(() => app.submitField("Variable genes", "10"));
  await expect(panel).toContainText("Kept the 10 most variable");
  await app.triggerRun(() => app.getField("Exclude ribosomal genes").click());
  await expect(panel).toContainText("No gene has a ribosomal symbol");
  const namesField = panel.getByRole("textbox", { name: "Excluded genes" });
  await namesField.fill('gene07\n"GENE08", unknown');
  await app.triggerRun(() => namesField.blur());
  await expect(panel).toContainText("2 listed genes (gene07, gene08)");
  expect(parseLink(app.page.url()).getAll("exclude")).toEqual(["gene07", "GENE08", "unknown"]);

  const searchField = app.getPanel("Latent space").locator("input[list]");
  await searchField.fill("gene07");
  await searchField.press("Enter");
  await expect(app.getFigure("Latent space")).toContainText("gene07");
});

test("a recording has no gene controls", async ({ app }) => {
  await app.loadRun(DPCA_LINK);
  await expect(app.getPanel("Data")).toContainText("neurons");
  await expect(app.getPanel("Data")).not.toContainText("Gene selection");
});

for (const [method, initialLabel, otherLayout, otherLabel] of [
  ["pca", /latent \d/i, "Embedding", /UMAP 1/],
  ["nmf", /UMAP 1/, "Two latents", /latent \d/i],
]) {
  test(`the latent space of ${method} switches to the layout "${otherLayout}"`, async ({ app }) => {
    await app.loadRun(`data=file&method=${method}&latents=4`, PLAIN_H5AD);
    await expect(app.getFigure("Latent space")).toContainText(initialLabel);
    await app.getField("Layout").selectOption({ label: otherLayout });
    await expect(app.getFigure("Latent space")).toContainText(otherLabel);
  });
}
