// Compiles the WebAssembly modules and generates their JavaScript bindings.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

const TARGET_DIRECTORY = process.env.CARGO_TARGET_DIR ?? "target";
const WASM_TARGET = "wasm32-unknown-unknown";
/** The WebAssembly features that every supported browser has. */
const WASM_FEATURES = ["simd", "bulk-memory", "multivalue", "mutable-globals", "nontrapping-float-to-int", "reference-types", "sign-ext"];

/**
 * @param {string} command
 * @param {string[]} commandArguments
 */
async function runCommand(command, ...commandArguments) {
  const [exitCode] = await once(spawn(command, commandArguments, { stdio: "inherit" }), "exit");
  if (exitCode !== 0) throw new Error(`${command} ${commandArguments.join(" ")} exited with code ${exitCode}`);
}

/**
 * @param {string} profile
 * @param {string[]} targetOptions
 */
function compileWasm(profile, ...targetOptions) {
  return runCommand("cargo", "build", "--locked", "--target", WASM_TARGET, "--profile", profile, ...targetOptions);
}

/** @param {string} path */
function getModificationTime(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** @type {Promise<void> | undefined} */
let bindgenBuild;

function compileBindgen() {
  return (bindgenBuild ??= runCommand("cargo", "build", "--locked", "--package", "unbraid-bindgen"));
}

/**
 * Generates the bindings of a compiled module and optimizes it, unless the output is newer than its sources.
 * @param {string} modulePath Relative to the target's directory, without the extension.
 * @param {string[]} optimizationOptions The options of wasm-opt, which is skipped without any.
 * @returns {Promise<string>} The directory with NAME.js, NAME_bg.wasm and any modules that are fetched on first use.
 */
async function packageModule(modulePath, ...optimizationOptions) {
  const inputPath = join(TARGET_DIRECTORY, WASM_TARGET, `${modulePath}.wasm`);
  const outputDirectory = join(TARGET_DIRECTORY, "modules", modulePath);
  const sourceTimes = [inputPath, import.meta.filename, "tools/bindgen/main.rs"].map(getModificationTime);
  if (getModificationTime(outputDirectory) > Math.max(...sourceTimes)) return outputDirectory;

  await compileBindgen();
  const stagingDirectory = `${outputDirectory}.staging`;
  // The names of the shared modules vary between builds.
  rmSync(stagingDirectory, { recursive: true, force: true });
  await runCommand(join(TARGET_DIRECTORY, "debug/bindgen"), inputPath, stagingDirectory);
  if (optimizationOptions.length > 0) {
    const featureOptions = ["--mvp-features", ...WASM_FEATURES.map((feature) => `--enable-${feature}`)];
    for (const path of globSync(join(stagingDirectory, "*.wasm"))) {
      // The instances of a generic function become adjacent, and so lie within gzip's window of 32 kB.
      const passOptions = [...optimizationOptions, "--reorder-functions-by-name"];
      // Its output is shown only if it fails, because it warns about the name section of every split module.
      await promisify(execFile)("wasm-opt", [...passOptions, ...featureOptions, path, "--output", path]);
    }
  }
  rmSync(outputDirectory, { recursive: true, force: true });
  renameSync(stagingDirectory, outputDirectory);
  return outputDirectory;
}

/** Builds the page and the two workers, and returns their directories. */
export async function buildModules() {
  // The GPU worker is a separate invocation, so that its dependencies enable no features in the other modules.
  const cpuBuild = compileWasm("release", "--package", "unbraid-app", "--package", "unbraid-cpu-worker");
  const gpuBuild = compileWasm("gpu", "--package", "unbraid-gpu-worker");
  const [pageDirectory, cpuDirectory, gpuDirectory] = await Promise.all([
    // Similar functions compress better than the thunks that would merge them.
    cpuBuild.then(() => packageModule("release/page", "-Oz", "--skip-pass=merge-similar-functions")),
    cpuBuild.then(() => packageModule("release/cpu", "-O1")),
    gpuBuild.then(() => packageModule("gpu/gpu", "-O1")),
    compileBindgen(),
  ]);
  return { pageDirectory, workerDirectories: [cpuDirectory, gpuDirectory] };
}

/** Builds the page incrementally and without optimization, and returns its directory. */
export async function buildDebugPage() {
  await compileWasm("dev", "--package", "unbraid-app");
  return packageModule("debug/page");
}

/** Builds the module that runs the kernel tests in a browser, and returns its directory. */
export async function buildKernelCases() {
  // Optimizing the linked runtime would take minutes.
  const targetOptions = ["--package", "unbraid-gpu-worker", "--example", "kernel_cases"];
  await runCommand("cargo", "rustc", "--locked", "--target", WASM_TARGET, "--profile", "gpu", ...targetOptions, "--", "-Copt-level=0");
  return packageModule("gpu/examples/kernel_cases");
}
