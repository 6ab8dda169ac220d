// Tests that names from files and links are escaped in HTML, SVG and CSV, and that the CSP blocks inline scripts.

import { SHORT_LINK, createCellCsv, createCountColumns, expect, test, writeTempFile } from "./support/index.js";

const MARKUP = '"><img src=x class=injected>';
const FACTOR_NAME = "<u class=injected>type";
const LEVELS = [MARKUP, "=1+1", "\uFFFE\uFFFF</svg>&amp;<b class=injected>"];
const GENE_NAMES = ["</text><a class=injected>", "@SUM(A1)", "-2+3", "+A1", "a\u0001b", "]]><!--"];

function writeMarkupCsv() {
  const labels = { [FACTOR_NAME]: (row) => LEVELS[row % 3], "=state": (row) => (row % 2 ? "=on" : "'off") };
  return writeTempFile(
    "<i class=injected>.csv",
    createCellCsv({ rowCount: 48, labels, genes: createCountColumns(GENE_NAMES) }),
  );
}

const HOLD_OUT_SETTINGS = [
  ["factor", FACTOR_NAME],
  ["factor", "=state"],
  [`hold.${FACTOR_NAME}`, MARKUP],
  ["hold.=state", "=on"],
];

for (const method of ["beta-vae", "dpca"]) {
  test(`names from a file are escaped in the page, figures and tables of ${method}`, async ({ app, page }) => {
    await app.openLink();
    await app.runLink(
      `${SHORT_LINK}&method=${method}&lambda=1e-5&${new URLSearchParams(HOLD_OUT_SETTINGS)}`,
      writeMarkupCsv(),
    );
    await expect(app.getTable("All methods")).toBeVisible();
    await expect(app.getButton(`Hold out ${MARKUP}`)).toHaveText(MARKUP);
    await expect(app.getPanel("Data")).toContainText("<i class=injected>.csv");
    // The export panel is rendered last.
    await expect(app.getButton("Report (JSON)")).toBeVisible();
    await app.copyLink();
    await expect(page.locator(".injected")).toHaveCount(0);

    const svgTexts = [];
    for (const button of await page.getByRole("button", { name: /as SVG$/ }).all()) {
      const { path, bytes } = await app.downloadFile(button);
      const { injectedTexts, text } = await page.evaluate((svgSource) => {
        const svg = new DOMParser().parseFromString(svgSource, "image/svg+xml");
        const injectedNodes = [...svg.querySelectorAll("parsererror, .injected, img, script")];
        return { injectedTexts: injectedNodes.map((node) => node.textContent), text: svg.documentElement.textContent };
      }, bytes.toString());
      expect(injectedTexts, path).toEqual([]);
      svgTexts.push(text);
    }
    expect(svgTexts.join()).toContain("<img src=x");

    const csvFields = [];
    for (const button of await page.getByRole("button", { name: /as CSV$|\(CSV\)$/ }).all()) {
      const text = (await app.downloadFile(button)).bytes.toString().replace("\uFEFF", "");
      csvFields.push(...text.match(/"(?:[^"]|"")*"|[^,\r\n]+/g).map((field) => field.replace(/^"|"$/g, "")));
    }
    expect(csvFields).toEqual(expect.arrayContaining(["'=1+1", "'@SUM(A1)", "'=state"]));
    expect(csvFields.filter((field) => /^\s*[=+\-@]/.test(field) && !Number.isFinite(Number(field)))).toEqual([]);
  });
}

test("names from a link are escaped", async ({ app, page }) => {
  const invalidSettings = [
    { [MARKUP]: 1 },
    { beta: MARKUP },
    { factor: MARKUP },
    { data: `https://example.org/${MARKUP}` },
  ];
  for (const settings of invalidSettings) {
    await app.openLink(String(new URLSearchParams(settings)));
    await expect(app.notice).toContainText(MARKUP);
    await expect(page.locator(".injected")).toHaveCount(0);
  }
});

test("the Content-Security-Policy allows no inline or third-party script", async ({ app, page }) => {
  await app.openLink();
  const policy = await page.locator("meta[http-equiv=Content-Security-Policy]").getAttribute("content");
  expect(policy.split(/;\s*/)).toContain("script-src 'self' 'wasm-unsafe-eval'");
  await expect(page.locator("script:not([src])")).toHaveCount(0);
  expect(app.cspViolations).toEqual([]);

  // Every test ends by asserting that there was no violation. This shows that the recorder detects one.
  await page.evaluate(() => {
    document.head.append(Object.assign(document.createElement("script"), { text: "window.hasRun = true" }));
  });
  await expect.poll(() => app.cspViolations).toEqual(["script-src-elem inline"]);
  expect(await page.evaluate(() => window.hasRun)).toBeUndefined();
  app.cspViolations.length = 0;
});
