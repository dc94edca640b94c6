import { basename, dirname, resolve, sep } from "node:path";
import { groupBy } from "../../model/collections.ts";
import type { Field } from "../input/field.ts";

/** A folder that holds the parameter files of a template above or beside it. */
const PARAMETERS_FOLDER = /^(param|env|config)/i;

/**
 * Which parameter files belong to which template; those under `undefined` belong to none.
 * A wrong match would replace a template's defaults, and could hide an error, so a file needs one of these:
 *
 * 1. The template's name and folder: `main.parameters.prod.json` and `main.prod.parameters.json` go with `main.json`.
 * 2. To have been named on the command line, with only one template in its folder or in all.
 * 3. To set only what the template declares, and to lie in its folder or in a parameters folder near it.
 */
export function pairParameterFiles(
  templates: readonly Field[],
  parameterFiles: readonly Field[],
  wasNamed: (file: string) => boolean,
): Map<Field | undefined, Field[]> {
  const byFolder = groupBy(templates, ({ file }) => resolve(dirname(file)));
  const templateFor = (parameters: Field): Field | undefined => {
    const folder = resolve(dirname(parameters.file));
    const beside = byFolder.get(folder) ?? [];
    const byName = namesake(beside, parameters);
    if (byName) return byName;
    if (wasNamed(parameters.file) && (only(beside) ?? only(templates)))
      return only(beside) ?? only(templates);
    const near = beside.length > 0 ? beside : nearParametersFolder(folder, byFolder);
    const fitting = near.filter((template) => declaresAll(template, parameters));
    return namesake(fitting, parameters) ?? only(fitting);
  };
  return groupBy(parameterFiles, templateFor);
}

/** The template with the longest name that the parameter file's name starts with. */
function namesake(templates: readonly Field[], parameters: Field): Field | undefined {
  const name = basename(parameters.file);
  const stemOf = ({ file }: Field): string => basename(file).replace(/\.(jsonc?|bicep)$/i, "");
  return templates
    .filter((template) => name.startsWith(`${stemOf(template)}.`))
    .sort((a, b) => stemOf(b).length - stemOf(a).length)[0];
}

/** The templates in the folder that holds the parameters folder, or else in the folders beside it. */
function nearParametersFolder(folder: string, byFolder: ReadonlyMap<string, Field[]>): Field[] {
  const depth = folder
    .split(sep)
    .reverse()
    .slice(0, 2)
    .findIndex((name) => PARAMETERS_FOLDER.test(name));
  if (depth < 0) return [];
  const parent = resolve(folder, ...Array(depth + 1).fill(".."));
  return (
    byFolder.get(parent) ?? [...byFolder].flatMap(([other, some]) => (dirname(other) === parent ? some : []))
  );
}

function declaresAll(template: Field, parameters: Field): boolean {
  return parameters
    .get("parameters")
    .members()
    .every(({ key }) => template.get("parameters", key).present);
}

function only(templates: readonly Field[]): Field | undefined {
  return templates.length === 1 ? templates[0] : undefined;
}
