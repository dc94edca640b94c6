// Installs and builds when needed, so that `npm start` and `npm test` work on a fresh clone.
// Plain JavaScript, since it runs before any compiler is installed.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/** @param {string} path @returns {number} 0 if the file is missing */
function modifiedAt(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** @param {string} doing @param {string} command @returns {void} */
function run(doing, command) {
  console.error(`${doing}...`);
  // Standard output is kept for the results of the command that follows.
  const { status, stdout, stderr } = spawnSync(command, { shell: true, encoding: "utf8" });
  if (status === 0) return;
  console.error(`\`${command}\` failed:\n${stdout}${stderr}`);
  process.exit(2);
}

if (modifiedAt("node_modules/.package-lock.json") < modifiedAt("package-lock.json")) {
  // A global install from git passes its own mode down to this one.
  run("Installing dependencies", "npm ci --global=false --include=dev --ignore-scripts");
}

const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).map((name) => join("src", name));
const inputs = [...sources, "package.json", "package-lock.json", "tsdown.config.ts", "scripts/licences.ts"];
if (modifiedAt("dist/weir.js") < Math.max(...inputs.map(modifiedAt))) {
  run("Building", "npm run build --global=false");
}
