import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default defineConfig({
  files: ["src/*.js"],
  extends: [js.configs.recommended],
  languageOptions: { globals: globals.browser },
  rules: {
    eqeqeq: "error",
    "prefer-const": "error",
    "no-restricted-properties": [
      "error",
      ...markup.map((property) => ({ property, message: "Names and errors must stay text." })),
    ],
  },
});
