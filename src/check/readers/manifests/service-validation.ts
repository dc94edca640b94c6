// What the API server refuses or drops of a Service of type LoadBalancer, before any controller sees it.

import { isIP } from "node:net";
import { SOURCE_RANGES_ANNOTATION } from "../../../model/service.ts";
import { nearest } from "../../../runtime/nearest.ts";
import { type Field, isObject } from "../../input/field.ts";
import { ifKnown, isUnfilled, isUnknown } from "../../known.ts";
import type { ValidationError } from "../../model.ts";

type PossibleErrors = (ValidationError | false | undefined)[];

export const SERVICE_TYPES = ["LoadBalancer", "ClusterIP", "NodePort", "ExternalName"] as const;
export const PROTOCOLS = ["TCP", "UDP", "SCTP"] as const;
export const MAX_PORT = 65_535;

const FIELDS = {
  "": ["apiVersion", "kind", "metadata", "spec", "status"],
  metadata: [
    ...["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "uid"],
    ...[
      "resourceVersion",
      "generation",
      "selfLink",
      "managedFields",
      "creationTimestamp",
      "deletionTimestamp",
    ],
    "deletionGracePeriodSeconds",
  ],
  spec: [
    ...["type", "ports", "selector", "clusterIP", "clusterIPs", "externalIPs", "externalName", "ipFamilies"],
    ...[
      "ipFamilyPolicy",
      "loadBalancerIP",
      "loadBalancerClass",
      "loadBalancerSourceRanges",
      "sessionAffinity",
    ],
    ...["sessionAffinityConfig", "externalTrafficPolicy", "internalTrafficPolicy", "healthCheckNodePort"],
    ...["allocateLoadBalancerNodePorts", "publishNotReadyAddresses", "trafficDistribution"],
  ],
  "spec.ports[]": ["name", "protocol", "appProtocol", "port", "targetPort", "nodePort"],
} as const satisfies Record<string, readonly string[]>;

/** Kustomize's and SOPS's own keys, which never reach the API server. */
const TOOL_KEY = /^(\$|sops$)/;

/** Without one of these, the load balancer admits more than was meant. */
const RESTRICTING = ["spec.loadBalancerSourceRanges", "metadata.annotations"];
const LOAD_BALANCER_KEY = /^service\.(beta\.)?kubernetes\.io\/(aws-|azure-|load-balancer-|port_)/;
const RESTRICTING_KEY = /internal$|scheme$|ranges$|prefix-lists$|security-groups$|service-tags$/;

const CHOICES: Readonly<Record<string, readonly string[]>> = {
  type: SERVICE_TYPES,
  externalTrafficPolicy: ["Cluster", "Local"],
  internalTrafficPolicy: ["Cluster", "Local"],
  sessionAffinity: ["None", "ClientIP"],
  ipFamilyPolicy: ["SingleStack", "PreferDualStack", "RequireDualStack"],
};

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const DNS_LABEL_RULE = "Use up to 63 small letters, digits and hyphens, with no hyphen at either end.";
const CONTAINER_PORT_NAME = /^(?=.*[a-z])(?!.*--)[a-z0-9]([-a-z0-9]{0,13}[a-z0-9])?$/;
const QUALIFIED_NAME = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[a-z0-9]([-\w.]{0,61}[a-z0-9])?$/i;
const LABEL_VALUE = /^[a-z0-9]([-\w.]{0,61}[a-z0-9])?$/i;
const MAX_AFFINITY_SECONDS = 86_400;
const DEFAULT_NODE_PORTS = [30_000, 32_767] as const;

/** Kubernetes' tools read YAML 1.1, in which these are booleans. */
const YAML_1_1_BOOLEAN = /^(y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF)$/;

/** Unlike Field.get, it minds letter case, as the API server does. */
export function exactly(object: Field, ...path: readonly string[]): Field {
  return path.reduce((parent, key) => {
    const field = parent.get(key);
    return field.key === key ? field : field.withValue(undefined);
  }, object);
}

export function validateService(service: Field): ValidationError[] {
  const [metadata, spec] = [exactly(service, "metadata"), exactly(service, "spec")];
  const ports = exactly(spec, "ports");
  return [
    ...validateType(service),
    ...unknownFields(service, ""),
    ...unknownFields(metadata, "metadata"),
    ...unknownFields(spec, "spec"),
    ...ports.items().flatMap((port) => unknownFields(port, "spec.ports[]")),
    ...[metadata, spec].flatMap(repeatedFields),
    ...validateMetadata(metadata),
    ...validateSpec(spec),
    ...validatePorts(ports, exactly(spec, "selector").present),
    ...validateSourceRanges(
      exactly(spec, "loadBalancerSourceRanges"),
      exactly(metadata, "annotations", SOURCE_RANGES_ANNOTATION),
    ),
  ].filter((error) => error !== false && error !== undefined);
}

/** Two objects with no `---` between them are one document, in which the keys of the second win. */
export function missingSeparator(document: Field): ValidationError | undefined {
  const overridden = document.yamlSyntax()?.overridden ?? [];
  const lost = overridden.find(({ key, value }) => key === "kind" && value === "Service");
  if (!lost || !overridden.some(({ key }) => key === "metadata")) return undefined;
  return {
    severity: "error",
    cause: `No --- ends the Service at line ${lost.line}, so this object replaces it and it is never created.`,
    remedy: "Put a line with --- above this one.",
    position: document.get("apiVersion"),
  };
}

/** A value that is yet to be filled in cannot be judged. */
function refusal(field: Field, cause: string, remedy: string): ValidationError {
  const { value } = field;
  if (isUnknown(value) || (typeof value === "string" && isUnfilled(value))) return unfilled(field);
  return {
    severity: "error",
    cause: `${cause} The API server refuses the Service.`,
    remedy,
    position: field,
  };
}

export const FILL_IN = "Check the manifest once it is filled in, as by envsubst or flux build.";

function unfilled(field: Field): ValidationError {
  const what = typeof field.key === "number" ? "An item of this list" : field.key;
  return {
    severity: "unknown",
    cause: `${what} holds a placeholder, so its value is unknown.`,
    remedy: FILL_IN,
    position: field,
  };
}

/** The items of the API server's own lists have neither field. */
function validateType(service: Field): PossibleErrors {
  return Object.entries({ apiVersion: "v1", kind: "Service" }).map(([key, expected]) => {
    const field = service.get(key);
    return (
      field.present &&
      field.value !== expected &&
      refusal(field, `${key} is not ${expected}.`, `Set it to ${expected}.`)
    );
  });
}

function unknownFields(object: Field, where: keyof typeof FIELDS): PossibleErrors {
  const known: readonly string[] = FIELDS[where];
  const pathOf = (parent: string, key: string): string => (parent ? `${parent}.${key}` : key);
  return object.members().map((field) => {
    const key = String(field.key);
    if (known.includes(key) || TOOL_KEY.test(key) || !field.present) return undefined;
    const home = Object.entries(FIELDS).find(([, keys]) => keys.some((one) => one === key))?.[0];
    const guess = home === undefined ? nearest(key, known) : undefined;
    const isAnnotation = LOAD_BALANCER_KEY.test(key);
    const meant = isAnnotation
      ? "metadata.annotations"
      : home === undefined
        ? guess && pathOf(where, guess)
        : pathOf(home, key);
    const restricts =
      RESTRICTING.includes(meant ?? "") && (meant !== "metadata.annotations" || holdsRestriction(field));
    return {
      severity: restricts ? "error" : "warning",
      cause: `A Service has no field ${pathOf(where, key)}. kubectl refuses it; other clients drop it${restricts ? ", and with it the limit on who can connect" : ""}.`,
      remedy: meant ? `Did you mean ${meant}?` : "Remove it.",
      position: field,
    };
  });
}

function holdsRestriction(field: Field): boolean {
  return [field, ...field.members()].some(
    ({ key }) => LOAD_BALANCER_KEY.test(String(key)) && RESTRICTING_KEY.test(String(key)),
  );
}

function repeatedFields(object: Field): PossibleErrors {
  return (object.yamlSyntax()?.overridden ?? [])
    .filter(({ key, value }) => value !== null && value !== object.get(key).value)
    .map(({ key, line }) => ({
      severity: "warning",
      cause: `${object.key}.${key} is written twice, and what line ${line} gives is dropped.`,
      remedy: "Merge the two.",
      position: object.get(key),
    }));
}

function validateMetadata(metadata: Field): PossibleErrors {
  const name = exactly(metadata, "name");
  const labels = exactly(metadata, "labels");
  const annotations = exactly(metadata, "annotations");
  return [
    !name.value &&
      !metadata.get("generateName").present &&
      refusal(name, "It has no name.", "Set metadata.name."),
    ...[name, exactly(metadata, "namespace")].map((field) => mismatch(field, DNS_LABEL, DNS_LABEL_RULE)),
    ...validateLabels(labels),
    ...labels.members().map(
      (label): PossibleErrors[number] =>
        LOAD_BALANCER_KEY.test(String(label.key)) &&
        !annotations.get(label.key).present && {
          severity: holdsRestriction(label) ? "error" : "warning",
          cause: `${label.key} is a label here, and controllers read it only as an annotation.`,
          remedy: "Move it to metadata.annotations.",
          position: label,
        },
    ),
    ...validateStringMap(annotations).map((error) => error && { ...error, isOnAnnotation: true }),
  ];
}

/** Names are often filled in by a tool, and no rule depends on them, so a variable in one passes. */
function mismatch(
  field: Field,
  pattern: RegExp,
  remedy: string,
  key = field.key,
): ValidationError | undefined {
  const { value } = field;
  if (value === undefined || value === "" || isUnknown(value)) return undefined;
  if (typeof value !== "string") return refusal(field, `${key} is not a string.`, "Put it in quotes.");
  return pattern.test(value) || isUnfilled(value)
    ? undefined
    : refusal(field, `${key} is not valid.`, remedy);
}

function validateLabels(map: Field): PossibleErrors {
  const remedy = "Use up to 63 letters, digits and -_. with a letter or digit at each end.";
  const malformed = map
    .members()
    .filter(({ key, value }) => typeof value === "string" && !TOOL_KEY.test(String(key)))
    .map((label) => mismatch(label, LABEL_VALUE, remedy, `The value of ${label.key} in ${map.key}`));
  return [...validateStringMap(map), ...malformed];
}

function validateStringMap(map: Field): PossibleErrors {
  if (!map.present || isUnknown(map.value)) return [];
  if (!isObject(map.value))
    return [refusal(map, `${map.key} is not a map.`, "Write each entry as key: value, with no dash.")];
  return map.members().map((entry) => {
    const { key, value = "" } = entry;
    if (!QUALIFIED_NAME.test(String(key)) && !isUnfilled(String(key)) && !TOOL_KEY.test(String(key))) {
      const remedy = "Use an optional domain and a slash, then up to 63 letters, digits and -_.";
      return refusal(entry.withValue(key), `The key ${key} in ${map.key} is not valid.`, remedy);
    }
    const isBoolean =
      typeof value === "string" && YAML_1_1_BOOLEAN.test(value) && entry.yamlSyntax()?.isPlain;
    if ((typeof value === "string" && !isBoolean) || isUnknown(value)) return undefined;
    const reason = isBoolean ? `: without quotes, kubectl and Helm read ${value} as a boolean` : "";
    return refusal(
      entry,
      `The value of ${key} in ${map.key} is not a string${reason}.`,
      "Put the value in quotes.",
    );
  });
}

function oneOf(field: Field, choices: readonly string[], name = field.key): ValidationError | false {
  const isValid = !field.present || field.value === "" || choices.some((choice) => choice === field.value);
  return (
    !isValid &&
    refusal(field, `${name} is none of ${choices.join(", ")}.`, "Use one of those, in just those letters.")
  );
}

function notAList(list: Field): ValidationError | false {
  return (
    list.present &&
    !Array.isArray(list.value) &&
    refusal(list, `spec.${list.key} is not a list.`, "Write it as one.")
  );
}

function validateSpec(spec: Field): PossibleErrors {
  const at = (key: string): Field => exactly(spec, key);
  const [families, allocates, healthPort] = [
    at("ipFamilies"),
    at("allocateLoadBalancerNodePorts"),
    at("healthCheckNodePort"),
  ];
  const isBooleanWord = YAML_1_1_BOOLEAN.test(String(allocates.text())) && allocates.yamlSyntax()?.isPlain;
  const policy = at("externalTrafficPolicy").value;
  const affinity = exactly(spec, "sessionAffinityConfig", "clientIP", "timeoutSeconds");
  return [
    ...Object.entries(CHOICES).map(([key, choices]) => oneOf(at(key), choices, `spec.${key}`)),
    ...validateLabels(at("selector")),
    notAList(families),
    ...families.items().map((family) => oneOf(family, ["IPv4", "IPv6"], "An item of spec.ipFamilies")),
    families.items().length > 1 &&
      (at("ipFamilyPolicy").value ?? "SingleStack") === "SingleStack" &&
      refusal(
        families,
        "It has two IP families, and its policy is SingleStack.",
        "Set ipFamilyPolicy to PreferDualStack.",
      ),
    families.items().length > new Set(families.items().map(({ value }) => value)).size &&
      refusal(families, "An IP family is listed twice.", "Remove one."),
    notAList(at("externalIPs")),
    ...at("externalIPs")
      .items()
      .map(
        (ip) =>
          isIP(String(ip.text())) === 0 &&
          refusal(ip, "An item of spec.externalIPs is not an IP address.", "Correct it."),
      ),
    at("sessionAffinity").value === "ClientIP" &&
      (ifKnown(affinity.integer()) ?? 0) > MAX_AFFINITY_SECONDS &&
      refusal(affinity, `Session affinity lasts ${MAX_AFFINITY_SECONDS} s at most.`, "Lower timeoutSeconds."),
    at("loadBalancerClass").value === "" &&
      refusal(at("loadBalancerClass"), "loadBalancerClass is empty.", "Remove it."),
    at("clusterIP").value === "None" &&
      refusal(
        at("clusterIP"),
        "A Service of type LoadBalancer cannot be headless.",
        "Remove clusterIP: None.",
      ),
    Boolean(healthPort.value) &&
      (!policy || policy === "Cluster") &&
      refusal(
        healthPort,
        "healthCheckNodePort needs externalTrafficPolicy: Local.",
        "Remove it, or set that policy.",
      ),
    allocates.present &&
      typeof allocates.value !== "boolean" &&
      !isBooleanWord &&
      refusal(
        allocates,
        "allocateLoadBalancerNodePorts is not a boolean.",
        "Write true or false, without quotes.",
      ),
    mismatch(at("loadBalancerClass"), QUALIFIED_NAME, "Write it like service.k8s.aws/nlb."),
  ];
}

function isPortNumber(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 1 && (value as number) <= MAX_PORT;
}

/** Two ports can share a node port only if they are one port number on two protocols. */
function takesNodePort(other: Field, nodePort: unknown, port: unknown, protocol: unknown): boolean {
  const at = (key: string): unknown => exactly(other, key).value;
  return at("nodePort") === nodePort && (at("port") !== port || (at("protocol") || "TCP") === protocol);
}

function validatePorts(ports: Field, hasSelector: boolean): PossibleErrors {
  const entries = ports.items();
  const seen = new Set<string>();
  const isRepeat = (...parts: unknown[]): boolean => seen.size === seen.add(JSON.stringify(parts)).size;
  const unnamed = entries.find((entry) => isObject(entry.value) && !exactly(entry, "name").value);
  return [
    notAList(ports),
    entries.length > 1 &&
      unnamed && {
        ...refusal(unnamed, "It has several ports, and this one has no name.", "Name each port."),
        // With no selector it may be a patch, whose ports take their names from the Service that it changes.
        ...(!hasSelector && {
          severity: "warning",
          remedy: "Name each port. If this is a patch, check the output of kustomize build instead.",
        }),
      },
    ...entries.flatMap((entry, index): PossibleErrors => {
      const at = (key: string): Field => exactly(entry, key);
      const [name, port, nodePort, target] = [at("name"), at("port"), at("nodePort"), at("targetPort")];
      const protocol = at("protocol").value || "TCP";
      const notANumber = (field: Field): ValidationError =>
        refusal(
          field,
          `${field.key} is not a number from 1 to ${MAX_PORT}.`,
          "Correct it, and write it without quotes.",
        );
      const [low, high] = DEFAULT_NODE_PORTS;
      return [
        !isPortNumber(port.value) && notANumber(port),
        oneOf(at("protocol"), PROTOCOLS),
        mismatch(name, DNS_LABEL, DNS_LABEL_RULE),
        mismatch(at("appProtocol"), QUALIFIED_NAME, "Write it like http or kubernetes.io/h2c."),
        Boolean(name.value) &&
          isRepeat("name", name.value) &&
          refusal(name, "Two ports have this name.", "Rename one."),
        isPortNumber(port.value) &&
          isRepeat("port", port.value, protocol) &&
          refusal(port, `Port ${port.value} is listed twice for one protocol.`, "Remove one."),
        typeof target.value === "string"
          ? mismatch(
              target,
              CONTAINER_PORT_NAME,
              "Write a number without quotes, or a container port's name of up to 15 small letters, digits and hyphens.",
            )
          : Boolean(target.value) && !isPortNumber(target.value) && notANumber(target),
        Boolean(nodePort.value) && !isPortNumber(nodePort.value) && notANumber(nodePort),
        isPortNumber(nodePort.value) &&
          entries
            .slice(0, index)
            .some((other) => takesNodePort(other, nodePort.value, port.value, protocol)) &&
          refusal(
            nodePort,
            `Two ports have the node port ${nodePort.value}.`,
            "Change one, or leave it out.",
          ),
        isPortNumber(nodePort.value) &&
          (nodePort.value < low || nodePort.value > high) && {
            severity: "warning",
            cause: `The node port ${nodePort.value} is outside ${low} to ${high}. The API server refuses it unless its range was changed, which AKS and EKS do not allow.`,
            remedy: "Use a port in that range, or leave it out.",
            position: nodePort,
          },
      ];
    }),
  ];
}

function isCidr(text: unknown): boolean {
  const [, address = "", length] = /^\s*([^/%]+)\/(\d{1,3})\s*$/.exec(String(text)) ?? [];
  return isIP(address) !== 0 && Number(length) <= (isIP(address) === 4 ? 32 : 128);
}

/** The annotation counts only where the field is empty. */
function validateSourceRanges(list: Field, annotation: Field): PossibleErrors {
  const invalid = (field: Field): ValidationError =>
    refusal(
      field,
      `The source range ${JSON.stringify(field.value ?? "")} is not in CIDR form.`,
      "Write it like 203.0.113.0/24, or 203.0.113.7/32 for one address.",
    );
  const annotated =
    typeof annotation.value === "string" && annotation.value.trim() ? annotation.value.split(",") : [];
  const ranges = list.items().length > 0 ? list.items() : annotated.map((text) => annotation.withValue(text));
  const errors = ranges.filter(({ value }) => typeof value !== "string" || !isCidr(value)).map(invalid);
  const worst = errors.find(({ severity }) => severity === "error") ?? errors[0];
  return [notAList(list), worst && { ...worst, isOnAnnotation: list.items().length === 0 }];
}
