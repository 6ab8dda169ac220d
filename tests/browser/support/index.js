export { expect } from "@playwright/test";

export * from "./accessibility.js";
export * from "./assertions.js";
export * from "./files.js";
export * from "./fixtures.js";
export * from "./links.js";
export * from "./store.js";
export * from "./webgpu.js";
