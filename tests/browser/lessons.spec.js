// Tests each lesson's claims against the results of its run. Each claim is quoted from the page before its assertions.

import { expect, test } from "./support/index.js";

/** Throws on an empty array, where `Math.max` would return -Infinity and satisfy any upper bound. */
const findMax = (values) => values.reduce((max, value) => Math.max(max, value));
const computeRange = (values) => findMax(values) - Math.min(...values);
const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
const findBestLatent = (model, factor) => model.scores.eta2[factor].indexOf(findMax(model.scores.eta2[factor]));

const INACTIVE_KL = 0.01;
const DISC_FACTORS = ["x", "y", "radius"];
const selectActiveLatents = (model, values) => values.filter((_, latent) => model.kl[latent] >= INACTIVE_KL);

/** Asserts that the open lesson makes `claim`, so that a reworded claim fails until its assertions are reviewed. */
const expectClaim = (app, claim) => expect(app.getPanel("Lesson")).toContainText(claim);

async function openLesson(app, lessonKey) {
  await app.loadRun(`lesson=${lessonKey}`);
  return app.downloadReport();
}

async function runExercise(app, buttonName) {
  await app.triggerRun(() => app.getButton(buttonName).click());
  return app.downloadReport();
}

/** Returns the minimum and the maximum that the table "Spread over seeds" shows in the column `header`. */
async function readSeedRange(app, header) {
  const table = app.getTable("Spread over seeds");
  const column = (await table.locator("thead th").allTextContents()).indexOf(header);
  expect(column, header).toBeGreaterThan(0);
  const text = await table.locator("tbody tr > *").nth(column).textContent();
  const [, min, max] = text.match(/\((.+)–(.+)\)/);
  return [Number(min), Number(max)];
}

test("disentangled: each factor has its own latent, unless β is 0", async ({ app }) => {
  const { models, references } = await openLesson(app, "disentangled");
  const [model] = models;
  await expectClaim(app, "One row moves the disc horizontally, one moves it vertically, and one makes it grow.");
  await expect(app.getFigure("Every latent in turn")).toBeVisible();
  expect(new Set(DISC_FACTORS.map((factor) => findBestLatent(model, factor))).size).toBe(3);
  for (const factor of DISC_FACTORS) {
    expect(findMax(selectActiveLatents(model, model.scores.eta2[factor])), factor).toBeGreaterThan(0.8);
  }
  await expectClaim(app, "The other two do nothing.");
  expect(model.kl.filter((kl) => kl < INACTIVE_KL)).toHaveLength(2);
  await expectClaim(app, "its MIG is more than twice PCA's");
  expect(model.scores.mig).toBeGreaterThan(2 * references.pca.mig);

  const [zeroBetaModel] = (await runExercise(app, "Set β to 0")).models;
  await expectClaim(app, "the images are reconstructed better, but all five latents are used");
  expect(zeroBetaModel.validation).toBeLessThan(model.validation);
  expect(selectActiveLatents(zeroBetaModel, zeroBetaModel.kl)).toHaveLength(5);
  await expectClaim(app, "the factors are mixed among them, and MIG falls by more than half");
  for (const factor of DISC_FACTORS) {
    expect(zeroBetaModel.scores.eta2[factor].filter((eta2) => eta2 > 0.1).length, factor).toBeGreaterThan(1);
  }
  expect(zeroBetaModel.scores.mig).toBeLessThan(model.scores.mig / 2);
});

test("capacity: the position's latents activate together, before the radius", async ({ app }) => {
  const [model] = (await openLesson(app, "capacity")).models;
  await expectClaim(app, "It rises from 0 to 4 during this run");
  expect(model.curves[0].capacity).toBeLessThan(0.1);
  expect(model.curves.at(-1).capacity).toBeCloseTo(4, 1);
  await expectClaim(app, "After the first 500 steps, the total follows the dashed line.");
  await expectClaim(app, "Two latents rise together, and a third lags behind them. The other two stay near 0.");
  await expect(app.getFigure("KL per latent")).toContainText("capacity");
  const factorLatents = DISC_FACTORS.map((factor) => findBestLatent(model, factor));
  const checkpoints = model.curves.filter(({ step }) => step > 500);
  expect(checkpoints.length).toBeGreaterThan(15);
  for (const { step, kl, capacity } of checkpoints) {
    const [xKl, yKl, radiusKl] = factorLatents.map((latent) => kl[latent]);
    expect(Math.abs(computeSum(kl) - capacity), `step ${step}`).toBeLessThan(0.2);
    expect(Math.abs(xKl - yKl), `step ${step}`).toBeLessThan(0.15);
    expect(Math.min(xKl, yKl) - radiusKl, `step ${step}`).toBeGreaterThan(0.15);
    expect(findMax(kl.filter((_, latent) => !factorLatents.includes(latent))), `step ${step}`).toBeLessThan(0.05);
  }
  await expectClaim(app, "The two leading latents encode the position. The third encodes the radius");
  DISC_FACTORS.forEach((factor) => expect(findMax(model.scores.eta2[factor]), factor).toBeGreaterThan(0.7));
  await expectClaim(app, "has almost no information until the capacity reaches 1");
  const earlyCheckpoints = model.curves.filter(({ capacity }) => capacity <= 1);
  expect(findMax(earlyCheckpoints.map(({ kl }) => kl[factorLatents[2]]))).toBeLessThan(0.15);

  const [lowCapacityModel] = (await runExercise(app, "Cut the capacity to 1")).models;
  await expectClaim(app, "only an approximate position. Two latents are active, and neither encodes the radius.");
  const [xEta2, yEta2, radiusEta2] = DISC_FACTORS.map((factor) =>
    selectActiveLatents(lowCapacityModel, lowCapacityModel.scores.eta2[factor]),
  );
  expect(radiusEta2).toHaveLength(2);
  expect(findMax(radiusEta2)).toBeLessThan(0.1);
  expect(Math.min(computeSum(xEta2), computeSum(yEta2))).toBeGreaterThan(0.5);
  expect(lowCapacityModel.validation).toBeGreaterThan(2 * model.validation);
});

test("prediction: R² is high even for no change, and a baseline can outperform the VAE", async ({ app }) => {
  const { prediction } = (await openLesson(app, "prediction")).models[0];
  const { "traversal-best": traversal, "no-change": noChangeMetrics, "overall-mean": overallMean } = prediction;
  await expectClaim(app, /traversal-best has an R² above 0\.95\. But no-change, .* has about 0\.9,/);
  expect(traversal.r2).toBeGreaterThan(0.95);
  expect(noChangeMetrics.r2).toBeCloseTo(0.9, 1);
  await expectClaim(app, "On the DEGs, it is 0 for no-change, and above 0.9 for traversal-best.");
  expect(noChangeMetrics.delta_pearson_deg).toBe(0);
  expect(traversal.delta_pearson_deg).toBeGreaterThan(0.9);
  await expectClaim(app, "gets a Δ Pearson above 0.8 without any model, with more than five times the error");
  expect(overallMean.delta_pearson_deg).toBeGreaterThan(0.8);
  expect(overallMean.mse_deg).toBeGreaterThan(5 * traversal.mse_deg);
  await expectClaim(app, "the traversal used the target");
  expect(traversal.uses_target).toBe(true);

  const combination = (await runExercise(app, "Predict stimulated B cells")).models[0].prediction;
  await expectClaim(app, "only the ceiling, split-half, uses the target");
  expect(Object.keys(combination).filter((method) => combination[method].uses_target)).toEqual(["split-half"]);
  await expectClaim(app, "mean-shift of the other types outperforms the network's latent-shift");
  expect(combination["mean-shift"].mse_deg).toBeLessThan(combination["latent-shift"].mse_deg);
  expect(combination["mean-shift"].delta_pearson_deg).toBeGreaterThan(combination["latent-shift"].delta_pearson_deg);
});

test("demixing: each component has one group's variance, and decodes only after its event", async ({ app }) => {
  const { dpca } = await openLesson(app, "demixing");
  await expectClaim(app, "several of the principal components mix them too: their lines separate by both color and");
  await expect(app.getFigure("PCA, for comparison")).toBeVisible();
  const computePcaShare = (component, factor) => {
    const groups = Object.entries(dpca.pca_percent_by_group);
    const sumPercents = (groups) => computeSum(groups.map(([, percents]) => percents[component]));
    return sumPercents(groups.filter(([group]) => group.includes(factor))) / sumPercents(groups);
  };
  const isMixed = (component) => ["stimulus", "decision"].every((factor) => computePcaShare(component, factor) > 0.15);
  expect([0, 1, 2, 3, 4, 5].filter(isMixed).length).toBeGreaterThanOrEqual(3);
  await expectClaim(app, "Its six largest components are each more than 90 % of one group");
  expect(dpca.component_group.length).toBeGreaterThanOrEqual(6);
  for (const [component, group] of dpca.component_group.slice(0, 6).entries()) {
    expect(dpca.component_percent_by_group[group][component] / dpca.component_percent[component]).toBeGreaterThan(0.9);
  }
  await expectClaim(app, "together they explain nearly as much as PCA's");
  expect(dpca.cumulative_pca_percent[5] - dpca.cumulative_percent[5]).toBeLessThan(3);

  const { significant, time } = (await runExercise(app, "Decode single trials")).dpca;
  const findOnsetTime = (group) => time.find((_, bin) => significant[group].some((binFlags) => binFlags[bin]));
  await expectClaim(app, "as soon as it begins at time 0, and the decision only after 2.5 s");
  expect(findOnsetTime("stimulus")).toBeLessThanOrEqual(0.1);
  expect(findOnsetTime("decision")).toBeGreaterThan(2.5);
  await expectClaim(app, "Nothing can be decoded before time 0.");
  expect(Object.keys(significant).filter((group) => findOnsetTime(group) < 0)).toEqual([]);
});

test("baselines: seeds differ, an untrained network exceeds chance, and PCA matches the VAE", async ({ app }) => {
  const { models, references } = await openLesson(app, "baselines");
  const plot = app.getFigure("Disentanglement against reconstruction");
  const getBaselineScore = (baseline, factor) => findMax(references[baseline].table[factor]);
  const factors = ["cell_type", "condition"];
  await expectClaim(app, "Four networks");
  expect(models).toHaveLength(4);
  await expectClaim(app, "Best condition ranges over more than 0.1, and so does MIG in the plot");
  await expect(plot).toContainText("MIG");
  for (const header of ["Best condition", "MIG"]) {
    expect(computeRange(await readSeedRange(app, header)), header).toBeGreaterThan(0.1);
  }
  await expectClaim(app, "chance is 0.25, and shuffled labels get about that");
  await expect(app.getPanel("Scores")).toContainText("Chance is 0.25");
  factors.forEach((factor) => expect(getBaselineScore("shuffled", factor), factor).toBeCloseTo(0.25, 1));
  await expectClaim(app, "never trained already scores more than twice chance for cell type");
  expect(getBaselineScore("untrained", "cell_type")).toBeGreaterThan(0.5);
  await expectClaim(app, "Plain PCA scores above 0.9 for both factors.");
  factors.forEach((factor) => expect(getBaselineScore("pca", factor), factor).toBeGreaterThan(0.9));

  const longRunReport = await runExercise(app, "Train ten times as long");
  expect(longRunReport.models[0].curves.at(-1).step).toBe(10 * models[0].curves.at(-1).step);
  await expectClaim(app, "Best cell_type and Best condition are now above 0.95 for every seed, as they are for PCA");
  for (const factor of factors) {
    const [minScore] = await readSeedRange(app, `Best ${factor}`);
    expect(Math.min(minScore, findMax(longRunReport.references.pca.table[factor])), factor).toBeGreaterThan(0.95);
  }
  await expectClaim(app, "MIG, which the plot shows, still differs between seeds by about 0.1");
  await expect(plot).toContainText("MIG");
  expect(Math.abs(computeRange(await readSeedRange(app, "MIG")) - 0.1)).toBeLessThan(0.03);
});
