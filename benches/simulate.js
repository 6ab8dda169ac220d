// Writes deterministic simulated input files.

import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { TEMP_DIRECTORY } from "./temp-directory.js";

const CELL_TYPE_COUNT = 8;

/** Returns a xorshift generator of uniform numbers in [0, 1), with a fixed seed. */
function createRng() {
  let state = 2463534242;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** @type {<T>(length: number, createElement: (index: number) => T) => T[]} */
const createArray = (length, createElement) => Array.from({ length }, (_, index) => createElement(index));

/**
 * Writes a 10x directory and a label table with eight cell types in two conditions. About 10 % of counts are nonzero.
 * @param {number} cellCount
 * @param {number} geneCount
 * @returns {string[]} The file paths.
 */
export function simulateCells(cellCount, geneCount) {
  const drawUniform = createRng();
  const drawFoldChanges = () => createArray(geneCount, () => (drawUniform() < 0.1 ? 5 : 1));
  const baseMeans = createArray(geneCount, () => 0.02 + 0.09 * drawUniform());
  const cellTypeEffects = createArray(CELL_TYPE_COUNT, drawFoldChanges);
  const stimulusEffect = drawFoldChanges();
  /** @param {number} cell */
  const isStimulated = (cell) => Math.floor(cell / CELL_TYPE_COUNT) % 2 === 1;
  let nonzeroCount = 0;
  const matrixEntries = createArray(cellCount, (cell) => {
    const cellTypeEffect = cellTypeEffects[cell % CELL_TYPE_COUNT];
    const lines = [];
    for (let gene = 0; gene < geneCount; gene++) {
      const mean = baseMeans[gene] * cellTypeEffect[gene] * (isStimulated(cell) ? stimulusEffect[gene] : 1);
      let count = 0;
      while (drawUniform() < mean / (1 + mean)) count++;
      if (count > 0) lines.push(`${gene + 1} ${cell + 1} ${count}\n`);
    }
    nonzeroCount += lines.length;
    return lines.join("");
  });
  /** @param {number} cell */
  const formatLabels = (cell) => `cell${cell},type${cell % CELL_TYPE_COUNT},${isStimulated(cell) ? "stim" : "ctrl"}\n`;
  const matrixHeader = `%%MatrixMarket matrix coordinate integer general\n${geneCount} ${cellCount} ${nonzeroCount}\n`;
  const linesByFileName = {
    "matrix.mtx": [matrixHeader, ...matrixEntries],
    "barcodes.tsv": createArray(cellCount, (cell) => `cell${cell}\n`),
    "features.tsv": createArray(geneCount, (gene) => `id${gene}\tgene${gene}\tGene Expression\n`),
    "labels.csv": ["barcode,cell_type,condition\n", ...createArray(cellCount, formatLabels)],
  };
  const outputDirectory = join(TEMP_DIRECTORY, `${cellCount}x${geneCount}`);
  mkdirSync(outputDirectory, { recursive: true });
  return Object.entries(linesByFileName).map(([fileName, lines]) => {
    const path = join(outputDirectory, fileName);
    writeFileSync(path, lines.join(""));
    return path;
  });
}

/**
 * Writes a CSV table of log expression without zeros, with a row for each cell and a column of eight cell types.
 * @param {number} cellCount
 * @param {number} geneCount
 * @returns {string} The file path.
 */
export function simulateDenseTable(cellCount, geneCount) {
  const drawUniform = createRng();
  const cellTypeMeans = createArray(CELL_TYPE_COUNT, () => createArray(geneCount, () => 4 + 2 * drawUniform()));
  const path = join(TEMP_DIRECTORY, `dense-${cellCount}x${geneCount}.csv`);
  writeFileSync(path, `cell,cell_type,${createArray(geneCount, (gene) => `gene${gene}`).join(",")}\n`);
  for (let cell = 0; cell < cellCount; cell++) {
    const values = cellTypeMeans[cell % CELL_TYPE_COUNT].map((mean) => (mean + 3 * drawUniform()).toFixed(3));
    appendFileSync(path, `cell${cell},type${cell % CELL_TYPE_COUNT},${values.join(",")}\n`);
  }
  return path;
}

/**
 * Writes an .npy file of firing rates. Each neuron is a noisy linear mixture of three signals: a sinusoid in time, a
 * half sine scaled by the stimulus, and a ramp scaled by the decision.
 * @param {number[]} shape The numbers of neurons, stimuli, decisions, time bins and trials.
 * @returns {string} The file path.
 */
export function simulateNeurons(shape) {
  const [neuronCount, stimulusCount, decisionCount, binCount, trialCount] = shape;
  const meanCount = stimulusCount * decisionCount * binCount;
  const drawUniform = createRng();
  const path = join(TEMP_DIRECTORY, "neurons.npy");
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(", ")}), }`.padEnd(117) + "\n";
  writeFileSync(path, `\x93NUMPY\x01\x00${String.fromCharCode(header.length, 0)}${header}`, "latin1");
  for (let neuron = 0; neuron < neuronCount; neuron++) {
    const [timeWeight, stimulusWeight, decisionWeight] = createArray(3, () => 2 * drawUniform() - 1);
    const rates = new Float32Array(meanCount * trialCount);
    for (let meanIndex = 0; meanIndex < meanCount; meanIndex++) {
      const [condition, time] = [Math.floor(meanIndex / binCount), (meanIndex % binCount) / binCount];
      const [stimulus, decision] = [Math.floor(condition / decisionCount) / stimulusCount, condition % decisionCount];
      const mean =
        timeWeight * Math.sin(9 * time) +
        stimulusWeight * stimulus * Math.sin(Math.PI * time) +
        decisionWeight * decision * time;
      for (let trial = 0; trial < trialCount; trial++) {
        rates[meanIndex * trialCount + trial] = 3 + mean + 3 * drawUniform();
      }
    }
    appendFileSync(path, new Uint8Array(rates.buffer));
  }
  return path;
}
