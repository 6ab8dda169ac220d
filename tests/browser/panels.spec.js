// Tests of the result panels, the `hide` setting, and embedding in an iframe.

import { dirname } from "node:path";

import { serve } from "../../tools/serve.js";
import { PLAIN_H5AD, SHORT_LINK, expect, test, writeTempFile } from "./support/index.js";

/** Calls `action`, and waits until the markup of `locator` has changed. */
async function expectMarkupChange(locator, action) {
  const initialMarkup = await locator.innerHTML();
  await action();
  await expect.poll(async () => (await locator.innerHTML()) !== initialMarkup, `${locator} changes`).toBe(true);
}

test("the traversal updates with its slider, latent and starting group", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const [panel, decodedFigure] = [app.getPanel("Traversal"), app.getFigure("Decoded at the slider")];
  await expect(app.getFigure("Features that move most")).toContainText("gene");
  const latentSelect = panel.getByLabel("Latent", { exact: true });
  const actions = [
    () => panel.getByRole("slider").fill("200"),
    () => panel.getByRole("slider").fill("0"),
    async () => latentSelect.selectOption(String((Number(await latentSelect.inputValue()) + 1) % 5)),
    () => panel.getByLabel("Start from").selectOption("cell_type: T"),
  ];
  for (const action of actions) await expectMarkupChange(decodedFigure, action);
});

test("a feature search colors the scatter plot by that gene", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const searchField = app.getPanel("Latent space").locator("input[list]");
  const scatterPlot = app.getFigure("Latent space");
  await expect(scatterPlot).toContainText("Mono");
  await searchField.fill("gene07");
  await searchField.press("Enter");
  await expect(scatterPlot).toContainText("gene07");
  await expect(scatterPlot).not.toContainText("Mono");
  await searchField.fill("");
  await searchField.press("Enter");
  await expect(scatterPlot).toContainText("Mono");
});

test("a click holds out and predicts a combination or a level", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const combinationRowCount = Number(await app.getButton(/^Hold out B, stim \(\d+\)$/).innerText());
  expect(combinationRowCount).toBeGreaterThan(0);
  await app.triggerRun(() => app.getButton(/^Hold out B, stim \(\d+\)$/).click());
  await expect(app.getButton(/^Hold out B, stim \(\d+\)$/)).toHaveAttribute("aria-pressed", "true");
  await expect(app.getTable("All methods")).toContainText("recommended");
  expect([app.getUrlSetting("hold.cell_type"), app.getUrlSetting("hold.condition")]).toEqual(["B", "stim"]);
  const countHeldOutRows = async () =>
    (await app.downloadReport()).split.filter((split) => split === "held-out").length;
  expect(await countHeldOutRows()).toBe(combinationRowCount);

  await app.triggerRun(() => app.getButton("Hold out T").click());
  expect(await countHeldOutRows()).toBe(16);
  await app.triggerRun(() => app.getButton("Clear hold-out").click());
  expect(await countHeldOutRows()).toBe(0);
  await expect(app.getTable("All methods")).toBeHidden();
});

test("a sweep's model can be selected from the list or from its point", async ({ app, page }) => {
  await app.loadRun(`${SHORT_LINK}&beta=0.1,30`, PLAIN_H5AD);
  const plot = app.getFigure("Disentanglement against reconstruction");
  // The last path is the ring that marks the selected model.
  const position = await plot
    .locator("path")
    .last()
    .evaluate((circle) => {
      const { x, y, width, height } = circle.getBBox();
      return { x: x + width / 2, y: y + height / 2 };
    });
  const { models } = await app.downloadReport();
  await expectMarkupChange(app.getFigure("Latent space"), () => app.getField("Open model").selectOption("1"));
  const lastCsvField = (await app.downloadFile("Latents (CSV)")).bytes.toString().trim().split(",").at(-1);
  expect(Number(lastCsvField)).toBeCloseTo(models[1].latent.at(-1).at(-1), 6);

  await plot.hover({ position });
  await expect(page.getByRole("tooltip")).toContainText("β 0.1");
  await plot.click({ position });
  await expect(app.getField("Open model")).toHaveValue("0");
});

const EXAMPLES = {
  pbmc: [/700 cells.*10x Genomics/s, "Features that move most"],
  discs: [/simulated/i, "Every latent in turn"],
  trajectory: [/simulated/i, "Each level along the latent"],
};

for (const [exampleName, [sourcePattern, figureName]] of Object.entries(EXAMPLES)) {
  test(`the example ${exampleName} trains and names its source`, async ({ app, page }) => {
    await app.loadRun(`data=${exampleName}&steps=60`);
    expect((await page.locator(".summary, .data-panel .notes").allInnerTexts()).join()).toMatch(sourcePattern);
    await expect(app.getFigure(figureName)).toBeVisible();
    await app.expectResponsivePage();
  });
}

test("every method runs from the menu, and the memory example defaults to dPCA", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  for (const method of ["dhsic-vae", "tc-vae", "pca", "probabilistic-pca", "probabilistic-dpca", "dpca"]) {
    await app.triggerRun(() => app.selectMethod(method));
    expect(app.getUrlSetting("method")).toBe(method);
    await expect(app.getFigure(method.endsWith("dpca") ? "Components by group" : "Latent space")).toBeVisible();
    await app.expectResponsivePage();
  }
  await app.triggerRun(() => app.getField("Data set").selectOption("memory"));
  await expect(app.getTable("Variance of each group")).toContainText(/stimulus.*decision.*time/s);
});

test("the hide setting hides controls and panels without starting a run", async ({ app, page }) => {
  await app.loadRun(`${SHORT_LINK}&hide=header&hide=beta&hide=scores`, PLAIN_H5AD);
  const [header, betaField, controls] = [page.getByRole("banner"), app.getField("β"), page.getByRole("complementary")];
  for (const locator of [header, betaField, app.getPanel("Scores")]) await expect(locator).toBeHidden();
  await expect(controls).toBeVisible();
  await app.triggerRun(() => app.submitField("Seed", "2"));
  expect(await app.copyLink()).toContain("hide=header&hide=beta&hide=scores");

  const stages = await app.getStageHistory();
  await page.goto(page.url().replace("hide=scores", "hide=controls"));
  await expect(app.getPanel("Scores")).toBeVisible();
  await expect(controls).toBeHidden();
  await page.goto(page.url().replaceAll(/&hide=\w+/g, ""));
  for (const locator of [header, betaField, controls]) await expect(locator).toBeVisible();
  expect(await app.getStageHistory()).toEqual(stages);
});

test("the page runs in a cross-origin iframe", async ({ page, site }) => {
  const link = "data=trajectory&steps=60&hide=header&hide=controls";
  const iframeMarkup = `<iframe width="900" height="700" src="${site.url}#${link}"></iframe>`;
  const { origin, close } = await serve({ "/": dirname(writeTempFile("index.html", iframeMarkup)) });
  try {
    await page.goto(origin);
    const frame = page.frameLocator("iframe");
    await expect(frame.locator(".status")).toHaveAttribute("data-phase", "done", { timeout: 240_000 });
    await expect(frame.getByRole("img", { name: "Latent space" })).toBeVisible();
    await expect(frame.getByRole("complementary")).toBeHidden();
    await frame.getByRole("button", { name: "Copy link" }).click();
    await expect(frame.getByLabel("Link to this run")).toHaveValue(/expect=/);
  } finally {
    close();
  }
});
