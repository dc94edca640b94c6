import { InputError } from "../../../runtime/input-error.ts";
import { listed } from "../../../runtime/words.ts";
import { Field } from "../../input/field.ts";
import { normalizeId } from "../../inventory.ts";
import { isUnknown, type Unknown } from "../../known.ts";
import { fixedSize, type Resource, type ResourceMeta, type ResourceSet } from "../../model.ts";
import { isSupportedType, readAzureResource } from "../azure/resource.ts";
import type { Declaration } from "./declarations.ts";
import { DEPLOYMENTS, Deployment } from "./deployment.ts";
import { displayName, Expansion } from "./expansion.ts";
import { ANY_TARGET } from "./ids.ts";
import { missingModuleOf, readMissingModule, STUB } from "./missing-module.ts";
import { argumentsInFile, type ParameterValues } from "./parameters.ts";

const MAX_DEFAULTS_TRIED = 32;

/** The unknown condition or copy count of the deployments that enclose a resource. */
interface EnclosingUnknowns {
  readonly condition: Unknown | undefined;
  readonly copies: Unknown | undefined;
}

export function readTemplate(template: Field, parameterFile: Field | undefined): ResourceSet {
  const given = argumentsInFile(parameterFile);
  const givenAt = parameterFile?.get("parameters").or(parameterFile);
  const { resources, defaulted } = expand(template, given, givenAt);
  const settings = settingsOf(resources);
  // A default is worth a note only if a rule would see another value. Trying one is the exact way to tell.
  const matters = ([name, count]: [string, number]): boolean => {
    const changed: ParameterValues = (other) => (other === name ? count + 1 : given(other));
    try {
      return settingsOf(expand(template, changed, givenAt).resources) !== settings;
    } catch (error) {
      if (error instanceof InputError) return true;
      throw error;
    }
  };
  const counts = (resources.length > 0 ? [...defaulted].slice(0, MAX_DEFAULTS_TRIED) : [])
    .filter(matters)
    .map(([name, count]) => `${name} = ${count}`);
  const notes = [
    parameterFile && `Parameters are from ${parameterFile.file}.`,
    counts.length > 0 &&
      `Defaults are assumed, among them ${listed(counts)}. Give others with --parameters FILE.`,
  ];
  return { resources, notes: notes.filter((note) => typeof note === "string") };
}

function expand(
  template: Field,
  given: ParameterValues,
  givenAt: Field | undefined,
): { resources: Resource[]; defaulted: ReadonlyMap<string, number> } {
  const expansion = new Expansion(template.file);
  const deployment = new Deployment(template, { expansion, target: ANY_TARGET, given, givenAt });
  // A resource that is declared again, as to make an address static, is still one resource.
  const byId = new Map(resourcesOf(deployment, { condition: undefined, copies: undefined }));
  const resources = [...byId.values()].flat().map((one) => ({ ...one, name: displayName(one.name) }));
  return { resources, defaulted: expansion.defaulted };
}

function settingsOf(resources: readonly Resource[]): string {
  return JSON.stringify(resources, (key, value) =>
    value instanceof Field || key === "port" ? undefined : value,
  );
}

/** What each declaration yields, under its id. */
function resourcesOf(deployment: Deployment, outer: EnclosingUnknowns): [string, Resource[]][] {
  return deployment.declarations().flatMap((declaration): [string, Resource[]][] => {
    const { deployed, type, written, id } = declaration;
    if (deployed === false) return [];
    const unknowns = {
      condition: isUnknown(deployed) ? deployed : outer.condition,
      copies: declaration.unknownCopies ?? outer.copies,
    };
    const meta = metaOf(declaration, unknowns);
    if (type.toLowerCase() === DEPLOYMENTS) {
      const missing = missingModuleOf(written.get("properties", "template"));
      if (missing) {
        const inputs = written.get("properties", "parameters", STUB.parameter, "value");
        const evaluated = deployment.located(inputs, declaration.evaluator.value(inputs.value));
        return [[id, readMissingModule(missing, evaluated, meta)]];
      }
      const nested = deployment.nested(declaration);
      return nested
        ? deployment.expansion.nested(() => resourcesOf(nested, unknowns))
        : [[id, [linked(meta)]]];
    }
    if (!isSupportedType(type)) return [];
    const resources = readAzureResource(
      type,
      deployment.located(written, deployment.body(declaration)),
      meta,
    );
    return [[normalizeId(id), unknowns.copies ? withUnknownCount(resources, unknowns.copies) : resources]];
  });
}

function metaOf({ name, id, written }: Declaration, { condition }: EnclosingUnknowns): ResourceMeta {
  const uncertainty = condition && `its condition cannot be worked out, since ${condition.reason}`;
  return { name, id, position: written, dialect: "template", uncertainty };
}

/** Copies of a cluster are each judged alone, but copies of a machine or a pool add up. */
function withUnknownCount(resources: Resource[], copies: Unknown): Resource[] {
  if (resources.some(({ kind }) => kind === "cluster")) return resources;
  return resources.map((resource) => {
    if (resource.kind === "backend") return { ...resource, count: copies };
    return resource.kind === "node-pool" ? { ...resource, size: fixedSize(copies) } : resource;
  });
}

function linked(meta: ResourceMeta): Resource {
  return {
    ...meta,
    kind: "unread",
    cause:
      "This deployment links to its template, and nothing is fetched, so what that deploys is not checked here.",
    remedy: "Check that template too, with --parameters for the values that it is given.",
  };
}
