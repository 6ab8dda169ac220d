// Initializes the page's WebAssembly module, and registers the service worker that caches the site for offline use.

const modulePath = "./page.js";
const MAX_CACHING_DELAY_MS = 30_000;

const registerServiceWorker = () => navigator.serviceWorker?.register("offline.js").catch(console.warn);

// Caching downloads the modules that the first run does not need, so it starts after that run, unless the run is long.
const idlePromise = new Promise((resolve) => addEventListener("unbraid-idle", resolve, { once: true }));

import(modulePath)
  .then((module) => module.default())
  .then(() => Promise.race([idlePromise, new Promise((resolve) => setTimeout(resolve, MAX_CACHING_DELAY_MS))]))
  .then(() => {
    // The connection may have been lost in the meantime.
    addEventListener("online", registerServiceWorker);
    return registerServiceWorker();
  })
  .catch((error) => {
    console.error(error);
    document.getElementById("loading")?.remove();
    document.getElementById("fault")?.removeAttribute("hidden");
  });
