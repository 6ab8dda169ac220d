// Builds the site into dist/. With --kernel-cases, it also builds the kernel tests' module into target/kernel-cases/.

import { cpSync } from "node:fs";

import { buildKernelCases, buildModules } from "./modules.js";
import { writeSite } from "./site.js";

const [{ pageDirectory, workerDirectories }, kernelDirectory] = await Promise.all([
  buildModules(),
  process.argv.includes("--kernel-cases") ? buildKernelCases() : undefined,
]);
writeSite("dist", [pageDirectory, ...workerDirectories]);
if (kernelDirectory) cpSync(kernelDirectory, "target/kernel-cases", { recursive: true });
