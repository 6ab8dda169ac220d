// Assertions that fail on missing or empty values.

import { expect } from "@playwright/test";

/** Asserts that two nested arrays have the same nonzero number of finite values, which differ by at most `tolerance`. */
export function expectClose(actual, expected, tolerance, label) {
  const [actualValues, expectedValues] = [actual, expected].map((values) => [values].flat(Infinity));
  expect(actualValues.length, label).toBe(expectedValues.length);
  expect(actualValues.length, label).toBeGreaterThan(0);
  expect(actualValues.every(Number.isFinite) && expectedValues.every(Number.isFinite), label).toBe(true);
  const errors = actualValues.map((value, index) => Math.abs(value - expectedValues[index]));
  expect(
    errors.reduce((maxError, error) => Math.max(maxError, error)),
    label,
  ).toBeLessThanOrEqual(tolerance);
}

/** Asserts that the fields that tests compare between two reports exist, so that none compares `undefined` to itself. */
export function expectValidReport(report) {
  expect(report.link).toMatch(/^v=1&/);
  expect(report.fingerprint).toMatch(/^[0-9a-f]{16}$/);
  expect(report.data.sha).toMatch(/^[0-9a-f]{64}$/);
  expect(report.data.feature_names.length).toBeGreaterThan(0);
  expect(report.models.length).toBeGreaterThan(0);
  expect(Object.keys(report)).toContain("dpca");
}
