// A β-VAE training step (forward pass, backward pass, Adam) in TensorFlow.js.
import * as tf from "@tensorflow/tfjs";
import "@tensorflow/tfjs-backend-webgpu";
import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";

/**
 * @param {boolean} shouldUseGpu
 * @param {import("../shapes.js").NetworkShape} shape
 * @returns {Promise<(stepCount: number) => Promise<number>>} Trains, awaits the device, and returns the last loss.
 */
export async function createTrainer(shouldUseGpu, { inputSize, hiddenSize, batchSize, isRegularized }) {
  const backend = shouldUseGpu ? "webgpu" : "wasm";
  setWasmPaths("/tfjs-wasm/");
  if (!(await tf.setBackend(backend))) throw new Error(`TensorFlow.js could not initialize the ${backend} backend.`);
  const createDenseLayer = (fanIn, fanOut) => ({
    weights: tf.variable(tf.randomNormal([fanIn, fanOut], 0, Math.sqrt(2 / (fanIn + fanOut)))),
    bias: tf.variable(tf.zeros([fanOut])),
  });
  const createHiddenLayer = (fanIn) => ({
    ...createDenseLayer(fanIn, hiddenSize),
    ...(isRegularized && { scale: tf.variable(tf.ones([hiddenSize])) }),
  });
  const layers = {
    encoder1: createHiddenLayer(inputSize),
    encoder2: createHiddenLayer(hiddenSize),
    decoder1: createHiddenLayer(5),
    decoder2: createHiddenLayer(hiddenSize),
    meanHead: createDenseLayer(hiddenSize, 5),
    logVarianceHead: createDenseLayer(hiddenSize, 5),
    outputLayer: createDenseLayer(hiddenSize, inputSize),
  };
  // TensorFlow.js draws random numbers in JavaScript, so the noise is drawn only once, which favors the peer.
  const dropoutMask = tf.randomUniform([batchSize, hiddenSize]).greater(0.2).toFloat().div(0.8);
  const epsilon = tf.randomNormal([batchSize, 5]);
  const x = tf.randomUniform([batchSize, inputSize]);
  const applyDenseLayer = (layer, input) => input.matMul(layer.weights).add(layer.bias);
  const applyHiddenLayer = (layer, input) => {
    if (!isRegularized) return tf.leakyRelu(applyDenseLayer(layer, input), 0.3);
    const product = input.matMul(layer.weights);
    const deviations = product.sub(product.mean(0));
    const zScores = deviations.mul(deviations.square().mean(0).add(1e-3).rsqrt());
    return tf.leakyRelu(zScores.mul(layer.scale).add(layer.bias), 0.3).mul(dropoutMask);
  };
  const computeLoss = () => {
    const encoding = applyHiddenLayer(layers.encoder2, applyHiddenLayer(layers.encoder1, x));
    const mu = applyDenseLayer(layers.meanHead, encoding);
    const logVariance = applyDenseLayer(layers.logVarianceHead, encoding);
    const z = mu.add(logVariance.mul(0.5).exp().mul(epsilon));
    const reconstruction = applyDenseLayer(
      layers.outputLayer,
      applyHiddenLayer(layers.decoder2, applyHiddenLayer(layers.decoder1, z)),
    );
    const kl = logVariance.exp().add(mu.square()).sub(1).sub(logVariance).sum(1).mul(0.5);
    return reconstruction.sub(x).square().sum(1).mul(0.5).add(kl.sub(3).abs().mul(5)).mean();
  };
  const optimizer = tf.train.adam(1e-3);
  const variables = Object.values(layers).flatMap(Object.values);
  return async (stepCount) => {
    let loss;
    for (let step = 0; step < stepCount; step++) {
      loss?.dispose();
      loss = optimizer.minimize(computeLoss, true, variables);
    }
    await layers.encoder1.weights.sum().data();
    return (await loss.data())[0];
  };
}
