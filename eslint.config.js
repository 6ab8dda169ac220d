import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["dist", "target", "test-results", "benches/bundled"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, GPUAdapter: "readonly" } } },
  { ignores: ["www/**"], languageOptions: { globals: { ...globals.node, unbraid: "readonly" } } },
];
