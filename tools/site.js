// Assembles the static site from index.html, www/ and the built modules.

import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/**
 * Writes the site, with all its assets in a directory that is named after their hash, so that no cache can combine
 * files of two builds.
 * @param {string} outputDirectory Its previous content is deleted.
 * @param {string[]} moduleDirectories
 * @param {string} pageHtml
 */
export function writeSite(outputDirectory, moduleDirectories, pageHtml = readFileSync("index.html", "utf8")) {
  rmSync(outputDirectory, { recursive: true, force: true });
  const assetDirectory = join(outputDirectory, "www");
  for (const directory of ["www", ...moduleDirectories]) cpSync(directory, assetDirectory, { recursive: true });

  const fileNames = readdirSync(assetDirectory).sort();
  const hash = createHash("sha256").update(pageHtml);
  for (const fileName of fileNames) hash.update(readFileSync(join(assetDirectory, fileName)));
  const buildName = `app-${hash.digest("hex").slice(0, 12)}`;

  // A service worker controls only its own directory, so it moves up beside the page.
  const serviceWorker = readFileSync("www/offline.js", "utf8")
    .replace('"BUILD"', JSON.stringify(buildName))
    .replace('["FILES"]', JSON.stringify(fileNames.filter((fileName) => fileName !== "offline.js")));
  writeFileSync(join(outputDirectory, "offline.js"), serviceWorker);
  rmSync(join(assetDirectory, "offline.js"));
  renameSync(assetDirectory, join(outputDirectory, buildName));
  writeFileSync(join(outputDirectory, "index.html"), pageHtml.replaceAll('="www/', `="${buildName}/`));
}
