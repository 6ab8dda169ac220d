// Tests the Held-out prediction panel: it shows only the selected hold-out, with its scores and its cells.

import { HOLD_OUT_LINK, PLAIN_H5AD, expect, test } from "./support/index.js";

const FAILING_EDITS = {
  "an unknown level": (link) => link.replace("hold.cell_type=B", "hold.cell_type=NK"),
  "a source equal to the target": (link) => link.replace("from.condition=ctrl", "from.condition=stim"),
  "an invalid setting": (link) => link.replace("hold.cell_type=B", "hold.cell_type=T").replace("steps=60", "steps=0"),
};

for (const [name, editLink] of Object.entries(FAILING_EDITS)) {
  test(`a hold-out that fails on ${name} removes the previous prediction`, async ({ app, page }) => {
    await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
    const panel = app.getPanel("Held-out prediction");
    await expect(panel).toContainText("B, stim from B, ctrl");

    await page.goto(editLink(page.url()));
    await expect(app.alert).toBeVisible();
    await expect(panel.getByText("B, stim from B, ctrl")).toHaveCount(0);
    await expect(app.getTable("All methods")).toHaveCount(0);
    await expect(app.getFigure("Predicted against real means")).toHaveCount(0);

    await page.goBack();
    await expect(panel).toContainText("B, stim from B, ctrl");
  });
}

test("the path figure has both baselines, and is absent without an active latent", async ({ app }) => {
  await app.loadRun("data=file&steps=600&beta=1&device=cpu&hold.cell_type=T&from.cell_type=B", PLAIN_H5AD);
  const figure = app.getFigure("Along every latent's path");
  await expect(figure).toContainText("nearest-seen");
  await expect(figure).toContainText("overall-mean");

  await app.triggerRun(() => app.page.goto(app.page.url().replace("beta=1&", "beta=1000&")));
  await expect(app.getPanel("Held-out prediction")).toContainText("The model has no active latent");
  await expect(figure).toBeHidden();
});

test("the table scores the distribution of every method", async ({ app }) => {
  await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
  const { prediction } = (await app.downloadReport()).models[0];
  const table = app.getTable("All methods");
  await expect(table).toContainText("Energy distance");
  for (const method of ["recommended", "split-half"]) {
    const row = table.getByRole("row", { name: new RegExp(`^${method}`) });
    await expect(row).toContainText(prediction[method].r2_variance.toFixed(3));
    await expect(row).toContainText(prediction[method].energy_distance.toFixed(3));
  }
  await expect(app.getPanel("Held-out prediction")).toContainText("The model has no weight in recommended");
});

test("real and predicted cells are drawn for the top DEG, and for a searched gene", async ({ app }) => {
  await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
  const [topIndex, secondIndex] = (await app.downloadReport()).target.deg_indices;
  const formatGeneName = (index) => `gene${String(index).padStart(2, "0")}`;
  const [panel, figure] = [app.getPanel("Held-out prediction"), app.getFigure("Predicted against real values")];
  await expect(figure).toContainText(`${formatGeneName(topIndex)} (recommended)`);
  for (const label of ["source", "predicted", "real"]) {
    await expect(figure).toContainText(new RegExp(`${label}: \\d+% zeros`));
  }

  const searchField = panel.getByLabel("Compare one gene");
  await searchField.fill(formatGeneName(secondIndex));
  await searchField.blur();
  await panel.getByLabel("Figures show").selectOption("mean-shift");
  await expect(figure).toContainText(`${formatGeneName(secondIndex)} (mean-shift)`);

  await searchField.fill("no such gene");
  await searchField.blur();
  await expect(panel).toContainText("No feature has that name.");
  await expect(figure).toBeHidden();
});
