// A temporary directory that is removed when the process exits.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const TEMP_DIRECTORY = mkdtempSync(join(tmpdir(), "unbraid-bench-"));
process.on("exit", () => rmSync(TEMP_DIRECTORY, { recursive: true }));
