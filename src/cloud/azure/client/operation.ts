import { type Clock, SECOND_MS, sleep } from "../../../runtime/clock.ts";
import { type HttpResponse, jsonOf } from "../../../runtime/http.ts";
import { failureFromReply } from "../rules/arm-error.ts";
import { ArmCallError, unreadableReply } from "./call-error.ts";
import { AS_AZURE_ASKS, type PollSchedule } from "./poll-schedule.ts";
import { type Caller, linkPath, type Send } from "./send.ts";
import type { Provisioned, Resource } from "./types.ts";

/** A write that Azure has accepted. */
export interface Operation<T> {
  /** The body of the reply. */
  readonly resource: T | undefined;
  readonly etag: string | undefined;
  /**
   * True once it has succeeded, and false if it is still running after `withinMs`: it can then be awaited
   * again. Throws if it failed, or if a poll did.
   */
  wait(caller: Caller, withinMs: number): Promise<boolean>;
  /** Waits until the next poll is due, and asks `hasEnded` in its place. */
  lookInstead(caller: Caller, hasEnded: () => Promise<boolean>): Promise<void>;
  /** Infinity once it has ended. */
  nextPollAtMs(): number;
}

export function operationFrom<T>(
  accepted: HttpResponse,
  send: Send,
  clock: Clock,
  schedule: PollSchedule = AS_AZURE_ASKS,
): Operation<T> {
  const body = accepted.status < 300 ? jsonOf(accepted.body) : undefined;
  const statusLink = accepted.headers["azure-asyncoperation"];
  const acceptedAtMs = clock.nowMs();
  let link = statusLink ?? (accepted.status === 202 ? accepted.headers.location : undefined);
  let nextPollAtMs = acceptedAtMs + schedule.firstWaitMs(retryAfterMs(accepted), saysSucceeded(body));
  let looks = 0;
  let failed: HttpResponse | undefined;

  function scheduleNext(askedMs: number | undefined): void {
    const nowMs = clock.nowMs();
    nextPollAtMs = nowMs + schedule.nextWaitMs(askedMs, nowMs - acceptedAtMs);
  }

  async function poll(caller: Caller, path: string): Promise<void> {
    const ageMs = clock.nowMs() - acceptedAtMs;
    looks++;
    // A poll that fails is repeated no sooner than Azure would ask.
    nextPollAtMs = clock.nowMs() + AS_AZURE_ASKS.nextWaitMs(undefined, ageMs);
    const reply = await send(caller, { method: "GET", path });
    const status = statusLink ? statusIn(reply, path) : statusAtLocation(reply);
    if (status === "running") return scheduleNext(retryAfterMs(reply));
    link = undefined;
    if (status === "failed") failed = reply;
    else schedule.ended(ageMs, looks === 1);
  }

  return {
    resource: body as T | undefined,
    etag: typeof body?.etag === "string" ? body.etag : accepted.headers.etag,
    nextPollAtMs: () => (link === undefined ? Infinity : nextPollAtMs),
    async wait(caller: Caller, withinMs: number): Promise<boolean> {
      const deadlineMs = clock.nowMs() + withinMs;
      while (link !== undefined) {
        if (nextPollAtMs > deadlineMs) return false;
        const path = linkPath(link);
        await sleep(clock, nextPollAtMs - clock.nowMs(), caller.signal);
        await poll(caller, path);
      }
      if (failed) throw new ArmCallError(failureFromReply(failed));
      return true;
    },
    async lookInstead(caller: Caller, hasEnded: () => Promise<boolean>): Promise<void> {
      if (link !== undefined) await sleep(clock, nextPollAtMs - clock.nowMs(), caller.signal);
      const ageMs = clock.nowMs() - acceptedAtMs;
      looks++;
      if (await hasEnded()) schedule.ended(ageMs, looks === 1);
      else scheduleNext(undefined);
    },
  };
}

function saysSucceeded(body: Partial<Resource<Provisioned>> | undefined): boolean {
  return body?.properties?.provisioningState === "Succeeded";
}

type OperationStatus = "running" | "succeeded" | "failed";

function statusIn(reply: HttpResponse, path: string): OperationStatus {
  if (reply.status >= 300) {
    // A failed poll says nothing about the write, so it must not be reported as a refusal.
    const failure = failureFromReply(reply);
    throw new ArmCallError(failure.class === "permanent" ? { ...failure, class: "transient" } : failure);
  }
  const status = jsonOf(reply.body)?.status;
  if (typeof status !== "string") throw new ArmCallError(unreadableReply(path));
  if (/^(failed|cancell?ed)$/i.test(status)) return "failed";
  return status.toLowerCase() === "succeeded" ? "succeeded" : "running";
}

function statusAtLocation(reply: HttpResponse): OperationStatus {
  if (reply.status >= 300) throw new ArmCallError(failureFromReply(reply));
  return reply.status === 202 ? "running" : "succeeded";
}

function retryAfterMs({ headers }: HttpResponse): number | undefined {
  const seconds = Number(headers["retry-after"]);
  return seconds > 0 ? seconds * SECOND_MS : undefined;
}
