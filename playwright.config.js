import { defineConfig } from "@playwright/test";

import { CHROMIUM_FLAGS } from "./tools/browser.js";

export default defineConfig({
  testDir: "tests/browser",
  // Every test has its own server, browser context and output directory.
  fullyParallel: true,
  workers: 2,
  retries: 0,
  reporter: "list",
  forbidOnly: Boolean(process.env.CI),
  timeout: 300_000,
  expect: { timeout: 30_000 },
  use: {
    actionTimeout: 60_000,
    viewport: { width: 1280, height: 900 },
    // A service worker would handle requests before a test's routes can intercept them.
    serviceWorkers: "block",
    launchOptions: {
      executablePath: process.env.CHROMIUM || undefined,
      args: [
        ...CHROMIUM_FLAGS,
        // A request to an external host that the test has not mocked fails at name resolution.
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
      ],
    },
  },
});
