// Tests that every view and export belongs to one run, whatever the sequence of edits.

import {
  DPCA_LINK,
  HOLD_OUT_LINK,
  PLAIN_H5AD,
  SHORT_LINK,
  createCellCsv,
  createCountColumns,
  expect,
  parseLink,
  test,
  writeTempFile,
} from "./support/index.js";

const LONG_TEST_SETTINGS = "shuffles=10000&splits=2";

/** Runs in the page. Returns the markup of every visible result, by its panel and title. */
function readResults() {
  const elements = document.querySelectorAll("main .panel:not(.runs) :is(figure, .verdict, .notes, .methods)");
  const isVisible = (element) => element.closest("details") || element.checkVisibility({ visibilityProperty: true });
  const toEntry = (element, index) => [
    `${index} ${element.closest(".panel").ariaLabel}: ${element.querySelector("h3")?.textContent ?? element.className}`,
    element.querySelector("svg")?.innerHTML ?? element.textContent,
  ];
  return Object.fromEntries([...elements].filter(isVisible).map(toEntry));
}

/** Runs in the page. Records each state in which results of two runs could be taken for those of one. */
function installMixtureRecorder() {
  window.mixtures = new Set();
  const recordMixtures = () => {
    const isRunInProgress = document.querySelector(".status")?.dataset.phase === "working";
    const panels = [...document.querySelectorAll("main .panel:not(.runs, .lesson)")];
    const isUndimmed = (panel) => [...panel.querySelectorAll("figure, .methods")].some((view) => !view.closest(".old"));
    const [previewPanels, otherPanels] = [true, false].map((isPreview) =>
      panels.filter((panel) => panel.matches(".training, .dpca") === isPreview && isUndimmed(panel)),
    );
    if (isRunInProgress) otherPanels.forEach((panel) => window.mixtures.add(`${panel.ariaLabel} is not dimmed`));
    if (isRunInProgress && previewPanels.length > 0 && document.querySelector(".export")) {
      window.mixtures.add("exports beside a preview");
    }
    requestAnimationFrame(recordMixtures);
  };
  recordMixtures();
}

async function downloadExports(app) {
  const exports = {};
  for (const button of await app.getPanel("Export").getByRole("button", { name: /CSV|safetensors/ }).all()) {
    exports[await button.innerText()] = (await app.downloadFile(button)).bytes.toString("base64");
  }
  expect(Object.keys(exports).length).toBeGreaterThan(1);
  return exports;
}

/** Asserts that `app` shows and exports the same as `referenceApp` after a page load with only the run of its report. */
async function expectOneRun(app, referenceApp, ...filePaths) {
  await app.waitUntilIdle();
  const { link, fingerprint } = await app.downloadReport();
  await referenceApp.openLink();
  expect((await referenceApp.runLink(link, ...filePaths)).fingerprint).toBe(fingerprint);
  expect(await downloadExports(app)).toEqual(await downloadExports(referenceApp));
  const findDifferences = async () => {
    const [actual, expected] = await Promise.all([app, referenceApp].map(({ page }) => page.evaluate(readResults)));
    expect(Object.keys(expected).length).toBeGreaterThan(5);
    return Object.keys({ ...actual, ...expected }).filter((key) => actual[key] !== expected[key]);
  };
  await expect.poll(findDifferences).toEqual([]);
  await expect(app.page.locator(".old")).toHaveCount(0);
  expect(await app.page.evaluate(() => [...window.mixtures])).toEqual([]);
  return parseLink(link);
}

/** Edits the URL, as a user does in the address bar. */
function editUrl(app, settings) {
  return app.page.evaluate((settings) => {
    const link = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of new URLSearchParams(settings)) link.set(key, value);
    location.hash = link;
  }, settings);
}

async function startLongTest(app, settings) {
  await editUrl(app, `${LONG_TEST_SETTINGS}&${settings}`);
  await expect(app.statusBar).toContainText(/Testing against shuffled trials \d+ %/);
}

test.beforeEach(({ page }) => page.addInitScript(installMixtureRecorder));

test("a significance test hides the previous exports, and a refused edit restores the previous run", async ({
  app,
  createApp,
}) => {
  const referenceApp = await createApp();
  await app.loadRun(`${DPCA_LINK}&window=0,9&device=cpu`);
  // The page refuses the first edit, and the engine the second.
  for (const rejectedSettings of ["components=0", "group=height"]) {
    const url = app.page.url();
    await startLongTest(app, "components=4");
    await expect(app.getField("Component").locator("option")).toHaveCount(4);
    await expect(app.getPanel("Export")).toBeHidden();
    await expect(app.getFigure("Single trials or cells")).toBeHidden();
    await editUrl(app, rejectedSettings);
    await expect(app.alert).toBeVisible();
    expect((await expectOneRun(app, referenceApp)).get("components")).toBe("6");
    await app.triggerRun(() => app.page.goto(url));
  }
});

test("a run that diverges leaves no training curves beside the previous run", async ({ app, createApp }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  await editUrl(app, "steps=100000&hidden=8&batch=8");
  await expect(app.getPanel("Export")).toBeHidden();
  await editUrl(app, "preset=paper&rate=1000");
  await expect(app.alert).toContainText("diverged");
  expect((await expectOneRun(app, await createApp(), PLAIN_H5AD)).get("steps")).toBe("60");
});

for (const seed of [1, 2]) {
  test(`one run is shown after each burst of random edits, with seed ${seed}`, async ({ app, page, createApp }) => {
    let state = seed;
    const drawInteger = (count) => (state = (state * 48271) % 2147483647) % count;
    const SETTINGS = [
      "method=beta-vae&steps=40&beta=2",
      "method=beta-vae&steps=400&beta=1,8",
      "method=tc-vae&steps=200&latents=3",
      "method=pca&latents=4",
      "method=dpca&lambda=1e-3&components=3&shuffles=0",
      "method=dpca&lambda=1e-5&components=5&shuffles=100&splits=5",
      "values=scaled",
      "subset=50",
      "seed=7",
    ];
    const REJECTED_SETTINGS = ["latents=0", "factor=height", "subset=2&method=pca", "unknown-key=1"];
    const referenceApp = await createApp();
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    for (let batchIndex = 0; batchIndex < 2; batchIndex++) {
      const url = page.url();
      for (let edit = 0; edit < 4; edit++) {
        await (edit > 0 && drawInteger(4) === 0 ? page.goBack() : editUrl(app, SETTINGS[drawInteger(SETTINGS.length)]));
        await page.waitForTimeout([0, 20, 80, 300][drawInteger(4)]);
        if (page.url() === url) break;
      }
      await app.waitForSuccess();
      const finishedUrl = page.url();
      await editUrl(app, `seed=${10 + batchIndex}`);
      await page.waitForTimeout([0, 20, 80, 300][drawInteger(4)]);
      await editUrl(app, REJECTED_SETTINGS[2 * (seed - 1) + batchIndex]);
      await expect(app.alert).toBeVisible();
      await expectOneRun(app, referenceApp, PLAIN_H5AD);
      await app.triggerRun(() => page.goto(finishedUrl));
    }
    await expectOneRun(app, referenceApp, PLAIN_H5AD);
  });
}

test.describe("with delayed responses", () => {
  /** Runs in a worker. Holds back its messages from the broadcast "hold" until the broadcast "release". */
  function installMessageGate() {
    const [channel, postOriginalMessage] = [new BroadcastChannel("test"), self.postMessage.bind(self)];
    let queuedMessages = null;
    self.postMessage = (...args) => (queuedMessages ? queuedMessages.push(args) : postOriginalMessage(...args));
    channel.onmessage = ({ data }) => {
      queuedMessages?.forEach((args) => postOriginalMessage(...args));
      queuedMessages = data === "hold" ? [] : null;
    };
  }

  test("a run that finishes as it is replaced is discarded, and the previous run can still be exported", async ({
    app,
    page,
    createApp,
  }) => {
    app.setWorkerPrelude(installMessageGate);
    await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
    await app.waitForStoreCount("runs", 1);
    await app.broadcastToWorkers("hold");
    await app.submitField("β", "2");
    await page.waitForTimeout(3000);
    await editUrl(app, "latents=0");
    await app.broadcastToWorkers("release");
    expect((await expectOneRun(app, await createApp(), PLAIN_H5AD)).get("beta")).toBe("4");
    expect(app.getUrlSetting("latents")).toBe("0");
  });
});

test("a failed hold-out shows no prediction", async ({ app, page }) => {
  await app.loadRun(HOLD_OUT_LINK, PLAIN_H5AD);
  await expect(app.getTable("All methods")).toBeVisible();
  await app.attemptRun(() => editUrl(app, "hold.cell_type=unknown"));
  await expect(app.alert).toContainText("hold.cell_type");
  await expect(app.getTable("All methods")).toBeHidden();
  await expect(page.locator(".prediction .verdict")).toBeHidden();
  await app.triggerRun(() => app.getButton(/^Hold out T, stim/).click());
  await expect(page.locator(".prediction .verdict strong")).toContainText("T");
});

test("a menu names the component that its figures show after the component count falls", async ({ app }) => {
  await app.loadRun(DPCA_LINK);
  await app.getField("Component").selectOption("5");
  await app.getField("Set its derivative on").selectOption("4");
  await app.triggerRun(() => editUrl(app, "components=3"));
  const [component, reference] = await Promise.all(
    ["Component", "Set its derivative on"].map(async (name) => Number(await app.getField(name).inputValue()) + 1),
  );
  await expect(app.getFigure("Derivative on another component")).toContainText(
    `#${reference}derivative of #${component}`,
  );
});

test("a lesson's claims are shown only above its own runs", async ({ app, page }) => {
  const [lesson, claims] = [app.getPanel("Lesson"), app.getPanel("Lesson").getByRole("listitem")];
  await app.loadRun("lesson=demixing");
  await expect(claims).toHaveCount(3);
  await app.reloadPage();
  await app.waitForSuccess();
  await expect(claims).toHaveCount(3);
  await app.triggerRun(() => editUrl(app, "components=2"));
  await expect(claims).toHaveCount(0);
  await app.triggerRun(() => app.getButton("Back to the start").click());
  await expect(claims).toHaveCount(3);

  await app.triggerRun(() => app.getPanel("Labels").getByRole("checkbox", { name: "decision" }).click());
  await expect(lesson).toBeHidden();
  await app.triggerRun(() => page.goBack());
  await expect(claims).toHaveCount(3);
  await app.runLink(SHORT_LINK, PLAIN_H5AD);
  await expect(lesson).toBeHidden();
  expect(app.getUrlSetting("lesson")).toBeNull();
});

test("files that are passed with an example's name are analyzed under their own", async ({ app }) => {
  await app.openLink();
  for (const exampleName of ["immune", "pbmc"]) {
    const { link, data } = await app.runLink(`data=${exampleName}&method=pca`, PLAIN_H5AD);
    expect([parseLink(link).get("data"), data.rows]).toEqual(["file", 60]);
    await expect(app.getPanel("Data")).toContainText("plain.h5ad");
  }
  expect((await app.runLink("data=pbmc&method=pca")).data.rows).toBe(700);
});

test("adding a label table preserves the settings, and selects factors only if the user has not", async ({ app }) => {
  const genes = createCountColumns(["g1", "g2", "g3", "g4"]);
  const createLabelTable = (name, labels) => writeTempFile(name, createCellCsv({ labels, genes: {} }));
  const addLabelTable = (filePath) => app.triggerRun(() => app.getField("Add files…").setInputFiles(filePath));
  const getFactors = () => parseLink(app.page.url()).getAll("factor");
  const overrides = { values: "scaled", cells: "rows", subset: "20", beta: "2", steps: "30", seed: "3" };
  await app.loadRun(
    `data=file&${new URLSearchParams(overrides)}`,
    writeTempFile("counts.csv", createCellCsv({ genes })),
  );
  await addLabelTable(createLabelTable("types.csv", { cell_type: (row) => "BTM"[row % 3] }));
  expect(getFactors()).toEqual(["cell_type"]);
  await app.triggerRun(() => app.getPanel("Labels").getByRole("checkbox", { name: "cell_type" }).click());
  await addLabelTable(createLabelTable("treatments.csv", { condition: (row) => (row % 2 ? "stim" : "ctrl") }));
  expect(getFactors()).toEqual([""]);
  expect(Object.fromEntries(parseLink(app.page.url()))).toMatchObject(overrides);
});
