// Serves the site with a debug build of the page, and rebuilds it when a source file changes: `node tools/dev.js PORT`.

import { readFileSync, watch } from "node:fs";
import { sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { buildDebugPage, buildModules } from "./modules.js";
import { serveDirectory } from "./serve.js";
import { writeSite } from "./site.js";

const SITE_DIRECTORY = "target/dev-site";
const POLL_INTERVAL_MS = 200;
const RELOAD_SCRIPT = '<script type="module" src="www/live-reload.js"></script>';

let isSiteStale = true;
let areWorkersStale = true;
/** @type {string[]} */
let workerDirectories = [];

async function rebuildSite() {
  if (areWorkersStale) {
    areWorkersStale = false;
    ({ workerDirectories } = await buildModules().catch((error) => {
      areWorkersStale = true;
      throw error;
    }));
  }
  const pageDirectory = await buildDebugPage();
  const pageHtml = readFileSync("index.html", "utf8").replace("</head>", `${RELOAD_SCRIPT}</head>`);
  writeSite(SITE_DIRECTORY, [pageDirectory, ...workerDirectories, "tools/live-reload"], pageHtml);
}

watch("src", { recursive: true }, (_, path) => {
  isSiteStale = true;
  areWorkersStale ||= !path?.startsWith(`app${sep}`);
});
watch("www", () => (isSiteStale = true));
watch(".", (_, path) => {
  const isManifestChanged = Boolean(path?.startsWith("Cargo."));
  areWorkersStale ||= isManifestChanged;
  isSiteStale ||= isManifestChanged || path === "index.html";
});

const { origin } = await serveDirectory(SITE_DIRECTORY, Number(process.argv[2]));
for (;;) {
  if (isSiteStale) {
    isSiteStale = false;
    const startTime = performance.now();
    await rebuildSite().then(
      () => console.log(`Built in ${((performance.now() - startTime) / 1000).toFixed(1)} s. Unbraid is at ${origin}/`),
      (error) => console.error(error.message),
    );
  }
  await sleep(POLL_INTERVAL_MS);
}
