// Tests that the page reports each failure, preserves its data and saved runs, and can run again.

import {
  LONG_LINK,
  PLAIN_H5AD,
  SHORT_LINK,
  SITE_DIRECTORY,
  createCellCsv,
  createCountColumns,
  enforceDefaultLimits,
  expect,
  getFixturePath,
  removeWebGpu,
  test,
  writeTempFile,
} from "./support/index.js";

const WEBGPU_LINK = "data=file&steps=20&hidden=16&batch=16&pcs=10&device=webgpu";

async function expectRecovery(app) {
  await app.expectResponsivePage();
  expect((await app.runLink(`${SHORT_LINK}&seed=9`, PLAIN_H5AD)).models[0].latent).toHaveLength(60);
  await app.waitForSuccess();
  await expect(app.alert).toBeHidden();
}

test.describe("WebGPU failures", () => {
  const PRELUDES_BY_REASON = {
    "no WebGPU": removeWebGpu,
    "no WebGPU adapter": () => (GPU.prototype.requestAdapter = async () => null),
    "timestamp-query": () => {
      const { get } = Object.getOwnPropertyDescriptor(GPUAdapter.prototype, "features");
      Object.defineProperty(GPUAdapter.prototype, "features", {
        get() {
          return new Set([...get.call(this)].filter((feature) => feature !== "timestamp-query"));
        },
      });
    },
    "GPU was lost or failed": () => {
      GPUAdapter.prototype.requestDevice = () => Promise.reject(new DOMException("No device", "OperationError"));
    },
  };

  for (const [reason, prelude] of Object.entries(PRELUDES_BY_REASON)) {
    test(`a run falls back to the CPU and gives the reason: ${reason}`, async ({ app }) => {
      app.setWorkerPrelude(prelude);
      await app.openLink();
      expect((await app.runLink(WEBGPU_LINK, PLAIN_H5AD)).device).toBe("cpu");
      await expect(app.statusBar).toContainText(new RegExp(`On the CPU because .*${reason}`));
      await expectRecovery(app);
    });
  }

  test("a run falls back to the CPU when the GPU worker cannot be fetched", async ({ app, context }) => {
    await context.route("**/gpu_bg.wasm", (route) => route.abort());
    await app.openLink();
    expect((await app.runLink(WEBGPU_LINK, PLAIN_H5AD)).device).toBe("cpu");
    await expect(app.statusBar).toContainText("could not be loaded");
    await expectRecovery(app);
  });

  test("runs succeed within the default WebGPU limits", async ({ app }) => {
    app.setWorkerPrelude(enforceDefaultLimits);
    await app.openLink();
    for (const link of [
      `${WEBGPU_LINK}&seed=1,2`,
      "data=file&method=dpca&lambda=1e-5&shuffles=2&splits=2&device=webgpu",
    ]) {
      const report = await app.runLink(link, PLAIN_H5AD);
      expect(report.device, report.device_reason).toBe("webgpu");
    }
    await expectRecovery(app);
  });

  test("a run continues on the CPU and reports the cause when the device is lost", async ({ app }) => {
    app.setWorkerPrelude(() => {
      const { requestDevice } = GPUAdapter.prototype;
      GPUAdapter.prototype.requestDevice = async function (descriptor) {
        const device = await requestDevice.call(this, descriptor);
        new BroadcastChannel("test").onmessage = () => device.destroy();
        return device;
      };
    });
    await app.openLink();
    const link = WEBGPU_LINK.replace("steps=20", "steps=3000");
    const call = await app.startCall(link, [PLAIN_H5AD]);
    await app.waitForTraining();
    await expect(app.statusBar).toContainText("On WebGPU");
    await app.broadcastToWorkers();
    const { value: report, message } = await call.waitForResult();
    expect(message).toBeUndefined();
    expect([report.device, app.getUrlSetting("device")]).toEqual(["cpu", "cpu"]);
    await expect(app.statusBar).toContainText(/On the CPU because .*lost/);
    await app.expectResponsivePage();
    expect((await app.runLink(report.link, PLAIN_H5AD)).fingerprint).toBe(report.fingerprint);
    expect((await app.runLink(WEBGPU_LINK, PLAIN_H5AD)).device).toBe("webgpu");
  });
});

test.describe("worker failures", () => {
  /** Runs in a worker. A broadcast message `[workerName, faultName]` injects that fault into that worker. */
  function installFaultInjector() {
    let memory;
    const { instantiateStreaming } = WebAssembly;
    WebAssembly.instantiateStreaming = async (...args) => {
      const instantiation = await instantiateStreaming(...args);
      ({ memory } = instantiation.instance.exports);
      return instantiation;
    };
    const postOriginalMessage = self.postMessage.bind(self);
    const faults = {
      throwError() {
        throw new Error("injected fault");
      },
      // The Rust code panics if it cannot post a response. The panic message is a string, and is still delivered.
      triggerPanic() {
        self.postMessage = (message, ...args) => {
          if (typeof message !== "string") throw new Error("injected fault");
          postOriginalMessage(message, ...args);
        };
      },
      // Grows the memory to the 4 GiB maximum without writing to it, so that the next growth fails.
      exhaustMemory() {
        memory.grow(65536 - memory.buffer.byteLength / 65536);
      },
    };
    new BroadcastChannel("test").onmessage = ({ data: [workerName, faultName] }) => {
      if (workerName === self.name) faults[faultName]();
    };
    Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 });
  }

  async function saveInitialRun(app) {
    app.setWorkerPrelude(installFaultInjector);
    await app.loadRun(SHORT_LINK, PLAIN_H5AD);
    await app.waitForStoreCount("runs", 1);
  }

  async function expectStatePreserved(app) {
    await app.expectResponsivePage();
    await expect(app.getPanel("Data")).toContainText("60 cells × 30 genes");
    await expect(app.savedRuns).toHaveCount(1);
    await app.triggerRun(() => app.savedRuns.getByRole("button", { name: "Open" }).click());
    await expect(app.statusBar).toContainText("Opened without training");
    await expectRecovery(app);
  }

  const FAULT_CASES = [
    ["engine", "throwError"],
    ["engine", "triggerPanic"],
    ["cpu", "throwError"],
    ["cpu", "triggerPanic"],
  ];

  for (const [workerName, faultName] of FAULT_CASES) {
    test(`the page recovers from fault ${faultName} in the ${workerName} worker during training`, async ({ app }) => {
      await saveInitialRun(app);
      const call = await app.startCall(workerName === "cpu" ? `${LONG_LINK}&seed=1,2` : LONG_LINK, [PLAIN_H5AD]);
      await expect(app.statusBar).toContainText(/Training \d+ %, .* left/);
      await app.broadcastToWorkers([workerName, faultName]);
      await expect(app.alert).toContainText("stopped unexpectedly");
      expect((await call.waitForResult()).message).toContain("start the run again");
      await expectStatePreserved(app);
    });
  }

  test("the page recovers when the worker runs out of memory", async ({ app }) => {
    await saveInitialRun(app);
    await app.broadcastToWorkers(["engine", "exhaustMemory"]);
    expect(await app.getRejectionMessage("data=file&steps=3000&hidden=2048&device=cpu", [PLAIN_H5AD])).toContain(
      "out of memory",
    );
    await expectStatePreserved(app);
  });

  test("a missing worker module is reported", async ({ app, context }) => {
    await context.route("**/cpu_bg.wasm", (route) => route.fulfill({ status: 404 }));
    await app.openLink("data=immune&steps=60");
    await expect(app.alert).toContainText("reload the page");
    await context.unrouteAll();
    await expectRecovery(app);
  });

  test("an undecodable response from a worker of another build is reported", async ({ app, site }) => {
    app.setWorkerPrelude(() => {
      const postOriginalMessage = self.postMessage.bind(self);
      self.postMessage = (message) =>
        postOriginalMessage(message.payload ? { ...message, payload: Uint8Array.of(99) } : message);
    });
    await app.openLink("data=immune&steps=60");
    await expect(app.alert).toContainText("from another version");
    await app.expectResponsivePage();
    site.setDirectory(SITE_DIRECTORY);
    await app.openLink();
    await expectRecovery(app);
  });
});

test("a dropped file replaces a run in progress", async ({ app }) => {
  await app.openLink("data=immune&steps=10000000&device=cpu");
  await app.waitForTraining();
  await app.dropFiles(PLAIN_H5AD);
  await app.waitForSuccess();
  expect((await app.downloadReport()).data.rows).toBe(60);
  await app.expectResponsivePage();
});

test("a changed setting replaces a paused sweep", async ({ app }) => {
  await app.openLink(`${LONG_LINK}&seed=1,2`);
  await app.dropFiles(PLAIN_H5AD);
  await app.waitForTraining();
  await app.getButton("Pause").click();
  await app.page.getByText("Advanced settings").click();
  await app.submitField("Steps", "60");
  await app.waitForSuccess();
  expect((await app.downloadReport()).models.map(({ curves }) => curves.at(-1).step)).toEqual([60, 60]);
  await app.expectResponsivePage();
});

test("a run finishes in a hidden tab, without animation frames or timers", async ({ app, page }) => {
  const disableTimers = () => (self.requestAnimationFrame = self.setTimeout = self.setInterval = () => 0);
  app.setWorkerPrelude(disableTimers);
  await app.openLink();
  await page.evaluate(() => {
    Object.defineProperties(document, { hidden: { value: true }, visibilityState: { value: "hidden" } });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await page.evaluate(disableTimers);
  expect((await app.runLink("data=file&steps=600&seed=1,2&device=cpu", PLAIN_H5AD)).models).toHaveLength(2);
  await app.expectResponsivePage();
});

test("a diverging loss stops the run, and the page suggests a lower learning rate", async ({ app }) => {
  await app.loadRun(SHORT_LINK, PLAIN_H5AD);
  expect(await app.getRejectionMessage(`${SHORT_LINK}&preset=paper&hidden=64&rate=1000`, [PLAIN_H5AD])).toMatch(
    /diverged.*\(rate\)/,
  );
  await app.expectResponsivePage();
  await expect(app.getTable("Latents × factors")).toBeVisible();
  await app.triggerRun(() => app.alert.getByRole("button", { name: "Lower the rate" }).click());
  await app.expectResponsivePage();
});

test.describe("degenerate data", () => {
  const labels = { cell_type: (row) => "BTM"[row % 3], condition: (row) => (row % 2 ? "stim" : "ctrl") };
  const genes = createCountColumns(["g1", "g2", "g3", "g4", "g5", "g6"]);
  const CASES = {
    "one level": [{ labels: { ...labels, condition: () => "ctrl" } }, "factor=cell_type&factor=condition"],
    "one cell in a level": [{ labels: { ...labels, cell_type: (row) => (row ? "BT"[row % 2] : "rare") } }, ""],
    "constant features": [{ genes: { ...genes, g1: () => 0, g2: () => 3 } }, "values=scaled"],
    "twelve cells and a batch size of 9": [{ rowCount: 12 }, "batch=9"],
    "more latents than features": [{ genes: createCountColumns(["g1", "g2"]) }, "latents=8&values=scaled"],
    "one latent": [{}, "latents=1"],
  };

  for (const [caseName, [tableOptions, settings]] of Object.entries(CASES)) {
    test(`results are finite with ${caseName}`, async ({ app, page }) => {
      const filePath = writeTempFile("cells.csv", createCellCsv({ labels, genes, ...tableOptions }));
      await app.openLink();
      for (const method of ["beta-vae", "dpca&lambda=1e-5"]) {
        const { models } = await app.runLink(`${SHORT_LINK}&method=${method}&${settings}`, filePath);
        expect(models[0].latent).toHaveLength(tableOptions.rowCount ?? 24);
        expect(models[0].latent.every((row) => row.length > 0 && row.every(Number.isFinite))).toBe(true);
        await expect(app.getPanel("Scores")).toBeVisible();
        await app.expectResponsivePage();
        expect(await page.locator("main").innerHTML()).not.toMatch(/NaN|[\s",ML-]inf\b/);
      }
    });
  }

  test("a file without usable data is rejected with the cause", async ({ app }) => {
    await app.openLink();
    const constantCsv = writeTempFile("constant.csv", createCellCsv({ labels, genes: { g1: () => 1, g2: () => 1 } }));
    expect(await app.getRejectionMessage(SHORT_LINK, [constantCsv])).toContain("Every cell is the same");
    expect(await app.getRejectionMessage(SHORT_LINK, [getFixturePath("odd-h5ad/two-cells.h5ad")])).toContain(
      "too few cells",
    );
    await app.expectResponsivePage();
    expect(await app.getRejectionMessage(SHORT_LINK, [writeTempFile("empty.h5ad", "")])).toContain("empty.h5ad");
    expect(await app.getRejectionMessage(SHORT_LINK, [getFixturePath("formats/oversized.h5ad")])).toContain("limit");
    await expectRecovery(app);
  });
});

test("the error for an invalid link names the key", async ({ app, page }) => {
  const INVALID_LINKS = [
    ["v", "v=2&data=immune"],
    ["beta", "beta=-1"],
    ["steps", "steps=1e99"],
    ["latents", "latents=NaN"],
    ["method", "method=beta-v"],
    ["see", "data=immune&see"],
    ["seed", "seed=%E0%A4%A"],
    ["data", "data=javascript:alert(1)"],
    ["data", "data=http://example.org/cells.h5ad"],
    ["hold.cell_type", "data=immune&hold.cell_type=none+such"],
  ];
  await app.openLink(INVALID_LINKS[0][1]);
  for (const [key, link] of INVALID_LINKS) {
    await page.goto(`${app.site.url}#${link}`);
    await expect(app.alert, link).toContainText(`"${key}"`);
    await expect(app.statusBar).toContainText("Stopped");
    await page.goto(`${app.site.url}#data=file`);
    await expect(app.alert).toBeHidden();
  }
  await page.goto(`${app.site.url}#data=trajectory&steps=60&beta=-1`);
  await app.triggerRun(() => app.getButton('Run without "beta"').click());
  await app.expectResponsivePage();
});
