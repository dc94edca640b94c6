import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Clock } from "../runtime/clock.ts";
import { MAX_PROVEN_TOKENS } from "./bounds.ts";
import { type Client, type ClientSettings, claimedClient } from "./clients.ts";

/** What is known of one token. The token itself is not kept. */
export class Token {
  readonly digest: string;
  readonly client: Client;
  /** ARM has answered it with something other than a 401, so its claims can be trusted. The status page says "verified". */
  proven = false;
  /** A call has been sent to find out whether ARM accepts the token. */
  probing = false;
  callsUnderWay = 0;
  #probeLock: ProbeLock | undefined;

  constructor(digest: string, client: Client) {
    this.digest = digest;
    this.client = client;
  }

  /** Held by the one call that may become the probe. */
  get probeLock(): ProbeLock {
    this.#probeLock ??= new ProbeLock();
    return this.#probeLock;
  }

  prove(): void {
    this.proven = true;
    this.#probeLock?.wakeAll();
    this.#probeLock = undefined;
  }
}

/** An unproven token is remembered only while it has a call under way, so forged tokens evict no real one. */
export class TokenCache {
  readonly #settings: ReadonlyMap<string, ClientSettings>;
  readonly #proven = new LRUCache<string, Token>({ maxSize: MAX_PROVEN_TOKENS, sizeCalculation: () => 1 });
  readonly #unproven = new Map<string, Token>();

  constructor(clients: readonly ClientSettings[]) {
    this.#settings = new Map(clients.map((client) => [client.id.toLowerCase(), client]));
  }

  /** Call `close` when the call ends. */
  open(authorization: string | undefined, source: string): Token {
    const digest =
      authorization === undefined ? `none from ${source}` : hash("sha256", authorization, "base64");
    let token = this.#proven.get(digest) ?? this.#unproven.get(digest);
    if (!token) {
      token = new Token(digest, claimedClient(authorization ?? "", this.#settings));
      this.#unproven.set(digest, token);
    }
    token.callsUnderWay++;
    return token;
  }

  close(token: Token): void {
    if (--token.callsUnderWay === 0 && this.#unproven.get(token.digest) === token) {
      this.#unproven.delete(token.digest);
    }
  }

  accepted(token: Token): void {
    if (token.proven) return;
    token.prove();
    this.#unproven.delete(token.digest);
    this.#proven.set(token.digest, token);
  }

  /** ARM answered 401: the token is forged, or has expired. */
  rejected(token: Token): void {
    if (!token.proven) return;
    token.proven = false;
    this.#proven.delete(token.digest);
    this.#unproven.set(token.digest, token);
  }
}

type Unlock = () => void;

const notLocked: Unlock = () => {};

/** A first-in, first-out lock whose waiters can time out. */
class ProbeLock {
  readonly #waiting = new Set<(unlock: Unlock) => void>();
  #holders = 0;

  /** After `limitMs`, or once `signal` aborts, it resolves without the lock. Unlocking twice is harmless. */
  acquire(clock: Clock, limitMs: number, signal: AbortSignal | undefined): Promise<Unlock> {
    if (this.#holders === 0) return Promise.resolve(this.forceAcquire());
    return new Promise((resolve) => {
      const wake = (unlock: Unlock): void => {
        this.#waiting.delete(wake);
        cancel();
        signal?.removeEventListener("abort", giveUp);
        resolve(unlock);
      };
      const giveUp = (): void => wake(notLocked);
      const cancel = clock.after(limitMs, giveUp);
      signal?.addEventListener("abort", giveUp);
      this.#waiting.add(wake);
    });
  }

  wakeAll(): void {
    for (const wake of this.#waiting) wake(notLocked);
  }

  /** Takes the lock without waiting, even if another call holds it. */
  forceAcquire(): Unlock {
    this.#holders++;
    let unlocked = false;
    return () => {
      if (unlocked) return;
      unlocked = true;
      const [first] = this.#waiting;
      if (--this.#holders === 0) first?.(this.forceAcquire());
    };
  }
}
