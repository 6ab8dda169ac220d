// Tests of the service worker: offline use, and updating to a new build.

import { appendFileSync, cpSync, readFileSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { DPCA_LINK, LONG_LINK, PLAIN_H5AD, SHORT_LINK, SITE_DIRECTORY, expect, test } from "./support/index.js";

test.use({ serviceWorkers: "allow" });

async function openWithServiceWorker(app) {
  await app.openLink();
  await expect.poll(() => app.page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe("activated");
}

/** Copies the site under the build id `buildId`, and makes its workers expose that id as `self.buildId`. */
function createBuild(buildId) {
  const outputDirectory = test.info().outputPath(buildId);
  const originalBuildId = readdirSync(SITE_DIRECTORY).find((entry) => entry.startsWith("app-"));
  cpSync(SITE_DIRECTORY, outputDirectory, { recursive: true });
  renameSync(join(outputDirectory, originalBuildId), join(outputDirectory, buildId));
  for (const path of ["index.html", "offline.js"].map((fileName) => join(outputDirectory, fileName))) {
    writeFileSync(path, readFileSync(path, "utf8").replaceAll(originalBuildId, buildId));
  }
  appendFileSync(join(outputDirectory, buildId, "worker.js"), `\nself.buildId = "${buildId}";`);
  return outputDirectory;
}

const getWorkerBuildId = (app) =>
  app.page
    .workers()
    .at(-1)
    .evaluate(() => self.buildId);
const getCachedBuildIds = (app) =>
  app.page.evaluate(async () => (await caches.keys()).map((cacheName) => cacheName.split(" ")[1]));

test("the page works offline after one visit", async ({ app, site }) => {
  await openWithServiceWorker(app);
  expect(app.requestUrls.filter((url) => url.includes("/gpu"))).toEqual([]);
  site.close();
  await app.loadRun("data=pbmc&steps=60&seed=1,2");
  await expect(app.getPanel("Data")).toContainText("700 cells");
  expect((await app.runLink("data=file&steps=20&device=webgpu", PLAIN_H5AD)).device).toBe("cpu");
  await app.downloadFile("Rows and latents (.h5ad)");
  await app.runLink(DPCA_LINK);
  await app.expectResponsivePage();
});

test("the site is cached after the first run, and not during it", async ({ app, page, site }) => {
  const hasRegistration = () => page.evaluate(async () => Boolean(await navigator.serviceWorker.getRegistration()));
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.goto(`${site.url}#${LONG_LINK.replace("data=file", "data=immune")}`);
  await expect(app.statusBar).toContainText("Training");
  expect(await hasRegistration()).toBe(false);
  await page.evaluate(() => unbraid.run("steps=20&device=cpu").then(() => {}));
  await expect.poll(hasRegistration).toBe(true);
});

test("the site is cached during a first run that takes longer than 30 s", async ({ app, page }) => {
  await page.clock.install();
  await app.openLink(LONG_LINK.replace("data=file", "data=immune"));
  await expect(app.statusBar).toContainText("Training");
  await page.clock.fastForward(30_000);
  await expect.poll(() => page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe("activated");
  await expect(app.statusBar).toContainText("Training");
});

test("a new build activates on the next visit, uses its own workers, and works offline", async ({ app, site }) => {
  site.setDirectory(createBuild("app-1"));
  await openWithServiceWorker(app);
  const { fingerprint } = await app.runLink(SHORT_LINK, PLAIN_H5AD);
  await app.storeData();
  expect(await getWorkerBuildId(app)).toBe("app-1");

  for (const [buildId, expectedBuildIds] of [
    ["app-2", ["app-1", "app-2"]],
    ["app-3", ["app-2", "app-3"]],
  ]) {
    site.setDirectory(createBuild(buildId));
    await openWithServiceWorker(app);
    await app.triggerRun(() => app.getButton("Open").click());
    expect(await getWorkerBuildId(app)).toBe(buildId);
    await app.page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
    await expect.poll(() => getCachedBuildIds(app)).toEqual(expectedBuildIds);
    const isUpdateComplete = async () => {
      const { installing, waiting, active } = await navigator.serviceWorker.ready;
      return !installing && !waiting && active.state === "activated";
    };
    await expect.poll(() => app.page.evaluate(isUpdateComplete)).toBe(true);
  }

  site.close();
  await app.openLink();
  expect((await app.runLink(SHORT_LINK, PLAIN_H5AD)).fingerprint).toBe(fingerprint);
  expect(await getWorkerBuildId(app)).toBe("app-3");
});

test("a tab of the old build still runs after the server has replaced that build", async ({ app, site, context }) => {
  site.setDirectory(createBuild("app-1"));
  await app.page.goto(`${site.url}#v=unknown`);
  await expect.poll(() => app.page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe("activated");

  site.setDirectory(createBuild("app-2"));
  const newPage = await context.newPage();
  await newPage.goto(`${site.url}#data=file`);
  await expect.poll(() => getCachedBuildIds(app)).toEqual(["app-1", "app-2"]);
  await newPage.close();
  expect((await app.runLink(`${SHORT_LINK}&seed=1,2`, PLAIN_H5AD)).models).toHaveLength(2);
  expect(await getWorkerBuildId(app)).toBe("app-1");
});
