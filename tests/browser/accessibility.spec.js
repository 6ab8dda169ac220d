// Tests of screen reader support, color schemes, narrow viewports and keyboard operation.

import { DPCA_LINK, PLAIN_H5AD, SHORT_LINK, expect, expectAccessibleView, test } from "./support/index.js";

const VIEWS = {
  VAE: { link: SHORT_LINK, figureName: "Decoded at the slider" },
  prediction: {
    link: `${SHORT_LINK}&hold.cell_type=B&hold.condition=stim`,
    figureName: "Predicted against real means",
  },
  sweep: { link: `${SHORT_LINK}&beta=1,4&seed=1,2`, figureName: "Disentanglement against reconstruction" },
  dPCA: { link: `${DPCA_LINK}&shuffles=2&splits=2`, filePaths: [], figureName: "Decoding accuracy" },
};
const MAX_TAB_PRESSES = 200;

/** Runs `link`, and shows every part of the page that is hidden by default. */
async function showExpandedView(app, { link, filePaths = [PLAIN_H5AD], figureName }) {
  await app.loadRun(link, ...filePaths);
  await expect(app.getFigure(figureName)).toBeVisible();
  await app.getField("Pin this run, to compare").check();
  await app.copyLink();
  await app.page.locator("details").evaluateAll((elements) => elements.forEach((element) => (element.open = true)));
}

for (const [viewName, view] of Object.entries(VIEWS)) {
  test(`the ${viewName} view fits 390 px and has no serious axe violation`, async ({ app, page }) => {
    await expectAccessibleView(page, () => showExpandedView(app, view));
  });
}

test("the color scheme follows the system preference, and the theme button inverts it", async ({ app, page }) => {
  const getTextColor = () => page.evaluate(() => getComputedStyle(document.body).color);
  await app.openLink();
  const lightColor = await getTextColor();
  await page.emulateMedia({ colorScheme: "dark" });
  await expect.poll(getTextColor).not.toBe(lightColor);
  await app.getButton("Theme").click();
  await expect.poll(getTextColor).toBe(lightColor);
});

test("the keyboard can open a file, change β, set a latent value and hold out a level", async ({ app, page }) => {
  const { keyboard } = page;
  const focusWithTabKey = async (control) => {
    const controlHandle = await control.elementHandle();
    for (let pressCount = 0; pressCount < MAX_TAB_PRESSES; pressCount++) {
      await keyboard.press("Tab");
      if (await controlHandle.evaluate((element) => element === document.activeElement)) break;
    }
    await expect(control).toBeFocused();
  };
  await app.openLink(SHORT_LINK);
  const fileChooserPromise = page.waitForEvent("filechooser");
  await focusWithTabKey(app.getField("Open files…"));
  await keyboard.press("Space");
  await app.triggerRun(async () => (await fileChooserPromise).setFiles(PLAIN_H5AD));

  await focusWithTabKey(app.getField("β slider"));
  await app.triggerRun(() => keyboard.press("ArrowRight"));
  expect(app.getUrlSetting("beta")).toBe("5");
  await expect(app.getField("β slider")).toBeFocused();

  const slider = app.getPanel("Traversal").getByRole("slider");
  await focusWithTabKey(slider);
  await keyboard.press("End");
  await expect(slider).toHaveValue("200");

  await focusWithTabKey(app.getButton("Hold out T"));
  await app.triggerRun(() => keyboard.press("Enter"));
  expect(app.getUrlSetting("hold.cell_type")).toBe("T");
  await expect(app.getButton("Hold out T")).toBeFocused();
});
