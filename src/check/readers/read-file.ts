// Reads one JSON or YAML file, and decides what a failure to read it means.

import { InputError } from "../../runtime/input-error.ts";
import { parseDocuments } from "../input/documents.ts";
import { type Field, isObject } from "../input/field.ts";
import type { InputFile } from "../input/sources.ts";
import type { ResourceSet } from "../model.ts";
import { readListing } from "./azure/listing.ts";
import { ANNOTATION_PREFIX, CLUSTER_KIND, formatOf, INFRASTRUCTURE_GROUP } from "./formats.ts";
import { readHelmValues } from "./manifests/helm-values.ts";
import { readManifest } from "./manifests/service.ts";
import { emptyFile, otherToolIn, refusalByContent, unrecognised } from "./unread.ts";

/** What one file holds. Templates, parameters and custom resources are read once all files have been seen. */
export interface FileContents {
  readonly kind: "read";
  readonly file: string;
  readonly resourceSets: ResourceSet[];
  readonly templates: Field[];
  readonly parameterFiles: Field[];
  readonly customResources: Field[];
}

export type FileOutcome =
  | FileContents
  /** `advice` is for a file that could be checked after its own tool has rendered it. */
  | { readonly kind: "unrelated"; readonly file: string; readonly advice?: InputError }
  /** It holds infrastructure in a form that Weir does not read. */
  | { readonly kind: "unsupported"; readonly error: InputError }
  /** It looks like one of the inputs, and is malformed. */
  | { readonly kind: "broken"; readonly error: InputError };

const DATA_FILE = /\.(jsonc?|ya?ml|tfstate)$/i;
const BACKUP_OR_DOC = /(\.(backup|bak|orig|md)|~)$/i;

const RECOGNISED_KEYS = [
  "format_version",
  "terraform_version",
  "resource_changes",
  "planned_values",
  "contentVersion",
  "orchestratorProfile",
  "masterProfile",
  "agentPoolProfiles",
  "frontendIPConfigurations",
  "virtualMachineProfile",
];

/** A file in a folder that has any of these must not fail in silence. */
const RELEVANT_CONTENT = new RegExp(
  [
    `"(?:${RECOGNISED_KEYS.join("|")})"`,
    /deployment(?:Template|Parameters)\.json/.source,
    /\bMicrosoft\.(?:Network|Compute|ContainerService|Insights)\//.source,
    /\bkind"?: *["']?Service\b/.source,
    ANNOTATION_PREFIX.source,
    INFRASTRUCTURE_GROUP.source,
    `\\bkind"?: *["']?${CLUSTER_KIND.source}`,
  ].join("|"),
  "i",
);

/** Most charts have a Service of any type, so only one that shows a load balancer or a cluster gets a finding. */
const INFRASTRUCTURE_IN_TEMPLATE = new RegExp(
  `\\btype: *["']?LoadBalancer\\b|${ANNOTATION_PREFIX.source}|apiVersion: *[\\w."']*${INFRASTRUCTURE_GROUP.source}`,
);

const ANY_MANIFEST = /^apiVersion:|"apiVersion":/m;

export async function readSource(source: InputFile): Promise<FileOutcome> {
  const { file } = source;
  if (source.inFolder) return BACKUP_OR_DOC.test(file) ? { kind: "unrelated", file } : readIfRelated(source);
  try {
    return await readText(await source.text(), file);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { kind: "broken", error };
  }
}

async function readIfRelated({ file, text: read }: InputFile): Promise<FileOutcome> {
  let text: string | undefined;
  let failure: InputError | undefined;
  try {
    text = await read();
    if (!/^[ \t]*[^#\s]/m.test(text)) return { kind: "unrelated", file };
    if (holdsOnlyOtherManifests(text, file)) return noContents(file);
    const contents =
      RELEVANT_CONTENT.test(text) || ANY_MANIFEST.test(text) ? await contentsOf(text, file) : undefined;
    if (contents) return contents;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    failure = error;
  }
  const otherTool = otherToolIn(file, text ?? "");
  if (otherTool) return { kind: "unsupported", error: otherTool };
  if (!failure || !DATA_FILE.test(file)) return { kind: "unrelated", file };
  if (text === undefined) return { kind: "broken", error: failure };
  if (!RELEVANT_CONTENT.test(text)) return { kind: "unrelated", file };
  const advice = refusalByContent(file, text);
  if (!advice) return { kind: "broken", error: failure };
  return INFRASTRUCTURE_IN_TEMPLATE.test(text)
    ? { kind: "unsupported", error: advice }
    : { kind: "unrelated", file, advice };
}

/** Parsing YAML is slow, and most manifests in a repository are workloads and CRDs, which no rule is about. */
function holdsOnlyOtherManifests(text: string, file: string): boolean {
  if (!/\.ya?ml$/i.test(file) || !/^apiVersion:/m.test(text) || text.includes("{{")) return false;
  const kinds = [...text.matchAll(/^kind: *(\S+)/gm)].map(([, kind]) => kind);
  if (kinds.length === 0) return false;
  const areDefinitions = kinds.every((kind) => kind === "CustomResourceDefinition");
  return areDefinitions || !(RELEVANT_CONTENT.test(text) || /\b(Service(List)?|LoadBalancer)\b/.test(text));
}

async function readText(text: string, file: string): Promise<FileContents> {
  if (text.trim() === "") throw emptyFile(file);
  const refusal = (): InputError | undefined => otherToolIn(file, text) ?? refusalByContent(file, text);
  const isBinary = text.slice(0, 1024).includes("\u0000");
  const contents = isBinary
    ? undefined
    : await contentsOf(text, file).catch((error: unknown) => {
        throw (error instanceof InputError && refusal()) || error;
      });
  if (!contents) throw refusal() ?? unrecognised(file);
  return contents;
}

function noContents(file: string): FileContents {
  return { kind: "read", file, resourceSets: [], templates: [], parameterFiles: [], customResources: [] };
}

async function contentsOf(text: string, file: string): Promise<FileContents | undefined> {
  const documents = await parseDocuments(text, file);
  if (documents.length === 0) throw emptyFile(file);
  const contents = noContents(file);
  const manifests: Field[] = [];
  const hasAnnotations = ANNOTATION_PREFIX.test(text);
  for (const document of documents) {
    const format = formatOf(document);
    const annotated =
      hasAnnotations && (format ?? "manifest") === "manifest" ? await readHelmValues(document) : [];
    if (annotated.length > 0) contents.resourceSets.push({ resources: annotated });
    if (format === "manifest") manifests.push(document);
    else if (format === "template") contents.templates.push(document);
    else if (format === "parameters") contents.parameterFiles.push(document);
    else contents.resourceSets.push(...(await resourceSetsOf(document, format)));
  }
  if (manifests.length > 0) {
    const objects = manifests.flatMap((one) => (Array.isArray(one.value) ? one.items() : [one]));
    contents.resourceSets.push({ resources: objects.flatMap((object) => readManifest(object)) });
    if (INFRASTRUCTURE_GROUP.test(text) || CLUSTER_KIND.test(text)) contents.customResources.push(...objects);
  }
  const { resourceSets, templates, parameterFiles } = contents;
  return resourceSets.length + templates.length + parameterFiles.length > 0 ? contents : undefined;
}

/** A reader loads only when a file needs it, so that the command starts fast. */
async function resourceSetsOf(
  document: Field,
  format: "terraform" | "aks-engine" | undefined,
): Promise<ResourceSet[]> {
  if (format === "terraform") return [(await import("./terraform/plan/plan.ts")).readTerraform(document)];
  if (format === "aks-engine") return [(await import("./aks-engine.ts")).readApiModel(document)];
  const listing = readListing(document);
  return listing ? [listing] : [];
}

/** For `--parameters`, which also takes the bare object that `az deployment` accepts. */
export async function readParameterFile({ file, text }: InputFile): Promise<Field> {
  const [document] = await parseDocuments(await text(), file);
  if (!document) throw emptyFile(file);
  const format = formatOf(document);
  if (isObject(document.value) && (format === "parameters" || format === undefined)) return document;
  const remedy = 'Give a file such as { "parameters": { "count": { "value": 3 } } }.';
  throw new InputError("Not an ARM parameter file.", remedy, { file });
}
