// Formats results as Markdown.

export const NOT_MEASURED_TEXT = "not measured";

/**
 * Formats `value` with three significant digits, or as an integer if it has more.
 * @param {number} value
 */
export const formatNumber = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** @param {number} ratio */
export const formatRatio = (ratio) => `${formatNumber(ratio)}×`;

/** @type {(target: string, isMet: boolean) => string} */
export const formatTarget = (target, isMet) => `${target}: ${isMet ? "met" : "**missed**"}`;

/**
 * Returns two table cells: `ratio`, and whether it reaches `minRatio`.
 * @type {(ratio: number, minRatio: number) => string[]}
 */
export const formatSpeedup = (ratio, minRatio) => [
  formatRatio(ratio),
  formatTarget(`≥ ${minRatio}×`, ratio >= minRatio),
];

/**
 * @param {string} title
 * @param {(string | number)[][]} rows The first row is the header.
 * @param {string} caption
 */
export function printTable(title, [header, ...rows], caption) {
  const lines = [header, header.map(() => "---"), ...rows].map((row) => {
    const cells = header.map((_, column) => row[column] ?? "");
    return `| ${cells.map((cell) => (typeof cell === "number" ? formatNumber(cell) : cell)).join(" | ")} |`;
  });
  console.log(`## ${title}\n\n${lines.join("\n")}\n\n${caption.replace(/\n +/g, "\n")}\n`);
}
