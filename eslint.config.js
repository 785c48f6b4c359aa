import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

/** Scripts that are older than the checks. Every other one is linted, and starts with `// @ts-check`. */
const UNCHECKED = [
  "references/tar.js",
  "service/{api,curl,key}.js",
  "stage/{gestures,sketch,stage,viewer}.js",
  "ui/{dom,files,icons,layout,navigation,schema,text,widgets}.js",
  "views/compare.js",
];

export default defineConfig([
  { ignores: ["*/", "!service/"] },
  {
    basePath: "service/texcore_service/web",
    files: ["**/*.js"],
    ignores: UNCHECKED,
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.browser },
  },
]);
