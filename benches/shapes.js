// The network shapes whose training step is timed. All have five latents.

/**
 * @typedef {object} NetworkShape
 * @property {number} inputSize
 * @property {number} hiddenSize
 * @property {number} batchSize
 * @property {boolean} isRegularized Uses batch norm and dropout, and trains on genes instead of principal components.
 */

/** @satisfies {Record<string, NetworkShape>} */
export const SHAPES = {
  quick: { inputSize: 50, hiddenSize: 64, batchSize: 128, isRegularized: false },
  genes: { inputSize: 2000, hiddenSize: 128, batchSize: 128, isRegularized: true },
  paper: { inputSize: 14053, hiddenSize: 800, batchSize: 32, isRegularized: true },
};

/**
 * Returns the link settings that select this shape.
 * @param {NetworkShape} shape
 */
export function formatShapeLink({ inputSize, hiddenSize, batchSize, isRegularized }) {
  const inputSettings = isRegularized ? "preset=paper&pcs=0" : `preset=quick&pcs=${inputSize}`;
  return `${inputSettings}&hidden=${hiddenSize}&batch=${batchSize}&latents=5`;
}

/**
 * Returns the number of genes to simulate for this shape.
 * @param {NetworkShape} shape
 */
export const getGeneCount = ({ inputSize, isRegularized }) => (isRegularized ? inputSize : 2000);
