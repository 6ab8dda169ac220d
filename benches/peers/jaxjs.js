// A β-VAE training step (forward pass, backward pass, Adam) in jax-js, compiled as one jit function.
import { defaultDevice, init, jit, nn, numpy as np, random, tree, valueAndGrad } from "@jax-js/jax";

/**
 * @param {boolean} shouldUseGpu
 * @param {import("../shapes.js").NetworkShape} shape
 * @returns {Promise<(stepCount: number) => Promise<number>>} Trains, awaits the device, and returns the last loss.
 */
export async function createTrainer(shouldUseGpu, { inputSize, hiddenSize, batchSize, isRegularized }) {
  const device = shouldUseGpu ? "webgpu" : "wasm";
  if (!(await init(device)).includes(device)) throw new Error(`jax-js could not initialize the ${device} backend.`);
  defaultDevice(device);
  let seed = 0;
  const drawNormal = (shape) => random.normal(random.key(seed++), shape);
  const createDenseLayer = (fanIn, fanOut) => ({
    weights: drawNormal([fanIn, fanOut]).mul(Math.sqrt(2 / (fanIn + fanOut))),
    bias: np.zeros([fanOut]),
  });
  const createHiddenLayer = (fanIn) => ({
    ...createDenseLayer(fanIn, hiddenSize),
    ...(isRegularized && { scale: np.ones([hiddenSize]) }),
  });
  let parameters = {
    encoder1: createHiddenLayer(inputSize),
    encoder2: createHiddenLayer(hiddenSize),
    decoder1: createHiddenLayer(5),
    decoder2: createHiddenLayer(hiddenSize),
    meanHead: createDenseLayer(hiddenSize, 5),
    logVarianceHead: createDenseLayer(hiddenSize, 5),
    outputLayer: createDenseLayer(hiddenSize, inputSize),
  };
  // The noise is drawn once, as for TensorFlow.js, which favors the peer.
  const noise = {
    dropoutMask: drawNormal([batchSize, hiddenSize]).greater(-0.84).astype(np.float32).div(0.8),
    epsilon: drawNormal([batchSize, 5]),
  };
  const batch = random.uniform(random.key(99), [batchSize, inputSize]);
  const applyDenseLayer = (layer, input) => np.dot(input, layer.weights).add(layer.bias);
  const applyHiddenLayer = (layer, input, dropoutMask) => {
    if (!isRegularized) {
      dropoutMask.dispose();
      return nn.leakyRelu(applyDenseLayer(layer, input), 0.3);
    }
    const product = np.dot(input, layer.weights);
    const deviations = product.ref.sub(product.mean(0));
    const zScores = deviations.ref.div(np.sqrt(np.square(deviations).mean(0).add(1e-3)));
    return nn.leakyRelu(zScores.mul(layer.scale).add(layer.bias), 0.3).mul(dropoutMask);
  };
  const computeLoss = (layers, x, { dropoutMask, epsilon }) => {
    const encoding = applyHiddenLayer(
      layers.encoder2,
      applyHiddenLayer(layers.encoder1, x.ref, dropoutMask.ref),
      dropoutMask.ref,
    );
    const mu = applyDenseLayer(layers.meanHead, encoding.ref);
    const logVariance = applyDenseLayer(layers.logVarianceHead, encoding);
    const z = mu.ref.add(np.exp(logVariance.ref.mul(0.5)).mul(epsilon));
    const decoderOutput = applyHiddenLayer(
      layers.decoder2,
      applyHiddenLayer(layers.decoder1, z, dropoutMask.ref),
      dropoutMask,
    );
    const reconstruction = applyDenseLayer(layers.outputLayer, decoderOutput);
    const kl = np.exp(logVariance.ref).add(np.square(mu)).sub(1).sub(logVariance).sum(1).mul(0.5);
    return np
      .square(reconstruction.sub(x))
      .sum(1)
      .mul(0.5)
      .add(np.abs(kl.sub(3)).mul(5))
      .mean();
  };
  // `m` and `v` are Adam's first and second moments (Kingma and Ba 2015).
  const runStep = jit((layers, m, v, learningRate, x, stepNoise) => {
    const [loss, gradients] = valueAndGrad(computeLoss)(tree.ref(layers), x, stepNoise);
    m = tree.map((moment, gradient) => moment.mul(0.9).add(gradient.mul(0.1)), m, tree.ref(gradients));
    v = tree.map((moment, gradient) => moment.mul(0.999).add(np.square(gradient).mul(0.001)), v, gradients);
    const applyUpdate = (weights, m, v) => weights.sub(m.mul(learningRate.ref).div(np.sqrt(v).add(1e-7)));
    layers = tree.map(applyUpdate, layers, tree.ref(m), tree.ref(v));
    learningRate.dispose();
    return [loss, layers, m, v];
  });
  const createMoments = () => tree.map((weights) => np.zeros(weights.shape), parameters);
  let [firstMoments, secondMoments, totalStepCount] = [createMoments(), createMoments(), 0];
  return async (stepCount) => {
    let loss;
    for (let step = 0; step < stepCount; step++) {
      loss?.dispose();
      totalStepCount++;
      const learningRate = np.array((1e-3 * Math.sqrt(1 - 0.999 ** totalStepCount)) / (1 - 0.9 ** totalStepCount));
      [loss, parameters, firstMoments, secondMoments] = runStep(
        parameters,
        firstMoments,
        secondMoments,
        learningRate,
        batch.ref,
        tree.ref(noise),
      );
      // Evaluation is lazy, so this bounds the length of the queue.
      if (step % 10 === 9) await parameters.encoder1.weights.blockUntilReady();
    }
    await parameters.encoder1.weights.ref.sum().data();
    return (await loss.data())[0];
  };
}
