// Compares what Weir sends to one Azure emulator, and what that emulator answers, with the SDKs' models.
import type { AzureEmulator } from "../../src/emulator/azure/emulator.ts";
import { type HttpRequest, type HttpResponse, textOf } from "../../src/runtime/http.ts";
import { azureOperation, azureSdk } from "./azure-sdk.ts";
import { addFinding, describeViolation, observed } from "./findings.ts";
import { type Shape, type Violation, violationsOf } from "./shape.ts";

/** Azure itself gives these, though its models lack them. test/emulator/recordings.test.ts checks that it does. */
export const RECORDED_OUTSIDE_MODEL = [
  "NatGateway.properties.type is not in the model",
  "NatGatewaySku.tier is not in the model",
  "NetworkInterface.kind is not in the model",
  "NetworkInterface.properties.allowPort25Out is not in the model",
  "PrivateLinkService.properties.resourceGuid is not in the model",
];

const KNOWN_OUTSIDE_MODEL = new Set([
  ...RECORDED_OUTSIDE_MODEL,
  // Recorded in Azure/azure-cli at 01691509, in test_network_lb_address_pool_addresses.yaml.
  ...["id", "etag", "type", "properties.provisioningState"].map(
    (name) => `LoadBalancerBackendAddress.${name} is not in the model`,
  ),
  // One of the three final states in Microsoft's "Track asynchronous Azure operations".
  'AzureAsyncOperationResult.status is "Canceled", not one of InProgress, Succeeded, Failed',
]);

const MODELLED_PROVIDER = /\/providers\/Microsoft\.(Network|Compute)\/(?!.*\/providers\/)/i;
const POLL = /\/locations\/[^/]+\/operation(s|Results)\//i;
/** Weir may write from a cached copy that later replies have overtaken. */
const VERSIONS_KEPT = 8;

export class AzureTraffic {
  /** The versions of each resource that Weir was given, as JSON, newest first. */
  readonly #read = new Map<string, string[]>();
  readonly #lastReplies = new Map<string, string>();
  /** The emulator keeps what a client or a test stores in it, so it is not at fault for giving that back. */
  readonly #storedByClients = new Set<string>();

  /** Call it before `checkReply`, or a write would be compared with its own result. */
  checkRequest({ method, url, headers, body }: HttpRequest): void {
    const path = pathOf(url);
    if (!MODELLED_PROVIDER.test(path) || POLL.test(path)) return;
    if (!isFromWeir(headers)) {
      this.noteStored(path, jsonOf(textOf(body)));
      return;
    }
    const call = `${method} ${path}`;
    const operation = azureOperation(method, path);
    if (!operation) {
      addFinding("Weir", "the SDKs have no such operation", call);
      return;
    }
    const version = new URL(url).searchParams.get("api-version");
    if (version !== operation.apiVersion) {
      addFinding("Weir", `api-version is ${version}, but the model describes ${operation.apiVersion}`, call);
    }
    if (!body?.length) return;
    if (!operation.request) addFinding("Weir", "the operation takes no body", call);
    else {
      for (const violation of this.#notEchoed(JSON.parse(textOf(body)), operation.request, path)) {
        addFinding("Weir", describeViolation(violation), `${violation.path} in ${call}`);
        this.#storedByClients.add(describeViolation(violation));
      }
    }
  }

  checkReply({ method, url, headers }: HttpRequest, { status, body }: HttpResponse): void {
    const path = pathOf(url);
    const text = textOf(body);
    const key = `${method} ${path} ${status} ${isFromWeir(headers)}`;
    if (!MODELLED_PROVIDER.test(path) || this.#lastReplies.get(key) === text) return;
    this.#lastReplies.set(key, text);
    const call = `${status} to ${method} ${path}`;
    const reply = jsonOf(text);
    if (isFromWeir(headers) && reply) {
      // Most of a long list is as it was at the last read, and has been checked.
      if (reply.value) reply.value = reply.value.filter((resource) => this.#remember(resource));
      else this.#remember(reply);
    }
    const shape = replyShape(method, path, status);
    if (typeof shape === "string") addFinding("The emulator", shape, call);
    else if (shape && reply) this.checkContent(reply, shape, call);
    else if (!shape && reply) addFinding("The emulator", "this status has no body in the model", call);
  }

  checkContent(content: unknown, shape: Shape, call: string): void {
    for (const violation of violationsOf(content, shape)) {
      const text = describeViolation(violation);
      if (KNOWN_OUTSIDE_MODEL.has(text) || this.#storedByClients.has(text)) continue;
      addFinding("The emulator", text, `${violation.path} in ${call}`);
    }
  }

  noteStored(id: string, body: unknown): void {
    const shape = body && resourceShape(id);
    if (!shape) return;
    for (const violation of violationsOf(body, shape))
      this.#storedByClients.add(describeViolation(violation));
  }

  /** Says whether this version is new. */
  #remember(resource): boolean {
    if (!resource.id) return true;
    const [id, text] = [resource.id.toLowerCase(), JSON.stringify(resource)];
    const versions = this.#read.get(id) ?? [];
    this.#read.set(id, [text, ...versions.filter((version) => version !== text)].slice(0, VERSIONS_KEPT));
    return !versions.includes(text);
  }

  /** The violations that none of the versions that Weir read accounts for. */
  #notEchoed(body: unknown, shape: Shape, id: string): Violation[] {
    let left: Violation[] | undefined;
    for (const read of this.#versionsOf(id.toLowerCase())) {
      const found = violationsOf(body, shape, { isRequest: true, read });
      const paths = new Set(found.map(({ path }) => path));
      left = left?.filter(({ path }) => paths.has(path)) ?? found;
      if (left.length === 0) break;
    }
    return left ?? violationsOf(body, shape, { isRequest: true });
  }

  /** A pool or a subnet may have been read alone, or as a part of its parent. */
  *#versionsOf(id: string): Generator<unknown> {
    for (const text of this.#read.get(id) ?? []) yield JSON.parse(text);
    for (const text of this.#read.get(id.split("/").slice(0, -2).join("/")) ?? []) {
      const children = Object.values(JSON.parse(text).properties).flat();
      yield children.find((child) => child?.id?.toLowerCase() === id);
    }
  }
}

export function withAzureModelCheck(emulator: AzureEmulator): AzureEmulator {
  const traffic = new AzureTraffic();
  const { outside } = emulator;
  const put = outside.put.bind(outside);
  outside.put = (id, body) => {
    // A test often stores a changed copy of a resource, which must not excuse the emulator's own fields.
    const [shape, before] = [resourceShape(id), outside.get(id)];
    if (shape && before) traffic.checkContent(before, shape, id);
    traffic.noteStored(id, JSON.parse(JSON.stringify(body)));
    return put(id, body);
  };
  const transport = observed(emulator.transport, (request, reply) => {
    traffic.checkRequest(request);
    traffic.checkReply(request, reply);
  });
  return { ...emulator, transport };
}

/** Undefined if the reply has no body. Text says why the models allow no such reply. */
export function replyShape(method: string, path: string, status: number): Shape | string | undefined {
  const isCompute = /\/Microsoft\.Compute\//i.test(path);
  // Some of Network's operations name an error model without the `error` around it, unlike their recorded replies.
  if (status >= 400) return azureSdk(isCompute ? "compute" : "network").model("CloudError");
  if (POLL.test(path))
    return isCompute ? { kind: "any" } : azureSdk("network").model("AzureAsyncOperationResult");
  const replies = azureOperation(method, path)?.replies;
  if (!replies) return "the SDKs have no such operation";
  return replies.has(String(status)) ? replies.get(String(status)) : "the operation has no such status";
}

function resourceShape(id: string): Shape | undefined {
  return MODELLED_PROVIDER.test(id) ? azureOperation("GET", id)?.replies.get("200") : undefined;
}

function isFromWeir(headers: HttpRequest["headers"]): boolean {
  return headers["user-agent"] === "weir";
}

function pathOf(url: string): string {
  return new URL(url).pathname.replaceAll(/\/+/g, "/").replace(/\/$/, "");
}

/** Some tests send what is not JSON. */
function jsonOf(text: string) {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
