// Measures how long the command line takes to read a file, compared with Python's readers.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { BENCHES_DIRECTORY } from "../browser.js";
import { NOT_MEASURED_TEXT, formatSpeedup, printTable } from "../markdown.js";
import { collectInterleavedSamples } from "../measure.js";
import { simulateCells, simulateDenseTable } from "../simulate.js";
import { TEMP_DIRECTORY } from "../temp-directory.js";

/** The whole file is read, and the stages that follow are short. */
const LINK = "method=pca&latents=2&subset=200&genes=100";
const MIN_SPEEDUP = 2;
const OUTPUT_OPTIONS = /** @type {const} */ ({ encoding: "utf8", maxBuffer: 2 ** 30, stdio: "pipe" });

/** Builds the optimized command line, and returns its path. */
function buildCommandLine() {
  const cargoArguments = ["build", "--release", "--locked", "--bin", "unbraid", "--message-format", "json"];
  const output = execFileSync("cargo", cargoArguments, { ...OUTPUT_OPTIONS, cwd: join(BENCHES_DIRECTORY, "..") });
  const lines = output.trim().split("\n");
  return lines.map((line) => JSON.parse(line).executable).findLast(Boolean);
}

/** @param {string[]} scriptArguments */
function runPython(...scriptArguments) {
  const scriptPath = join(BENCHES_DIRECTORY, "peers/read_file.py");
  return execFileSync(process.env.UNBRAID_PYTHON || "python3", [scriptPath, ...scriptArguments], OUTPUT_OPTIONS);
}

/**
 * Returns the error's last line if Python lacks a package, and otherwise `undefined`.
 * @param {string} matrixPath
 * @param {string} storePath
 */
function tryWriteZarrStore(matrixPath, storePath) {
  try {
    runPython("write-zarr", matrixPath, storePath);
  } catch (error) {
    return String(error).trim().split("\n").at(-1);
  }
}

export async function benchmarkReading() {
  const executablePath = buildCommandLine();
  const matrixPaths = simulateCells(50_000, 2000).slice(0, 3);
  const storePath = join(TEMP_DIRECTORY, "cells.zarr");
  const pythonError = tryWriteZarrStore(matrixPaths[0], storePath);
  const inputs = [
    { label: "CSV, 5,000 × 4,000, dense", format: "csv", paths: [simulateDenseTable(5000, 4000)] },
    { label: "10x MatrixMarket, 50,000 × 2,000", format: "mtx", paths: matrixPaths },
    ...(pythonError ? [] : [{ label: "AnnData Zarr, 50,000 × 2,000", format: "zarr", paths: [storePath] }]),
  ];
  const rows = [];
  for (const { label, format, paths } of inputs) {
    const sampleUnbraid = async () => {
      const report = JSON.parse(execFileSync(executablePath, ["run", LINK, ...paths], OUTPUT_OPTIONS));
      return { seconds: Number(report.seconds.read) };
    };
    const samplePython = async () => ({ seconds: Number(runPython(format, paths[0])) });
    const [own, peer] = await collectInterleavedSamples(pythonError ? [sampleUnbraid] : [sampleUnbraid, samplePython]);
    const peerCells = peer && [peer.seconds, ...formatSpeedup(peer.seconds / own.seconds, MIN_SPEEDUP)];
    rows.push([label, own.seconds, ...(peerCells ?? [NOT_MEASURED_TEXT])]);
  }
  printTable(
    "Reading a simulated file of cells × genes (s)",
    [["input", "Unbraid", "Python", "speedup", "target"], ...rows],
    `Unbraid's time is the report's \`seconds.read\` on the command line, which includes hashing the data and selecting
    the factors. Python's is that of \`pandas.read_csv\`, \`scipy.io.mmread\` with the conversion to CSR, or
    \`anndata.read_zarr\`, without the imports. Both may use all cores.
    ${pythonError ? `Python did not run: \`${pythonError}\`.` : ""}`,
  );
}
