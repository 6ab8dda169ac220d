// The checks that every view must pass.

import AxeBuilder from "@axe-core/playwright";
import { expect } from "@playwright/test";

async function findSeriousViolations(page) {
  // Each figure is a single image with an accessible name, so the children of its SVG element need no check.
  const axe = new AxeBuilder({ page })
    .exclude("svg > *")
    .options({ resultTypes: ["violations"] })
    .setLegacyMode();
  const { passes, violations } = await axe.analyze();
  expect(passes.map(({ id }) => id)).toContain("color-contrast");
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}

/** Asserts that the view that `showView` opens fits 390 px, and has no serious axe violation in either theme. */
export async function expectAccessibleView(page, showView) {
  const defaultViewport = page.viewportSize();
  await page.setViewportSize({ width: 390, height: 844 });
  await showView();
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(390);

  await page.setViewportSize(defaultViewport);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.evaluate(() => Promise.allSettled(document.getAnimations().map((animation) => animation.finished)));
    expect.soft(await findSeriousViolations(page), colorScheme).toEqual([]);
  }
}
