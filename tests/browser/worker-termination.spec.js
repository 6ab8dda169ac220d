// Tests of workers that end or stop responding without an error event.

import { LONG_LINK, PLAIN_H5AD, SHORT_LINK, expect, test } from "./support/index.js";

const TRAINING_PATTERN = /Training \d+ %, .* left/;

/** Runs in a worker. A broadcast message `[workerName, faultName]` injects that fault into that worker. */
function installFaultInjector({ hasLocks }) {
  const blockThread = (durationMs) => {
    for (const endTime = performance.now() + durationMs; performance.now() < endTime; );
  };
  const faults = { close: () => self.close(), block: () => blockThread(6000), hang: () => blockThread(Infinity) };
  new BroadcastChannel("test").onmessage = ({ data: [workerName, faultName] }) => {
    if (workerName === self.name) faults[faultName]();
  };
  Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 });
  if (!hasLocks) delete Object.getPrototypeOf(navigator).locks;
}

/** Starts a sweep, which runs in job workers. */
async function startSweep(app, hasLocks = true) {
  app.setWorkerPrelude(installFaultInjector, { hasLocks });
  await app.openLink(`${LONG_LINK}&seed=1,2`);
  await app.dropFiles(PLAIN_H5AD);
  await expect(app.statusBar).toContainText(TRAINING_PATTERN);
}

async function expectRestart(app) {
  await app.getButton("Start").click();
  await expect(app.statusBar).toContainText(TRAINING_PATTERN);
  await app.page.getByText("Advanced settings").click();
  await app.submitField("Steps", "60");
  await app.waitForSuccess();
  expect((await app.downloadReport()).models).toHaveLength(2);
}

for (const workerName of ["engine", "cpu"]) {
  test(`a run fails when the ${workerName} worker ends without an error, and can start again`, async ({ app }) => {
    await startSweep(app);
    await app.broadcastToWorkers([workerName, "close"]);
    await expect(app.alert).toContainText("stopped unexpectedly");
    await app.expectResponsivePage();
    await expectRestart(app);
  });

  for (const faultName of ["hang", "close"]) {
    test(`Reset recovers from fault ${faultName} in the ${workerName} worker without Web Locks`, async ({ app }) => {
      await startSweep(app, false);
      await app.broadcastToWorkers([workerName, faultName]);
      await app.getButton("Reset").click();
      await expectRestart(app);
    });
  }
}

test("a run fails when the engine worker is terminated while its module loads", async ({ app, page, context }) => {
  await page.addInitScript(() => {
    window.Worker = class extends Worker {
      constructor(...args) {
        super(...args);
        this.addEventListener("message", () => this.terminate(), { once: true });
      }
    };
  });
  await context.route("**/cpu_bg.wasm", () => {});
  await app.openLink("data=immune&steps=60");
  await expect(app.alert).toContainText("stopped unexpectedly");
});

test("a worker that ends while it is idle is replaced", async ({ app, page }) => {
  app.setWorkerPrelude(installFaultInjector, { hasLocks: true });
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  await app.waitForStoreCount("runs", 1);
  await app.broadcastToWorkers(["engine", "close"]);
  await expect.poll(() => page.evaluate(() => navigator.locks.query())).toEqual({ held: [], pending: [] });
  await app.triggerRun(() => app.submitField("β", "2"));
});

test("a long synchronous step is not taken for the end of a worker", async ({ app }) => {
  app.setWorkerPrelude(installFaultInjector, { hasLocks: true });
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  await app.broadcastToWorkers(["engine", "block"]);
  await app.triggerRun(() => app.submitField("β", "2"));
});

test("a run is saved if Reset follows it at once", async ({ app, page }) => {
  await app.openLink();
  await page.evaluate(async () => {
    await unbraid.run("data=trajectory&steps=60");
    [...document.querySelectorAll(".status button")].find((button) => button.textContent === "Reset").click();
  });
  await app.waitForStoreCount("runs", 1);
});
