// Tests of demixed PCA through the page, compared with the results of the authors' MATLAB code.

import { dirname, join } from "node:path";

import {
  DPCA_LINK,
  createCellCsv,
  createCountColumns,
  createReferenceLink,
  expect,
  expectClose,
  getDataPath,
  getFixturePath,
  listDpcaReferences,
  parseLink,
  readJson,
  test,
  writeTempFile,
} from "./support/index.js";

async function expectMatchesReference(app, referencePath) {
  const reference = readJson(referencePath);
  await app.openLink();
  const { dpca } = await app.runLink(createReferenceLink(reference), join(dirname(referencePath), reference.input));
  expect(dpca.component_group).toHaveLength(reference.components);
  expect(dpca.component_group).toEqual(reference.component_group);
  expect(Object.keys(dpca.group_variance)).toEqual(Object.keys(reference.groups));
  for (const key of ["component_percent", "cumulative_percent", "cumulative_pca_percent"]) {
    expectClose(dpca[key], reference[key], 1e-4, key);
  }
  expect(Object.keys(reference.groups).length).toBeGreaterThan(1);
  for (const group of Object.keys(reference.groups)) {
    expectClose(dpca.component_percent_by_group[group], reference.component_percent_by_group[group], 1e-4, group);
  }
  const computeDotProduct = (left, right) => left.reduce((sum, value, index) => sum + value * right[index], 0);
  // The sign of a component is arbitrary, so each is aligned with the reference.
  const signs = dpca.encoder.map((axis, component) => Math.sign(computeDotProduct(axis, reference.encoder[component])));
  for (const key of ["encoder", "decoder"]) {
    const alignedAxes = dpca[key].map((axis, component) => axis.map((value) => value * signs[component]));
    expectClose(alignedAxes, reference[key], 1e-4, key);
  }
  await expect(app.getFigure("Components by group")).toBeVisible();
  await app.expectResponsivePage();
}

for (const fileName of listDpcaReferences()) {
  test(`dPCA matches the reference ${fileName}`, ({ app }) =>
    expectMatchesReference(app, getFixturePath(`dpca/${fileName}`)));
}

for (const fileName of ["monkey-it.json", "mouse-alm.json"]) {
  test(`dPCA on real data matches the reference ${fileName}`, ({ app }) =>
    expectMatchesReference(app, getDataPath(`reference/dpca/${fileName}`)));
}

test("an array without axis names runs after its axes are named in the controls", async ({ app, page }) => {
  const axisNames = {
    "Axis 1, of 4": "neuron",
    "Axis 2, of 3": "side",
    "Axis 3, of 5": "time",
    "Axis 4, of 2": "trial",
  };
  await app.openLink("data=file&lambda=1e-5");
  await app.dropFiles(getFixturePath("formats/rates-fortran.npy"));
  await expect(app.alert).toContainText("4 × 3 × 5 × 2");
  for (const [label, axisName] of Object.entries(axisNames)) await app.getField(label).fill(axisName);
  await app.triggerRun(() => app.getButton("Use these axes").click());
  expect(parseLink(page.url()).getAll("axis")).toEqual(Object.values(axisNames));
  expect(Object.keys((await app.downloadReport()).dpca.group_variance)).toEqual(["side", "time"]);
});

test("the significance test starts from its button and detects the stimulus", async ({ app }) => {
  const link = createReferenceLink(readJson(getFixturePath("dpca/sequential.json")));
  await app.loadRun(`${link}&splits=3`, getFixturePath("dpca/sequential.mat"));
  await app.triggerRun(() => app.getButton("Test significance").click());
  const { dpca } = await app.downloadReport();
  expect(dpca.shuffles).toBe(100);
  expect(dpca.significant.stimulus[0]).toContain(true);
  await expect(app.getFigure("Decoding accuracy")).toBeVisible();
});

test("the significance test shows progress, and stopping it gives a link that reproduces the partial result", async ({
  app,
  createApp,
}) => {
  await app.openLink(`${DPCA_LINK}&shuffles=10000&splits=10&device=cpu`);
  await expect(app.statusBar).toContainText(/Testing against shuffled trials \d+ %/);
  await expect(app.getFigure("Decoding accuracy")).toBeVisible();
  await expect(app.statusBar).toContainText("left");
  await app.getButton("Stop test").click();
  await app.waitForSuccess();
  const { dpca, link, fingerprint } = await app.downloadReport();
  expect(dpca.shuffles).toBeGreaterThan(0);
  expect(dpca.shuffles).toBeLessThan(10000);
  expect(app.getUrlSetting("shuffles")).toBe(String(dpca.shuffles));

  const otherApp = await createApp();
  await otherApp.openLink();
  expect((await otherApp.runLink(link)).fingerprint).toBe(fingerprint);
});

test("a stopped significance test does not reduce the shuffles of the next run", async ({ app }) => {
  await app.openLink(`${DPCA_LINK}&shuffles=10000&splits=10&device=cpu`);
  await expect(app.getFigure("Decoding accuracy")).toBeVisible();
  await app.getButton("Stop test").click();
  await app.waitForSuccess();
  await expect(app.getButton("Test significance")).toBeVisible();
  const componentsInput = app.page.getByRole("textbox", { name: "Components", exact: true });
  await componentsInput.fill("5");
  await componentsInput.press("Enter");
  await expect(app.getButton("Stop test")).toBeVisible();
  expect(app.getUrlSetting("components")).toBe("5");
  expect(app.getUrlSetting("shuffles")).toBe("10000");
});

test("the page states why a test with 3 shuffles marks nothing", async ({ app, page }) => {
  await app.loadRun("data=immune&method=dpca&lambda=1e-3&shuffles=3&splits=3");
  await expect(page.getByText("with 3 shuffles p cannot be below 0.25").first()).toBeVisible();
  await expect(page.getByText("condition has no replicates").first()).toBeVisible();
  await expect(app.getFigure("Components by group")).toContainText("not testable");
  await expect(app.getFigure("Components by group")).not.toContainText("✱");
});

test("a rare level is excluded until its control includes it, and the noise is stated", async ({ app }) => {
  const csv = createCellCsv({
    rowCount: 42,
    labels: { cell_type: (row) => (row < 2 ? "rare" : ["B", "T"][row % 2]) },
    genes: createCountColumns(["A", "B", "C", "D", "E"]),
  });
  await app.loadRun("data=file&method=dpca&lambda=1e-3", writeTempFile("cells.csv", csv));
  const [panel, field] = [app.getPanel("Demixed components"), app.getField("Minimum trials per level")];
  await expect(panel).toContainText("cell_type=rare (2 cells)");
  await expect(panel).toContainText("Percentages describe the variance of the condition means");
  await expect(app.getFigure("Cumulative variance")).toContainText(/signal \(\d+ %\)/);
  await expect(field).toHaveValue("5");

  await app.triggerRun(() => app.submitField("Minimum trials per level", "0"));
  expect((await app.downloadReport()).dpca.conditions).toEqual([["B"], ["T"], ["rare"]]);
  await expect(panel).not.toContainText("Left out");
});
