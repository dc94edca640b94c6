import { type Clock, MINUTE_MS } from "../../../runtime/clock.ts";

export interface AccessToken {
  readonly token: string;
  readonly expiresAtMs: number;
}

/** One sign-in. Throws FailureError. */
export type SignIn = () => Promise<AccessToken>;

export interface TokenCache {
  current(): Promise<string>;
  /** Azure turned this token down, so the next call gets another. */
  discard(token: string): void;
}

const RENEW_BEFORE_MS = 5 * MINUTE_MS;
const RENEW_AT_MOST_EVERY_MS = MINUTE_MS / 2;

/** Signs in once for any number of callers, and again shortly before the token expires. */
export function cachedTokens(signIn: SignIn, clock: Clock): TokenCache {
  let held: AccessToken | undefined;
  let renewAtMs = 0;
  let renewal: Promise<string> | undefined;

  async function renew(): Promise<string> {
    try {
      held = await signIn();
    } catch (error) {
      // An outage of the sign-in service need not stop a token that still has minutes to live.
      if (!held || held.expiresAtMs <= clock.nowMs()) throw error;
    }
    const soonestMs = Math.min(clock.nowMs() + RENEW_AT_MOST_EVERY_MS, held.expiresAtMs);
    renewAtMs = Math.max(held.expiresAtMs - RENEW_BEFORE_MS, soonestMs);
    return held.token;
  }

  return {
    async current(): Promise<string> {
      if (held && clock.nowMs() < renewAtMs) return held.token;
      renewal ??= renew().finally(() => {
        renewal = undefined;
      });
      return renewal;
    },
    discard(token: string): void {
      if (held?.token === token) held = undefined;
    },
  };
}

/** The principal that Azure counts a call against, or "weir" if the token cannot be read. */
export function principalOf(token: string): string {
  try {
    const claims = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
    return String(claims.oid ?? claims.appid ?? claims.azp ?? "weir").toLowerCase();
  } catch {
    return "weir";
  }
}
