// The service worker, which makes the page work offline after one visit. tools/site.js replaces both placeholders.
const BUILD_ID = "BUILD";
const FILE_NAMES = ["FILES"];

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const { scope } = worker.registration;
const CACHE_NAME = `${scope} ${BUILD_ID}`;
const PAGE_TIMEOUT_MS = 4000;

worker.addEventListener("install", (event) => {
  event.waitUntil(cacheBuild());
  worker.skipWaiting();
});

/** Caches the page and its assets. If one is invalid, the installation fails and is retried on the next visit. */
async function cacheBuild() {
  // The GPU worker is cached on its first use instead.
  const assetPaths = FILE_NAMES.filter((name) => !name.startsWith("gpu")).map((name) => `${BUILD_ID}/${name}`);
  const [page, ...assets] = await Promise.all([downloadPage(), ...assetPaths.map(downloadAsset)]);
  const cache = await caches.open(CACHE_NAME);
  await Promise.all([cache.put(scope, page), ...assets.map((asset, index) => cache.put(assetPaths[index], asset))]);
}

/**
 * Returns a copy of the page, because a navigation rejects a response that was redirected. It bypasses the HTTP cache,
 * from which a later navigation would get an invalid response.
 */
async function downloadPage() {
  const response = await fetch(scope, { cache: "no-store" });
  const html = await response.text();
  if (!response.ok || !html.includes(BUILD_ID)) throw new Error(`${scope} is not the page of build ${BUILD_ID}`);
  return new Response(html, { headers: response.headers });
}

/** @param {string} path */
async function downloadAsset(path) {
  const response = await fetchFromNetwork(path);
  if (!isValidAsset(response)) throw new Error(`${path} is a redirect, HTML or an error (status ${response.status})`);
  // An unread body would hold its connection, and stall the other downloads.
  await response.clone().blob();
  return response;
}

/**
 * No asset is HTML, which a proxy or a login page may send in its place with status 200.
 * @param {Response} response
 */
function isValidAsset(response) {
  return response.status === 200 && !response.redirected && !response.headers.get("content-type")?.includes("html");
}

/**
 * Repeats the request after an invalid response, which may have come from the HTTP cache.
 * @param {RequestInfo} request
 */
async function fetchFromNetwork(request) {
  const response = await fetch(request);
  return isValidAsset(response) ? response : fetch(request, { cache: "reload" });
}

worker.addEventListener("activate", (event) => event.waitUntil(activateBuild()));

/** Deletes the caches of older builds, except that of the previous build, which open tabs may still use. */
async function activateBuild() {
  const oldCacheNames = (await caches.keys()).filter((name) => name.startsWith(`${scope} `) && name !== CACHE_NAME);
  await Promise.all(oldCacheNames.slice(0, -1).map((name) => caches.delete(name)));
  await worker.clients.claim();
}

worker.addEventListener("fetch", (event) => {
  const url = event.request.url.split(/[?#]/)[0];
  if (url === scope || url === `${scope}index.html`) {
    event.respondWith(fetchPage(url));
  } else if (url.startsWith(`${scope}app-`)) {
    event.respondWith(fetchAsset(event.request));
  }
});

/**
 * Fetches the page from the network, and falls back to the cache after a network error, a server error or a timeout.
 * The browser follows a redirect itself.
 * @param {string} url
 */
async function fetchPage(url) {
  const signal = AbortSignal.timeout(PAGE_TIMEOUT_MS);
  const response = await fetch(url, { cache: "no-cache", redirect: "manual", signal }).catch(() => Response.error());
  if (response.type !== "error" && response.status < 500) return response;
  return (await caches.match(scope, { cacheName: CACHE_NAME, ignoreVary: true })) ?? response;
}

/**
 * Prefers the caches, because an asset's URL contains the build id and its contents never change.
 * @param {Request} request
 */
async function fetchAsset(request) {
  // The cache of release 0.1.0 may hold an invalid response, also for an asset of a later build.
  for (const cacheName of (await caches.keys()).reverse()) {
    const cachedResponse = await caches.match(request, { cacheName, ignoreVary: true });
    if (cachedResponse && isValidAsset(cachedResponse)) return cachedResponse;
  }
  const response = await fetchFromNetwork(request);
  if (isValidAsset(response)) {
    const responseCopy = response.clone();
    caches
      .open(CACHE_NAME)
      .then((cache) => cache.put(request, responseCopy))
      .catch(console.warn);
  }
  return response;
}
