import { isIP } from "node:net";
import { Valkey } from "iovalkey";
import { type Cancel, SECOND_MS, systemClock } from "../../runtime/clock.ts";
import { InputError, messageOf } from "../../runtime/input-error.ts";
import { inOneSlot, SCRIPT, storeKeys } from "./script.ts";

/** A connection that reconnects by itself. Replies arrive in the order of their requests. */
export interface StoreConnection {
  /** `host:port`, fit for a log. */
  readonly address: string;
  /** Starts connecting. `onUp` is called each time the server is ready, `onDown` each time it is not. */
  open(onUp: () => void, onDown: (cause: unknown) => void): void;
  /** Runs the script. Rejects at once while the server is away, and soon if it is slow. */
  run(keys: readonly string[], args: readonly string[]): Promise<string>;
  reconnect(): void;
  close(): void;
}

export const RECONNECT_MS = SECOND_MS / 2;
const ANSWER_TIMEOUT_MS = SECOND_MS;
const CONNECT_TIMEOUT_MS = 3 * SECOND_MS;
const DEFAULT_PORT = 6379;
const URL_REMEDY =
  "Write redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS. Percent-encode the password.";

/** Two keys that a cluster puts in different slots. */
const PROBE_KEYS = storeKeys(["probe"]);
const MOVED = /^MOVED \d+ (\S*):(\d+)$/;
const NEEDS_NO_PASSWORD = /no password is set|without any password configured/;

type ScriptedValkey = Valkey & { budget(keyCount: number, ...keysAndArgs: string[]): Promise<string> };

interface ServerAddress {
  readonly host: string;
  readonly port: number;
}

interface StoreUrl extends ServerAddress {
  readonly database: number;
  readonly username: string;
  readonly password: string;
  readonly usesTls: boolean;
}

export function valkeyConnection(url: string, answerTimeoutMs: number = ANSWER_TIMEOUT_MS): StoreConnection {
  return new ValkeyConnection(parseStoreUrl(url), answerTimeoutMs);
}

/**
 * One script takes from all of a call's limits at once, so in a cluster every key must be in one slot. That
 * needs only a connection to the slot's node, and works too behind a proxy that hides the nodes.
 */
class ValkeyConnection implements StoreConnection {
  readonly address: string;
  readonly #url: StoreUrl;
  readonly #answerTimeoutMs: number;
  #onUp: () => void = () => {};
  #onDown: (cause: unknown) => void = () => {};
  /** Each attempt has a client of its own, so that late events of an old one can be ignored. */
  #client: ScriptedValkey | undefined;
  #server: "unknown" | "plain" | "cluster" = "unknown";
  #cancelRetry: Cancel | undefined;

  constructor(url: StoreUrl, answerTimeoutMs: number) {
    this.address = `${url.host}:${url.port}`;
    this.#url = url;
    this.#answerTimeoutMs = answerTimeoutMs;
  }

  open(onUp: () => void, onDown: (cause: unknown) => void): void {
    this.#onUp = onUp;
    this.#onDown = onDown;
    void this.#connect(this.#url);
  }

  async run(keys: readonly string[], args: readonly string[]): Promise<string> {
    if (!this.#client || this.#server === "unknown") throw new Error("the connection closed");
    return this.#client.budget(
      keys.length,
      ...(this.#server === "cluster" ? keys.map(inOneSlot) : keys),
      ...args,
    );
  }

  reconnect(): void {
    if (this.#server !== "unknown") this.#retryLater();
  }

  close(): void {
    this.#cancelRetry?.();
    this.#client?.disconnect();
    this.#client = undefined;
    this.#server = "unknown";
  }

  async #connect(endpoint: ServerAddress): Promise<void> {
    this.close();
    const client = this.#newClient(endpoint);
    this.#client = client;
    const fail = (cause: unknown): void => {
      if (client !== this.#client) return;
      this.#retryLater();
      this.#onDown(cause);
    };
    client.on("error", fail);
    client.on("close", () => fail(new Error("the connection closed")));
    try {
      await client.connect();
      await signIn(client, this.#url);
      const server = await probe(client);
      if (client !== this.#client) return;
      this.#server = server;
      this.#onUp();
    } catch (cause) {
      const [, host, port] = MOVED.exec(messageOf(cause)) ?? [];
      // Only one redirect is followed at once: during a failover, two nodes may each name the other.
      if (port === undefined || endpoint !== this.#url || client !== this.#client) fail(cause);
      else await this.#connect({ host: host || endpoint.host, port: Number(port) });
    }
  }

  /** Every retry starts from the URL, since the slot may have moved to another node. */
  #retryLater(): void {
    this.close();
    this.#cancelRetry = systemClock.after(RECONNECT_MS, () => void this.#connect(this.#url));
  }

  #newClient({ host, port }: ServerAddress): ScriptedValkey {
    // A cluster names its nodes by address, while their certificates carry the name in the URL.
    const servername = isIP(this.#url.host) ? undefined : this.#url.host;
    return new Valkey({
      host,
      port,
      family: 0,
      tls: this.#url.usesTls ? { servername } : undefined,
      lazyConnect: true,
      connectTimeout: CONNECT_TIMEOUT_MS,
      commandTimeout: this.#answerTimeoutMs,
      disconnectTimeout: RECONNECT_MS,
      // A call that cannot be asked about now falls back on the local share; it must not be taken again later.
      retryStrategy: () => null,
      enableOfflineQueue: false,
      // The ready check needs permission to run INFO, and `probe` already shows that the server is ready.
      enableReadyCheck: false,
      scripts: { budget: { lua: SCRIPT } },
    }) as ScriptedValkey;
  }
}

/** The library's own sign-in would print a line that is not JSON when the server needs no password. */
async function signIn(client: Valkey, { username, password, database }: StoreUrl): Promise<void> {
  try {
    if (username) await client.auth(username, password);
    else if (password) await client.auth(password);
  } catch (error) {
    if (!NEEDS_NO_PASSWORD.test(messageOf(error))) throw error;
  }
  if (database !== 0) await client.select(database);
}

/** Rejects with MOVED if another node has the slot. It needs no right beyond running scripts. */
async function probe(client: Valkey): Promise<"plain" | "cluster"> {
  const touch = (keys: readonly string[]): Promise<unknown> => client.eval("return 1", keys.length, ...keys);
  try {
    await touch(PROBE_KEYS);
    return "plain";
  } catch (error) {
    if (!messageOf(error).includes("CROSSSLOT")) throw error;
  }
  await touch(PROBE_KEYS.map(inOneSlot));
  return "cluster";
}

/** If the server is there and rejects this client, an error that says why. */
export function rejectionOf(cause: unknown, address: string): InputError | undefined {
  const message = messageOf(cause);
  if (/^(?:WRONGPASS|NOAUTH|ERR (?:AUTH|invalid password))/.test(message)) {
    return new InputError(`The store at ${address} did not accept the user name or password.`, URL_REMEDY);
  }
  if (/^(?:NOPERM|ERR (?:ACL failure|DB index|SELECT is not allowed))/.test(message)) {
    return new InputError(
      `The store at ${address} refused: ${message}.`,
      "Name a database that exists (0 in a cluster), and a user who may run scripts on the keys weir:*.",
    );
  }
  return undefined;
}

/** No error quotes the URL, since it may hold a password. */
function parseStoreUrl(text: string): StoreUrl {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const database = url && /^\/?(\d{0,5})$/.exec(url.pathname)?.[1];
  const [username, password] = [decoded(url?.username), decoded(url?.password)];
  const isPlain = url && /^rediss?:$/.test(url.protocol) && url.hostname && !url.search && !url.hash;
  if (!isPlain || database === undefined || username === undefined || password === undefined) {
    throw new InputError("The --store value is not a URL of a Valkey or Redis server.", URL_REMEDY);
  }
  return {
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || DEFAULT_PORT),
    database: Number(database),
    username,
    password,
    usesTls: url.protocol === "rediss:",
  };
}

function decoded(text: string | undefined): string | undefined {
  try {
    return decodeURIComponent(text ?? "");
  } catch {
    return undefined;
  }
}
