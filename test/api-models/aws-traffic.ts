// Compares what Weir sends to one AWS emulator, and what that emulator answers, with the SDK's models.
import { parseXML } from "@aws-sdk/xml-builder";
import type { AwsEmulator } from "../../src/emulator/aws/emulator.ts";
import { type HttpRequest, type HttpResponse, textOf } from "../../src/runtime/http.ts";
import { awsOperation } from "./aws-sdk.ts";
import { addFinding, describeViolation, observed } from "./findings.ts";
import { type Shape, violationsOf } from "./shape.ts";

/** Calls that differ only in their digits, as most in a large test do, are compared once in a test file. */
const seen = new Set<string>();

function isNew(text: string): boolean {
  // A short number may be a part of an enum's value, as in `ipv4`.
  const pattern = text.replaceAll(/[0-9a-f]{8,}|\b\d+\b/g, "0");
  return !seen.has(pattern) && Boolean(seen.add(pattern));
}

export function checkAwsCall({ headers, body }: HttpRequest, reply: HttpResponse): void {
  const [form, xml] = [textOf(body), textOf(reply.body)];
  const params = new URLSearchParams(form);
  const action = params.get("Action");
  const operation = awsOperation(params.get("Version"), action);
  if (!operation) return;
  if (headers["user-agent"]?.includes("app/weir") && isNew(form)) {
    const { Action, Version, ...input } = treeOf(params);
    compare("Weir", input, operation.request, action);
  }
  if (reply.status === 200 && isNew(xml)) {
    // ELB wraps its result in an element of its own, and EC2 does not.
    const { xmlns, requestId, ...response } = parseXML(xml)[`${action}Response`];
    const result = response[`${action}Result`] ?? response;
    // EC2 puts `return` in the reply to most writes. The SDK models it for only some of them.
    if (!operation.reply.fields.has("return")) delete result.return;
    compare("The emulator", result, operation.reply, action);
  }
}

function compare(sender: "Weir" | "The emulator", tree: unknown, shape: Shape, action: string): void {
  for (const violation of violationsOf(typed(tree, shape), shape, { isRequest: sender === "Weir" })) {
    addFinding(sender, describeViolation(violation), `${violation.path} in ${action}`);
  }
}

function treeOf(params: URLSearchParams) {
  const root = {};
  for (const [path, value] of params) {
    const steps = path.split(".");
    let node = root;
    for (const step of steps.slice(0, -1)) node = node[step] ??= {};
    node[steps.at(-1)] = value;
  }
  return root;
}

/** On the wire every value is text. What reads as the model's type becomes that type, and the rest is left. */
function typed(value, shape: Shape | undefined) {
  if (shape?.kind === "number") return /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : value;
  if (shape?.kind === "boolean") return { true: true, false: false }[value] ?? value;
  if (shape?.kind === "list") return [value].flat().map((item) => typed(item, shape.element));
  if (shape?.kind !== "object" && shape?.kind !== "map") return value;
  if (typeof value === "string") return value === "" ? {} : value;
  const shapeAt = (name) => (shape.kind === "map" ? shape.element : shape.fields.get(name)?.shape());
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, typed(part, shapeAt(name))]));
}

export function withAwsModelCheck(emulator: AwsEmulator): AwsEmulator {
  return { ...emulator, transport: observed(emulator.transport, checkAwsCall) };
}
