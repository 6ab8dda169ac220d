// Fails if a crate depends on one outside its layers, or if the modules of a crate import each other in a cycle.

import { execFileSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { sep } from "node:path";

/**
 * The crates that each crate may use. It may also use whatever those may use.
 * @type {Record<string, string[]>}
 */
const LAYERS = {
  core: [],
  math: ["core"],
  api: ["core"],
  data: ["math", "api"],
  formats: ["data"],
  analysis: ["data"],
  nn: ["math"],
  gpu: ["nn"],
  engine: ["formats", "analysis", "nn"],
  rpc: ["core"],
  "cpu-worker": ["engine", "rpc"],
  "gpu-worker": ["gpu", "rpc"],
  app: ["api", "rpc"],
  bindgen: [],
  unbraid: ["engine", "gpu"],
};

/**
 * @param {string} crate
 * @returns {string[]}
 */
function listAllowedCrates(crate) {
  return (LAYERS[crate] ?? []).flatMap((dependency) => [dependency, ...listAllowedCrates(dependency)]);
}

function findLayerViolations() {
  const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { encoding: "utf8" });
  /** @type {{ packages: { name: string, dependencies: { name: string, kind: string | null }[] }[] }} */
  const { packages } = JSON.parse(metadata);
  return packages.flatMap(({ name, dependencies }) => {
    const crate = name.replace("unbraid-", "");
    const allowedNames = listAllowedCrates(crate).map((dependency) => `unbraid-${dependency}`);
    const isRestricted = (/** @type {string} */ name) => name.startsWith("unbraid") || (name.startsWith("burn") && crate !== "gpu");
    return dependencies
      .filter((dependency) => dependency.kind !== "dev" && isRestricted(dependency.name) && !allowedNames.includes(dependency.name))
      .map((dependency) => `${name} must not depend on ${dependency.name}`);
  });
}

/**
 * Returns every path in Rust `source`, with `a::{b, c}` expanded to `a::b` and `a::c`.
 * @param {string} source
 */
function listPaths(source) {
  const importGroup = /((?:\w+::)+)\{([^{}]*)\}/g;
  let code = source.replaceAll(/\/\/.*/g, "");
  while (code.match(importGroup)) {
    code = code.replaceAll(importGroup, (_, prefix, items) => items.replaceAll(/(^|,)\s*(?=\w)/g, `$1${prefix}`));
  }
  return (code.match(/\$?\w+(::\w+)+/g) ?? []).map((path) => path.split("::"));
}

/**
 * Returns the modules that each module of `crate` imports, by path. The root module has the path `crate`.
 * @param {string} crate
 */
function buildImportGraph(crate) {
  const toModulePath = (/** @type {string} */ file) => ["crate", ...file.replace(/(\b(lib|main|mod))?\.rs$/, "").split(sep).filter(Boolean)];
  const files = globSync("**/*.rs", { cwd: `src/${crate}` });
  const moduleNames = new Set(files.map((file) => toModulePath(file).join("::")));
  return new Map(
    files.map((file) => {
      const modulePath = toModulePath(file);
      const importedNames = listPaths(readFileSync(`src/${crate}/${file}`, "utf8")).map((segments) => {
        const path = segments[0] === "crate" ? [] : [...modulePath];
        for (const segment of segments) {
          if (segment === "super") path.pop();
          else if (moduleNames.has([...path, segment].join("::"))) path.push(segment);
          else if (segment !== "self") break;
        }
        return path.join("::");
      });
      return [modulePath.join("::"), new Set(importedNames.filter((name) => name !== modulePath.join("::")))];
    }),
  );
}

/** @param {string} crate */
function findModuleCycles(crate) {
  const graph = buildImportGraph(crate);
  const visitedNames = new Set();
  /** @type {(name: string, ancestors: string[]) => string[]} */
  const visitModule = (name, ancestors) => {
    if (ancestors.includes(name)) return [`${crate} has a cycle: ${[...ancestors.slice(ancestors.indexOf(name)), name].join(" → ")}`];
    if (visitedNames.has(name)) return [];
    visitedNames.add(name);
    return [...(graph.get(name) ?? [])].flatMap((importedName) => visitModule(importedName, [...ancestors, name]));
  };
  return [...graph.keys()].flatMap((name) => visitModule(name, []));
}

const violations = [...findLayerViolations(), ...Object.keys(LAYERS).flatMap(findModuleCycles)];
violations.forEach((violation) => console.error(violation));
process.exitCode = violations.length > 0 ? 1 : 0;
