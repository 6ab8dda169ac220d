// Tests that a redirect or an error response never leaves the page broken.

import { readdirSync } from "node:fs";
import { createServer, get } from "node:http";
import { once } from "node:events";

import { PLAIN_H5AD, SHORT_LINK, SITE_DIRECTORY, expect, test as baseTest } from "./support/index.js";

const BUILD_ID = readdirSync(SITE_DIRECTORY).find((entry) => entry.startsWith("app-"));
const LOGIN_PATH = "/login";
const HTML_HEADERS = { "content-type": "text/html", "cache-control": "max-age=3600" };
/** The status and the headers of each faulty response. */
const FAULTS = {
  "a redirect": [302, { location: LOGIN_PATH }],
  "status 503": [503, HTML_HEADERS],
  "a login page": [200, HTML_HEADERS],
};

const test = baseTest.extend({
  /** The site behind a proxy, which sends `site.fault.response` for the requests that `site.fault.matchesRequest`. */
  site: async ({ site }, use) => {
    const server = createServer((request, response) => {
      if (request.url === LOGIN_PATH) return response.writeHead(200, HTML_HEADERS).end("Log in");
      if (proxy.fault?.matchesRequest(request)) {
        proxy.faultCount++;
        return response.writeHead(...proxy.fault.response).end("Log in");
      }
      const forwardResponse = (upstream) => upstream.pipe(response.writeHead(upstream.statusCode, upstream.headers));
      get(site.origin + request.url, forwardResponse).on("error", () => response.destroy());
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const origin = `http://127.0.0.1:${server.address().port}`;
    const close = () => server.close().closeAllConnections();
    const proxy = { origin, url: site.url.replace(site.origin, origin), close, fault: null, faultCount: 0 };
    await use(proxy);
    close();
  },
});

test.use({ serviceWorkers: "allow" });

async function openWithServiceWorker(app) {
  await app.openLink();
  await expect.poll(() => app.page.evaluate(() => navigator.serviceWorker.controller?.state)).toBe("activated");
}

async function expectOfflineRun(app) {
  app.site.close();
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
}

/** Runs in the page. Returns the URLs of the cached responses that are redirects, errors or the login page. */
async function listInvalidResponses() {
  const urls = [];
  for (const cacheName of await caches.keys()) {
    for (const response of await (await caches.open(cacheName)).matchAll()) {
      if (!response.ok || response.redirected || (await response.text()) === "Log in") urls.push(response.url);
    }
  }
  return urls;
}

for (const [faultName, response] of Object.entries(FAULTS)) {
  for (const [targetName, pathSuffix] of Object.entries({ "the page": "/", "an asset": "/worker.js" })) {
    test(`${faultName} for ${targetName} during the installation is not cached`, async ({ app, site, page }) => {
      const matchesRequest = ({ url, headers }) => url.endsWith(pathSuffix) && headers["sec-fetch-mode"] !== "navigate";
      site.fault = { matchesRequest, response };
      await app.openLink();
      await expect.poll(() => site.faultCount).toBeGreaterThan(0);
      const isInstalling = async () => Boolean((await navigator.serviceWorker.getRegistration())?.installing);
      await expect.poll(() => page.evaluate(isInstalling)).toBe(false);
      expect(await page.evaluate(listInvalidResponses)).toEqual([]);
      site.fault = null;
      await openWithServiceWorker(app);
      await expectOfflineRun(app);
    });
  }

  test(`${faultName} for an asset that is fetched on first use is not cached`, async ({ app, site, page }) => {
    const fileName = readdirSync(`${SITE_DIRECTORY}/${BUILD_ID}`).find((name) => /^gpu.*\.js$/.test(name));
    const fetchText = () => page.evaluate(async (path) => (await fetch(path)).text(), `${BUILD_ID}/${fileName}`);
    await openWithServiceWorker(app);
    site.fault = { matchesRequest: ({ url }) => url.endsWith(fileName), response };
    expect(await fetchText()).toBe("Log in");
    site.fault = null;
    expect(await fetchText()).not.toBe("Log in");
    expect(await page.evaluate(listInvalidResponses)).toEqual([]);
  });
}

test("the cached page opens while the server responds with status 503", async ({ app, site }) => {
  await openWithServiceWorker(app);
  site.fault = { matchesRequest: () => true, response: FAULTS["status 503"] };
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
});

test("a redirect of the page is followed, and the page works afterwards", async ({ app, site, page }) => {
  await openWithServiceWorker(app);
  site.fault = { matchesRequest: () => true, response: FAULTS["a redirect"] };
  await page.reload();
  await expect(page.locator("body")).toHaveText("Log in");
  await expectOfflineRun(app);
});

test("invalid responses in the cache of release 0.1.0 are not served", async ({ app, site, page }) => {
  await page.goto(site.origin + LOGIN_PATH);
  site.fault = { matchesRequest: () => true, response: FAULTS["a redirect"] };
  const fillOldCache = async ([scope, buildId]) => {
    const cache = await caches.open(`${scope} app-old`);
    await cache.addAll([scope, `${scope}${buildId}/main.js`, `${scope}${buildId}/worker.js`]);
    await cache.put(`${scope}${buildId}/page.js`, new Response("", { status: 503 }));
  };
  await page.evaluate(fillOldCache, [site.url, BUILD_ID]);
  site.fault = null;
  await openWithServiceWorker(app);
  // Without the current cache, only the invalid responses remain.
  await page.evaluate((cacheName) => caches.delete(cacheName), `${site.url} ${BUILD_ID}`);
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
});
