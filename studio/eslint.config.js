import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

export default [
  { ignores: ["dist"] },
  js.configs.recommended,
  ...typescript.configs.strict,
  hooks.configs["recommended-latest"],
  { rules: { "react-hooks/exhaustive-deps": "error", eqeqeq: "error" } },
];
