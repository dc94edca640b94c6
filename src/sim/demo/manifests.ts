import { z } from "zod";
import type { Problem } from "../../model/failure.ts";
import type { EndpointSliceObject, NodeObject, ObjectMeta, ServiceObject } from "../../model/objects.ts";
import { serviceFrom } from "../../model/service.ts";
import { InputError } from "../../runtime/input-error.ts";
import { nearest } from "../../runtime/nearest.ts";
import { readTextFile } from "../../runtime/text-file.ts";
import { validate } from "../../runtime/validate.ts";
import { type DocumentPath, parseYamlDocuments, type YamlDocument } from "../../runtime/yaml-file.ts";

export interface ServiceManifest {
  readonly object: ServiceObject;
  readonly document?: YamlDocument;
}

export interface DemoWarning {
  readonly subject: string;
  readonly problem: Problem;
}

interface Manifests {
  /** By full name. As with `kubectl apply`, the last of a name counts. */
  readonly services: Map<string, ServiceManifest>;
  readonly nodes: Map<string, NodeObject>;
  readonly namespaces: Map<string, ObjectMeta>;
  readonly endpointSlices: EndpointSliceObject[];
  readonly warnings: DemoWarning[];
}

const REMEDY = "Write it as `kubectl apply` takes it. Numbers go bare, and annotations and labels in quotes.";

/** Kubernetes reads an empty value as a missing one. */
const maybe = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);
/** Go's zero value, "" or 0, also means that a field is not set. */
const unlessZero = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (value === "" || value === 0 ? undefined : value), maybe(schema));
const unread = z.unknown().optional();
const port = z.int().refine((number) => number >= 1 && number <= 65535, "must be from 1 to 65535");
const strings = maybe(
  z.record(
    z.string(),
    z
      .string()
      .nullable()
      .transform((value) => value ?? ""),
  ),
);

const header = z.looseObject({ apiVersion: maybe(z.string()), kind: z.string(), items: unread });
const list = z.looseObject({ items: maybe(z.array(z.unknown())) });
const metadata = z.object({
  name: z.string().min(1),
  namespace: unlessZero(z.string()),
  labels: strings,
  annotations: strings,
});
const servicePort = z.strictObject({
  name: unlessZero(z.string()),
  protocol: unlessZero(z.enum(["TCP", "UDP", "SCTP"])),
  appProtocol: maybe(z.string()),
  port,
  targetPort: unlessZero(z.union([z.int(), z.string()])),
  nodePort: unlessZero(z.int()),
});
const serviceSpec = z.strictObject({
  type: unlessZero(z.enum(["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"])),
  ports: maybe(z.array(servicePort)),
  loadBalancerClass: maybe(z.string()),
  loadBalancerIP: unlessZero(z.string()),
  loadBalancerSourceRanges: maybe(z.array(z.string())),
  allocateLoadBalancerNodePorts: maybe(z.boolean()),
  externalTrafficPolicy: unlessZero(z.enum(["Cluster", "Local"])),
  healthCheckNodePort: unlessZero(z.int()),
  sessionAffinity: unlessZero(z.enum(["None", "ClientIP"])),
  ipFamilies: maybe(z.array(z.enum(["IPv4", "IPv6"]))),
  ipFamilyPolicy: maybe(z.enum(["SingleStack", "PreferDualStack", "RequireDualStack"])),
  clusterIP: unread,
  clusterIPs: unread,
  externalIPs: unread,
  externalName: unread,
  internalTrafficPolicy: unread,
  publishNotReadyAddresses: unread,
  selector: unread,
  sessionAffinityConfig: unread,
  trafficDistribution: unread,
});
const service = z.object({ metadata, spec: serviceSpec });
const node = z.object({ metadata });
const endpointSlice = z.object({
  metadata,
  addressType: z.enum(["IPv4", "IPv6", "FQDN"]),
  ports: maybe(z.array(z.object({ name: maybe(z.string()), port: maybe(port) }))),
  endpoints: maybe(
    z.array(
      z.object({
        addresses: z.array(z.string()),
        conditions: maybe(
          z.object({
            ready: maybe(z.boolean()),
            serving: maybe(z.boolean()),
            terminating: maybe(z.boolean()),
          }),
        ),
        targetRef: maybe(z.object({ kind: maybe(z.string()), name: maybe(z.string()) })),
      }),
    ),
  ),
});
const KNOWN_KEYS = [...Object.keys(serviceSpec.shape), ...Object.keys(servicePort.shape)];

/** Services, Nodes, Namespaces and EndpointSlices, also from Lists. Other kinds are skipped. */
export async function readManifests(files: readonly string[]): Promise<Manifests> {
  const manifests: Manifests = {
    services: new Map(),
    nodes: new Map(),
    namespaces: new Map(),
    endpointSlices: [],
    warnings: [],
  };
  const documents: YamlDocument[] = [];
  for (const file of files) {
    // Of two equal keys kubectl takes the last, and Helm charts often repeat a label.
    documents.push(...parseYamlDocuments(await readTextFile(file), file, { uniqueKeys: false }));
  }
  if (files.length > 0 && documents.length === 0) {
    throw new InputError("It holds no manifest.", "Give a file with at least one Service.", {
      file: files.join(", "),
    });
  }
  for (const document of documents) collect(document, manifests);
  return manifests;
}

function collect(document: YamlDocument, into: Manifests): void {
  const { apiVersion, kind } = validate(
    header,
    document,
    "Each document must be a Kubernetes object with a kind.",
  );
  if (kind === "EndpointSlice") addEndpointSlice(document, into);
  // Knative, for one, has a Service of its own.
  if (apiVersion?.includes("/")) return;
  if (kind !== "Service" && nearest(kind.normalize("NFKC"), ["Service"])) {
    const place = { file: document.file, line: document.lineOf(["kind"]) };
    throw new InputError(`There is no kind "${kind}".`, 'Did you mean "Service"?', place);
  }
  if (kind === "Service") addService(document, into);
  if (kind === "Node") {
    const object = validate(node, document, REMEDY);
    into.nodes.set(object.metadata.name, object);
  }
  // Only its labels are of use, so one that cannot be read is skipped like any other kind.
  const namespace = kind === "Namespace" ? node.safeParse(document.value).data?.metadata : undefined;
  if (namespace) into.namespaces.set(namespace.name, namespace);
  if (!kind.endsWith("List")) return;
  for (const [index, item] of (validate(list, document, REMEDY).items ?? []).entries()) {
    const lineOf = (path: DocumentPath): number => document.lineOf(["items", index, ...path]);
    // The API server leaves the kind off the items of a ServiceList.
    const value = kind === "List" ? item : { kind: kind.replace(/List$/, ""), ...(item as object) };
    collect({ file: document.file, value, lineOf }, into);
  }
}

/** Few Services need theirs, so one that cannot be read does not stop the run. */
function addEndpointSlice(document: YamlDocument, { endpointSlices, warnings }: Manifests): void {
  try {
    endpointSlices.push(validate(endpointSlice, document, REMEDY));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const cause = `An EndpointSlice is left out: ${error.message}`;
    const subject = `${document.file}:${error.place?.line ?? document.lineOf([])}`;
    warnings.push({ subject, problem: { code: "InvalidEndpointSlice", cause, remedy: error.remedy } });
  }
}

function addService(document: YamlDocument, { services, warnings }: Manifests): void {
  const object = validate(service, document, REMEDY, KNOWN_KEYS);
  const { fullName } = serviceFrom(object);
  const earlier = services.get(fullName)?.document;
  services.set(fullName, { object, document });
  if (!earlier) return;
  const [first, second] = [earlier, document].map(
    ({ file, lineOf }) => `${file}:${lineOf(["metadata", "name"])}`,
  );
  const cause = `The Service at ${second} replaces the one of the same name at ${first}.`;
  const remedy = "Rename one, or give them in separate runs.";
  warnings.push({ subject: fullName, problem: { code: "DuplicateService", cause, remedy } });
}
