// Repeats measurements and reduces them to medians.

export const ROUND_COUNT = Math.max(1, Number(process.env.UNBRAID_ROUNDS) || 3);

/** @param {number[]} values */
export function computeMedian(values) {
  const sortedValues = values.toSorted((left, right) => left - right);
  return (sortedValues[(values.length - 1) >> 1] + sortedValues[values.length >> 1]) / 2;
}

/**
 * Calls the `samplers` in round-robin order, so that a change in system load affects all of them.
 * @template {Record<string, number>} Sample
 * @param {(() => Promise<Sample>)[]} samplers
 * @returns {Promise<Sample[]>} For each sampler, the median of each field over `ROUND_COUNT` samples.
 */
export async function collectInterleavedSamples(samplers) {
  const sampleLists = samplers.map(() => /** @type {Sample[]} */ ([]));
  for (let roundIndex = 0; roundIndex < ROUND_COUNT; roundIndex++) {
    for (const [index, takeSample] of samplers.entries()) sampleLists[index].push(await takeSample());
  }
  return sampleLists.map((samples) => {
    const medians = Object.keys(samples[0]).map((key) => [key, computeMedian(samples.map((sample) => sample[key]))]);
    return Object.fromEntries(medians);
  });
}
