// Tests of what Reload, Back and Forward restore, and of the messages for links that cannot be followed.

import { PLAIN_H5AD, SHORT_LINK, expect, parseLink, removeWebGpu, test } from "./support/index.js";

const EXAMPLE_LINK = "data=trajectory&steps=60";

async function expectRestoredRun(app, { link, fingerprint }) {
  await app.waitForSuccess();
  expect(await app.downloadReport()).toMatchObject({ link, fingerprint, restored: true });
}

const SOURCES = { "a simulated example": [EXAMPLE_LINK], pbmc: ["data=pbmc&steps=60"], "a file": [SHORT_LINK, PLAIN_H5AD] };

for (const [sourceName, [link, filePath]] of Object.entries(SOURCES)) {
  test(`Back, Forward and Reload restore a run of ${sourceName}, and Start trains it`, async ({ app, page }) => {
    await app.loadRun(link, ...(filePath ? [filePath] : []));
    const firstReport = await app.downloadReport();
    await app.triggerRun(() => app.submitField("β", "2"));
    const secondReport = await app.downloadReport();
    const stageCount = (await app.getStageHistory()).length;
    await app.triggerRun(() => page.goBack());
    await expectRestoredRun(app, firstReport);
    await app.triggerRun(() => page.goForward());
    await expectRestoredRun(app, secondReport);
    const stages = (await app.getStageHistory()).slice(stageCount);
    expect(stages.filter((stage) => /^(Training|Reading)/.test(stage))).toEqual([]);

    await app.reloadPage();
    if (filePath) {
      await expect(app.statusBar).toContainText("Waiting for the data");
      await app.triggerRun(() => app.dropFiles(filePath));
    }
    await expectRestoredRun(app, secondReport);
    await app.triggerRun(() => app.getButton("Start").click());
    expect(await app.downloadReport()).toMatchObject({ fingerprint: secondReport.fingerprint, restored: false });
  });
}

test("a shared link's verdict stays with its history entry", async ({ app, page, createApp }) => {
  const senderApp = await createApp();
  await senderApp.loadRun(EXAMPLE_LINK);
  const identicalLink = await senderApp.copyLink();
  const closeLink = identicalLink.replace(/expect=\w+/, "expect=0123456789abcdef").replace("=cpu", "=webgpu");
  app.setWorkerPrelude(removeWebGpu);
  for (const [link, verdict] of [
    [identicalLink, /Identical/],
    [closeLink, /Close.*device was webgpu/],
  ]) {
    await app.loadRun(link);
    const report = await app.downloadReport();
    expect(report.restored).toBe(false);
    await app.waitForStoreCount("runs", link === identicalLink ? 1 : 2);
    await app.reloadPage();
    await expectRestoredRun(app, report);
    await expect(app.comparisonNotice).toContainText(verdict);
    await app.triggerRun(() => app.submitField("β", "2"));
    await expect(app.comparisonNotice).toBeHidden();
    await app.triggerRun(() => page.goBack());
    await expectRestoredRun(app, report);
    await expect(app.comparisonNotice).toContainText(verdict);
  }
});

test("the verdict of a link to a file persists after a reload", async ({ app, createApp }) => {
  const senderApp = await createApp();
  await senderApp.loadRun(SHORT_LINK, PLAIN_H5AD);
  await app.loadRun(await senderApp.copyLink(), PLAIN_H5AD);
  await app.waitForStoreCount("runs", 1);
  await app.reloadPage();
  await app.waitUntilIdle();
  await app.triggerRun(() => app.dropFiles(PLAIN_H5AD));
  await expectRestoredRun(app, await senderApp.downloadReport());
  await expect(app.comparisonNotice).toContainText("Identical");
});

test("either hash finds an open file, and an empty one finds none", async ({ app, page }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  const { sha, hash } = (await app.downloadReport()).data;
  for (const settings of [`sha=${sha}`, `hash=${hash}`]) {
    await app.triggerRun(() => page.goto(`${app.site.url}#data=file&${settings}&method=pca`));
    expect(Object.fromEntries(parseLink(page.url()))).toMatchObject({ sha, hash });
  }
  for (const settings of ["sha=", "hash=", "sha=&hash=", `sha=${sha.slice(0, 8)}`, `sha=${sha}&hash=${sha}`]) {
    await app.attemptRun(() => page.goto(`${app.site.url}#data=file&${settings}`));
    await expect(app.statusBar, settings).toContainText("Waiting for the data");
  }
});

const INVALID_VIEW_SETTINGS = {
  "hide=header,controls": /"hide" is "header,controls".*one of header, controls.*hide=header&hide=controls/,
  "hide=footer": /"hide" is "footer".*one of header, controls/,
  "lesson=9": /"lesson" is "9".*from 1 to 5, or one of disentangled/,
};

for (const [settings, expectedPattern] of Object.entries(INVALID_VIEW_SETTINGS)) {
  test(`a link with ${settings} runs, with a warning that names the valid values`, async ({ app, page }) => {
    await app.loadRun(`${EXAMPLE_LINK}&hide=scores&${settings}`);
    await expect(app.notice).toContainText(expectedPattern);
    await expect(app.getPanel("Scores")).toBeHidden();
    await expect(page.getByRole("banner")).toBeVisible();
    const { link, fingerprint } = await app.downloadReport();
    await app.notice.getByRole("button", { name: "Close" }).click();
    await expect(app.notice).toHaveCount(0);

    await app.openLink();
    expect(await app.runLink(`${EXAMPLE_LINK}&${settings}`)).toMatchObject({ link, fingerprint });
    await expect(app.notice).toContainText(expectedPattern);
    const stages = await app.getStageHistory();
    await page.goto(page.url().replace(`&${settings}`, ""));
    await expect(app.notice).toHaveCount(0);
    expect(await app.getStageHistory()).toEqual(stages);
  });
}

test("hide accepts the key of every panel", async ({ app, page }) => {
  for (const link of [`${EXAMPLE_LINK}&seed=1,2`, "data=memory&lambda=1e-5"]) {
    await app.loadRun(link);
    await expect(app.getPanel("Saved runs")).toBeVisible();
    const keys = await page.locator(".panel").evaluateAll((panels) => panels.map((panel) => panel.classList[1]));
    await page.goto(page.url() + keys.map((key) => `&hide=${key}`).join(""));
    await expect(page.locator(".panel")).toHaveCount(0);
    await expect(app.notice).toHaveCount(0);
    await app.waitForSuccess();
  }
});

test("a truncated expect is reported as such", async ({ app }) => {
  await app.loadRun(`${EXAMPLE_LINK}&expect=8a5a6a`);
  await expect(app.comparisonNotice).toContainText(/Not compared.*"expect" is incomplete/);
});
