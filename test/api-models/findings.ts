import type { HttpRequest, HttpResponse, Transport } from "../../src/runtime/http.ts";
import type { Violation } from "./shape.ts";

/** By text, so that a fault is told once however many calls have it. Each has the first call that did. */
const findings = new Map<string, string>();

export function addFinding(sender: "Weir" | "The emulator", problem: string, call: string): void {
  const text = `${sender}: ${problem}`;
  if (!findings.has(text)) findings.set(text, call);
}

export function describeViolation({ field, problem }: Violation): string {
  return `${field} ${problem}`;
}

/** Empties the list. A test that breaks a model on purpose calls this, and says what it expects. */
export function takeFindings(): string[] {
  const taken = [...findings].map(([text, call]) => `${text} (${call})`);
  findings.clear();
  return taken;
}

/** The caller gets the transport's own promise, so the order of events in a seeded run does not change. */
export function observed(
  transport: Transport,
  check: (request: HttpRequest, reply: HttpResponse) => void,
): Transport {
  return (request) => {
    const reply = transport(request);
    reply.then(
      (response) => check(request, response),
      // The caller handles the rejection.
      () => {},
    );
    return reply;
  };
}
