// The page object, which drives the page through its controls and its script interface.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { expect, test } from "@playwright/test";

import { copyWithWorkerPrelude } from "../../../tools/browser.js";
import { expectValidReport } from "./assertions.js";
import { SITE_DIRECTORY, readJson } from "./files.js";
import { parseLink } from "./links.js";

const INTERNAL_ERROR_PATTERN = /panicked|unreachable|RuntimeError|JsValue|\.rs:\d|\bNaN\b/;
const RUN_TIMEOUT = { timeout: 240_000 };
/** Chromium drops downloads above a rate of ten per second. */
const MIN_DOWNLOAD_INTERVAL_MS = 120;

/** Runs in the page. Records every state of the status bar, every uncaught error and every CSP violation. */
function installRecorders() {
  window.statusHistory = [];
  addEventListener("securitypolicyviolation", (event) => {
    window.recordCspViolation(`${event.violatedDirective} ${event.blockedURI}`);
  });
  // An event without `error` has propagated from a worker, and the page reports that failure itself.
  addEventListener("error", (event) => event.error && window.recordUncaughtError(event.message));
  addEventListener("unhandledrejection", (event) => window.recordUncaughtError(String(event.reason)));
  const recordStatus = () => {
    const statusBar = document.querySelector(".status");
    if (!statusBar) return;
    const status = {
      phase: statusBar.dataset.phase,
      stage: statusBar.querySelector("[role=status]").textContent,
      progress: statusBar.querySelector("progress").position,
    };
    if (JSON.stringify(status) !== JSON.stringify(window.statusHistory.at(-1))) window.statusHistory.push(status);
  };
  const options = { subtree: true, childList: true, characterData: true, attributeFilter: ["data-phase", "value"] };
  new MutationObserver(recordStatus).observe(document, options);
}

export class AppPage {
  requestUrls = [];
  cspViolations = [];
  #uncaughtErrors = [];
  #mockUrls = [];
  #lastDownloadTime = -Infinity;

  static async create(page, site) {
    const app = new AppPage(page, site);
    app.context.on("request", (request) => app.requestUrls.push(request.url()));
    await app.context.exposeFunction("recordCspViolation", (message) => app.cspViolations.push(message));
    await app.context.exposeFunction("recordUncaughtError", (message) => app.#uncaughtErrors.push(message));
    await app.context.addInitScript(installRecorders);
    return app;
  }

  constructor(page, site) {
    this.page = page;
    this.site = site;
    this.context = page.context();
    this.statusBar = page.locator(".status");
    this.notice = page.locator("main .notice");
    this.alert = page.locator("main [role=alert]");
    this.savedRuns = page.locator(".runs li");
    this.comparisonNotice = page.locator(".notice", { hasText: "the sender's run" });
  }

  getButton = (name) => this.page.getByRole("button", { name, exact: true });
  getField = (name) => this.page.getByLabel(name, { exact: true });
  getPanel = (name) => this.page.getByRole("region", { name, exact: true });
  getFigure = (name) => this.page.getByRole("img", { name, exact: true });
  getTable = (name) => this.page.getByRole("group", { name, exact: true });
  getUrlSetting = (key) => parseLink(this.page.url()).get(key);
  getStatusHistory = () => this.page.evaluate(() => window.statusHistory);

  /** Returns the stages that the status bar has shown since the page loaded, without consecutive duplicates. */
  async getStageHistory() {
    const stages = (await this.getStatusHistory()).map(({ stage }) => stage);
    return stages.filter((stage, index) => stage !== stages[index - 1]);
  }

  /** Loads the page at `link`, which is a fragment or a full URL. The default link waits for a file and runs nothing. */
  async openLink(link = "data=file") {
    // A navigation that changes only the fragment would not reload the page.
    if (this.page.url() !== "about:blank") await this.page.goto("about:blank");
    await this.page.goto(link.startsWith("http") ? link : this.site.url + (link && `#${link}`));
    await this.#waitForScriptApi();
    if (link.includes("data=file")) await this.waitUntilIdle();
  }

  async reloadPage() {
    await this.page.reload();
    await this.#waitForScriptApi();
  }

  /** Loads the page at `link`, drops any `filePaths` on it, and waits for the run to succeed. */
  async loadRun(link, ...filePaths) {
    await this.openLink(link);
    if (filePaths.length > 0) await this.triggerRun(() => this.dropFiles(...filePaths));
    await this.waitForSuccess();
  }

  async submitField(name, text) {
    await this.getField(name).fill(text);
    await this.getField(name).press("Enter");
  }

  async selectMethod(method) {
    await this.page.getByRole("combobox", { name: "Method", exact: true }).selectOption(method);
  }

  /** Uses the DevTools protocol, so that the page receives trusted drag events. */
  async dropFiles(...filePaths) {
    await expect(this.statusBar).toBeVisible();
    const session = await this.context.newCDPSession(this.page);
    const data = { items: [], files: filePaths, dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await session.send("Input.dispatchDragEvent", { type, x: 200, y: 20, data });
    }
    await session.detach();
  }

  async #waitForScriptApi() {
    await this.page.waitForFunction(() => window.unbraid, null, RUN_TIMEOUT);
  }

  /** Polls on every frame, because a locator assertion backs off to long intervals. */
  async waitUntilIdle() {
    const isIdle = () => ["done", "stopped"].includes(document.querySelector(".status")?.dataset.phase);
    await this.page.waitForFunction(isIdle, null, RUN_TIMEOUT);
  }

  async waitForSuccess() {
    await this.waitUntilIdle();
    const noticeTexts = await this.notice.allInnerTexts();
    expect(await this.statusBar.getAttribute("data-phase"), `final phase (notices: ${noticeTexts})`).toBe("done");
  }

  async waitForTraining() {
    await expect(this.statusBar).toContainText("Training", RUN_TIMEOUT);
    await expect(this.getFigure("Reconstruction error")).toBeVisible(RUN_TIMEOUT);
  }

  /** Waits until the IndexedDB object store `storeName` has `expectedCount` entries. */
  async waitForStoreCount(storeName, expectedCount) {
    const countEntries = (storeName) =>
      new Promise((resolve) => {
        indexedDB.open("unbraid").onsuccess = ({ target: { result: database } }) => {
          const request = database.transaction(storeName).objectStore(storeName).count();
          request.onsuccess = () => resolve(request.result);
          database.close();
        };
      });
    await expect.poll(() => this.page.evaluate(countEntries, storeName), { intervals: [50] }).toBe(expectedCount);
  }

  /** Stores the data of the finished run, and waits until it is stored. */
  async storeData() {
    await this.getButton("Store the data").click();
    await expect(this.getButton("Store the data")).toHaveCount(0);
  }

  /** Opens another tab in the same profile. */
  async openTab(link) {
    const tab = new AppPage(await this.context.newPage(), this.site);
    await tab.openLink(link);
    return tab;
  }

  /** Calls `action`, and waits until the run that it starts succeeds or fails. */
  async attemptRun(action) {
    const startIndex = await this.page.evaluate(() => window.statusHistory.length);
    await action();
    const hasStarted = (startIndex) => window.statusHistory.slice(startIndex).some(({ phase }) => phase === "working");
    await this.page.waitForFunction(hasStarted, startIndex);
    await this.waitUntilIdle();
  }

  /** Calls `action`, and waits until the run that it starts succeeds. */
  async triggerRun(action) {
    await this.attemptRun(action);
    await this.waitForSuccess();
  }

  /**
   * Calls `unbraid[functionName]` without awaiting it. The returned `waitForResult` resolves to `{ value }`, or to
   * `{ message, isError }` if the call rejects.
   */
  async startCall(link, filePaths = [], functionName = "run") {
    const inputHandle = await this.page.evaluateHandle(() =>
      Object.assign(document.createElement("input"), { type: "file", multiple: true }),
    );
    if (filePaths.length > 0) await inputHandle.setInputFiles(filePaths);
    const callHandle = await inputHandle.evaluateHandle(
      (input, [link, functionName]) => {
        const promise = unbraid[functionName](link, [...input.files]).then(
          (value) => ({ value }),
          (error) => ({ message: error.message, isError: error instanceof Error }),
        );
        return { promise };
      },
      [link, functionName],
    );
    // The result is transferred as JSON, because Playwright serializes large objects slowly.
    const waitForResult = async () =>
      JSON.parse(await callHandle.evaluate(({ promise }) => promise.then(JSON.stringify)));
    return { waitForResult };
  }

  async #callSuccessfully(link, filePaths, functionName) {
    const result = await (await this.startCall(link, filePaths, functionName)).waitForResult();
    expect(Object.keys(result), `unbraid.${functionName}("${link}"): ${result.message}`).toEqual(["value"]);
    return result.value;
  }

  /** Returns the report of `unbraid.run`. */
  async runLink(link, ...filePaths) {
    const report = await this.#callSuccessfully(link, filePaths, "run");
    expectValidReport(report);
    return report;
  }

  /** Returns the dataset summary of `unbraid.inspect`. */
  inspectLink(link, ...filePaths) {
    return this.#callSuccessfully(link, filePaths, "inspect");
  }

  /** Asserts that the call rejects with the message that the page shows, and returns that message. */
  async getRejectionMessage(link, filePaths = [], functionName = "run") {
    const { message, isError } = await (await this.startCall(link, filePaths, functionName)).waitForResult();
    expect(isError, `unbraid.${functionName}("${link}") rejects with an Error`).toBe(true);
    await expect(this.notice.locator("p").first()).toHaveText(message);
    return message;
  }

  /** Clicks `button`, which is a name or a locator, and returns the path and bytes of the downloaded file. */
  async downloadFile(button) {
    await sleep(Math.max(0, this.#lastDownloadTime + MIN_DOWNLOAD_INTERVAL_MS - performance.now()));
    const locator = typeof button === "string" ? this.getButton(button) : button;
    const [download] = await Promise.all([this.page.waitForEvent("download"), locator.click()]);
    this.#lastDownloadTime = performance.now();
    const path = test.info().outputPath(download.suggestedFilename());
    await download.saveAs(path);
    return { path, bytes: readFileSync(path) };
  }

  async downloadReport() {
    const report = readJson((await this.downloadFile("Report (JSON)")).path);
    expectValidReport(report);
    return report;
  }

  async copyLink() {
    await this.getButton("Copy link").click();
    return this.getField("Link to this run").inputValue();
  }

  /** Makes every worker that starts after this call run `prelude(argument)` first. */
  setWorkerPrelude(prelude, argument) {
    const preludeCode = `(${prelude})(${JSON.stringify(argument)});`;
    this.site.setDirectory(copyWithWorkerPrelude(SITE_DIRECTORY, test.info().outputPath("site"), preludeCode));
  }

  /** Posts `message` on the broadcast channel "test", on which a worker prelude can listen. */
  async broadcastToWorkers(message = null) {
    await this.page.evaluate((message) => new BroadcastChannel("test").postMessage(message), message);
  }

  async mockUrl(url, handler) {
    this.#mockUrls.push(url);
    await this.context.route(url, handler);
  }

  /** Asserts that the page is idle and rendered, and shows no progress bar and no internal error text. */
  async expectResponsivePage() {
    await this.waitUntilIdle();
    for (const locator of [this.statusBar.locator("progress"), this.page.locator("#fault")]) {
      await expect(locator).toBeAttached();
      await expect(locator).toBeHidden();
    }
    await expect(this.getPanel("Data")).toBeVisible();
    const lines = (await this.page.locator("body").innerText()).split("\n");
    expect(
      lines.filter((line) => INTERNAL_ERROR_PATTERN.test(line)),
      "internal errors on the page",
    ).toEqual([]);
  }

  /** Asserts what must hold at the end of every test. */
  expectInvariants() {
    const isUnexpected = (url) => new URL(url).origin !== this.site.origin && !this.#mockUrls.includes(url);
    expect(this.requestUrls.filter(isUnexpected), "cross-origin requests").toEqual([]);
    expect(this.cspViolations, "Content-Security-Policy violations").toEqual([]);
    expect(this.#uncaughtErrors, "uncaught errors").toEqual([]);
  }
}
