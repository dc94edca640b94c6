import { resolve } from "node:path";
import { defineConfig, type Rolldown, type UserConfig } from "tsdown";
import { licences } from "./scripts/licences.ts";

// Loading these from node_modules, file by file, would take longer than `weir check` takes to run.
const START_UP_LIBRARIES = [
  "commander",
  "fastest-levenshtein",
  "ipaddr.js",
  "yaml",
  // The certificate library, which `weir gateway run` must load before the command can start.
  /^@peculiar\//,
  "asn1js",
  "tslib",
  "tsyringe",
];

// Only its WebAssembly is needed. As a dependency, the package would run a native install script for every user.
const HCL_GRAMMAR = "node_modules/@tree-sitter-grammars/tree-sitter-hcl";

// The bundler follows `require("name")`, and still loads it on first use, but does not follow `createRequire`.
const followCreateRequire: Rolldown.Plugin = {
  name: "follow-create-require",
  transform: {
    filter: { id: { exclude: /node_modules/ }, code: 'createRequire(import.meta.url)("' },
    handler: (code) => code.replaceAll('createRequire(import.meta.url)("', 'require("'),
  },
};

// Node loads each chunk from its own file, so the many small ones that start-up needs are joined.
const START_UP_CHUNKS = [
  {
    name: "base",
    test: /rolldown.runtime|src.snat.|src.model.failure\.ts|src.(cli.exit|check.rules.options|runtime.(clock|input-error|log|terminal|text-file)|gateway.(bounds|setup.tools)|sim.simulate.names)\.ts/,
  },
  {
    name: "limits",
    test: /src.(cloud.\w+.rules.size-limits|cloud.azure.rules.cidr|model.service|runtime.nearest)\.ts/,
  },
  { name: "check", test: /src.check.check\.ts/ },
  { name: "terraform", test: /src.check.readers.terraform.plan.plan\.ts/ },
  { name: "service-rules", test: /src.model.|src.cloud.\w+.rules.verdict\.ts/ },
];

const forNode = { platform: "node", target: "node20", fixedExtension: false, logLevel: "warn" } as const;

const code: UserConfig = {
  ...forNode,
  entry: { weir: "src/cli/main.ts", index: "src/index.ts" },
  // Documentation comments would be a quarter of the entry point, which every command loads.
  outputOptions: { codeSplitting: { groups: START_UP_CHUNKS }, comments: { jsdoc: false } },
  deps: { alwaysBundle: START_UP_LIBRARIES },
  plugins: [licences([HCL_GRAMMAR])],
  copy: [`${HCL_GRAMMAR}/tree-sitter-hcl.wasm`],
  dts: false,
};

// The image has no node_modules. The npm package leaves most libraries to npm, where users can audit and update them.
const codeWithAllLibraries: UserConfig = {
  ...code,
  deps: { alwaysBundle: [/./] },
  plugins: [code.plugins, followCreateRequire],
  copy: [`${HCL_GRAMMAR}/tree-sitter-hcl.wasm`, "node_modules/web-tree-sitter/web-tree-sitter.wasm"],
  alias: {
    // Its default entry point hides its imports from bundlers.
    "jsonc-parser": "jsonc-parser/lib/esm/main.js",
    // prom-client needs it. Its CommonJS build has variables that shadow the bundler's `require_NAME` functions.
    "@opentelemetry/api": resolve("node_modules/@opentelemetry/api/dist/index.mjs"),
  },
  // CommonJS libraries expect __dirname.
  shims: true,
  // web-tree-sitter calls eval, which would matter only if the bundle were minified.
  checks: { eval: false, pluginTimings: false },
};

const types: UserConfig = {
  ...forNode,
  entry: { index: "src/index.ts" },
  dts: { emitDtsOnly: true, oxc: true },
};

const statusPage: UserConfig = {
  entry: { "status-page/page": "src/gateway/status-page/page.ts" },
  platform: "browser",
  target: "es2023",
  deps: { alwaysBundle: ["uplot"] },
  plugins: [licences()],
  copy: ({ outDir }) => [
    { from: "src/gateway/status-page/*.{html,css}", to: `${outDir}/status-page` },
    { from: "node_modules/uplot/dist/uPlot.min.css", to: `${outDir}/status-page` },
  ],
  minify: true,
  dts: false,
  logLevel: "warn",
};

export default defineConfig(({ dts }) => [
  process.env.WEIR_BUNDLE === "all" ? codeWithAllLibraries : code,
  statusPage,
  // With --no-dts, this step would write the library's code a second time.
  ...(dts === false ? [] : [types]),
]);
