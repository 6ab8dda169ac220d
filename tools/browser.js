// Chromium helpers that the browser tests and the benchmark share.

import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

export const CHROMIUM_FLAGS = [
  "--enable-unsafe-webgpu",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
];

/**
 * Copies `sourceDirectory` to `outputDirectory`, and prepends `preludeCode` to every worker.js in the copy. Playwright's
 * request routing cannot do this, because it does not intercept the scripts of nested workers.
 * @param {string} sourceDirectory
 * @param {string} outputDirectory
 * @param {string} preludeCode
 * @returns {string} `outputDirectory`
 */
export function copyWithWorkerPrelude(sourceDirectory, outputDirectory, preludeCode) {
  cpSync(sourceDirectory, outputDirectory, { recursive: true });
  for (const relativePath of readdirSync(outputDirectory, { recursive: true, encoding: "utf8" })) {
    const path = join(outputDirectory, relativePath);
    if (basename(path) === "worker.js") writeFileSync(path, `${preludeCode}\n${readFileSync(path)}`);
  }
  return outputDirectory;
}
