// The Playwright fixtures `site`, `app` and `createApp`.

import { test as baseTest } from "@playwright/test";

import { serve } from "../../../tools/serve.js";
import { AppPage } from "./app-page.js";
import { SITE_DIRECTORY } from "./files.js";

/** The site is served below the root, as on GitHub Pages, so that an absolute asset path fails the tests. */
const BASE_PATH = "/some/course/";

export const test = baseTest.extend({
  /** A server for this test alone. `setDirectory` replaces the files that it serves. */
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern.
  site: async ({}, use) => {
    const mounts = { [BASE_PATH]: SITE_DIRECTORY };
    const { origin, close } = await serve(mounts);
    const setDirectory = (directory) => (mounts[BASE_PATH] = directory);
    await use({ origin, url: origin + BASE_PATH, setDirectory, close });
    close();
  },

  app: async ({ page, site }, use) => {
    const app = await AppPage.create(page, site);
    await use(app);
    app.expectInvariants();
  },

  /** Creates an `AppPage` in a new browser context, which shares no storage with the others. */
  createApp: async ({ browser, site }, use) => {
    const apps = [];
    await use(async () => {
      const context = await browser.newContext();
      const app = await AppPage.create(await context.newPage(), site);
      apps.push(app);
      return app;
    });
    await Promise.all(apps.map((app) => app.context.close()));
    for (const app of apps) app.expectInvariants();
  },
});
