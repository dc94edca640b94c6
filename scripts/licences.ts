import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Rolldown } from "tsdown";

const PACKAGE_FOLDER = /^[^\0]*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/;
const LEGAL_FILE = /^(licen[cs]e|copying|notice|third.?party)/i;

/** Writes `licences/NAME@VERSION.txt` for each package with code in the bundle, and for those in `copiedFrom`. */
export function licences(copiedFrom: readonly string[] = []): Rolldown.Plugin {
  return {
    name: "licences",
    generateBundle(_options, bundle) {
      const modules = Object.values(bundle).flatMap((file) => (file.type === "chunk" ? file.moduleIds : []));
      const folders = new Set([
        ...copiedFrom,
        ...modules.flatMap((id) => PACKAGE_FOLDER.exec(id)?.[0] ?? []),
      ]);
      // One version of a package can be installed in several folders.
      for (const [fileName, source] of new Map([...folders].map(licenceOf)))
        this.emitFile({ type: "asset", fileName, source });
    },
  };
}

function licenceOf(folder: string): [fileName: string, text: string] {
  const read = (file: string): string => readFileSync(join(folder, file), "utf8");
  const { name, version, license } = JSON.parse(read("package.json"));
  const texts = readdirSync(folder)
    .filter((file) => LEGAL_FILE.test(file))
    .map(read);
  // A few of the AWS SDK's packages name their licence and leave its text to the others.
  return [
    `licences/${name.replace("/", "-")}@${version}.txt`,
    [`${name} ${version}: ${license}\n`, ...texts].join("\n"),
  ];
}
