import { type Known, Unknown } from "../../check/known.ts";
import { failureOf } from "../../cloud/azure/client/call-error.ts";
import type { ArmClient, ReadOptions } from "../../cloud/azure/client/client.ts";
import { type Caller, linkPath } from "../../cloud/azure/client/send.ts";
import { type Clock, SECOND_MS, sleep } from "../../runtime/clock.ts";

interface Page<T> {
  readonly value?: readonly T[];
  readonly nextLink?: string | null;
}

const MAX_TRIES = 4;
const PERMISSION_REMEDY = "Give this identity the Reader role, or the smaller one in docs/survey.md.";

/**
 * How the survey and the doctor read Azure. It has no method that writes. A read that fails gives an Unknown with
 * the cause, so that the rest goes on.
 */
export class AzureReader {
  readonly #client: Pick<ArmClient, "get" | "list">;
  readonly #clock: Clock;
  readonly #permissionRemedy: string;
  readonly #shared = new Map<string, Promise<unknown>>();

  constructor(
    client: Pick<ArmClient, "get" | "list">,
    clock: Clock,
    permissionRemedy: string = PERMISSION_REMEDY,
  ) {
    this.#permissionRemedy = permissionRemedy;
    this.#client = client;
    this.#clock = clock;
  }

  async get<T>(id: string, options?: ReadOptions): Promise<Known<T>> {
    const found = await this.#withRetries(() => this.#client.get<T>(uncancelled(), id, options));
    return (
      found ?? new Unknown("Azure says that it does not exist.", "If it was just deleted, nothing is wrong.")
    );
  }

  list<T>(path: string, options?: ReadOptions): Promise<Known<T[]>> {
    return this.#withRetries(() => this.#client.list<T>(uncancelled(), path, options));
  }

  /** For a list that is too long to hold. It ends after the first Unknown. */
  async *pages<T>(path: string, options: ReadOptions): AsyncGenerator<Known<readonly T[]>> {
    for (let query = options.query; query !== undefined; ) {
      const page = await this.get<Page<T>>(path, { ...options, query });
      if (page instanceof Unknown) return yield page;
      yield page.value ?? [];
      query = page.nextLink ? queryOf(page.nextLink) : undefined;
    }
  }

  /** Reads once what several clusters need, such as a region's quotas. */
  once<T>(key: string, read: () => Promise<T>): Promise<T> {
    const result = this.#shared.get(key.toLowerCase()) ?? read();
    this.#shared.set(key.toLowerCase(), result);
    return result as Promise<T>;
  }

  async #withRetries<T>(read: () => Promise<T>): Promise<Known<T>> {
    for (let tries = 1; ; tries++) {
      try {
        return await read();
      } catch (error) {
        const failure = failureOf(error);
        if (failure.class === "permanent" || tries === MAX_TRIES) {
          const isDenied = failure.status === 403 && /Authorization/.test(failure.code);
          return isDenied
            ? new Unknown(`Azure said: ${failure.message}`, this.#permissionRemedy)
            : new Unknown(failure.cause, failure.remedy);
        }
        // After a 429 the budget also holds the next try for as long as Azure asked.
        await sleep(this.#clock, 2 ** (tries - 1) * SECOND_MS);
      }
    }
  }
}

/** Nothing is written, so an interrupted command needs no orderly stop. */
function uncancelled(): Caller {
  return { signal: new AbortController().signal };
}

/** The client adds the API version itself. */
function queryOf(link: string): string {
  const parameters = linkPath(link).split("?")[1]?.split("&") ?? [];
  return parameters.filter((parameter) => !parameter.startsWith("api-version=")).join("&");
}
