// Lets checkouts share one build cache: `node tools/source-times.js restore|record MANIFEST`.
//
// Cargo detects a change by modification time, so it would recompile every crate in a new clone, and could miss the
// differences in an older checkout. `record` saves the hash and the time of each source file after a command. Before the
// next one, `restore` gives an unchanged file its recorded time, and any other file the current time.

import { hash } from "node:crypto";
import { existsSync, globSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";

const [command, manifestPath] = process.argv.slice(2);
const sourcePaths = globSync(["Cargo.*", "*.toml", "{src,tests,tools}/**/*.{rs,toml,wgsl,json,txt}", "tools/modules.js"]);

/** @param {string} path */
const hashFile = (path) => hash("sha256", readFileSync(path));

if (command === "record") {
  const entries = sourcePaths.map((path) => [path, { digest: hashFile(path), seconds: statSync(path).mtimeMs / 1000 }]);
  writeFileSync(manifestPath, JSON.stringify(Object.fromEntries(entries)));
} else if (existsSync(manifestPath)) {
  const manifest = JSON.parse(readFileSync(manifestPath, "utf8"));
  // The manifest is invalid as soon as the command starts to compile.
  rmSync(manifestPath);
  for (const path of sourcePaths) {
    const seconds = manifest[path]?.digest === hashFile(path) ? manifest[path].seconds : Date.now() / 1000;
    utimesSync(path, seconds, seconds);
  }
}
