// The AWS SDK builds, signs and parses each call. When and how it is sent is left to Weir.
import * as ec2 from "@aws-sdk/client-ec2";
import * as elb from "@aws-sdk/client-elastic-load-balancing";
import * as elbv2 from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Body, Headers, Transport } from "../../../runtime/http.ts";
import type { Api } from "../rules/rate-limits.ts";
import type { Action } from "./actions.ts";

const MODULES = { ec2, elb, elbv2 };

type CommandOf<A extends Api, N extends string> = (typeof MODULES)[A][`${N}Command` &
  keyof (typeof MODULES)[A]];
type Handler<Output> = (...args: never[]) => Promise<{ output: Output }>;

export type Input<A extends Api, N extends string> =
  CommandOf<A, N> extends new (input: never) => { input: infer I } ? I : never;
export type Output<A extends Api, N extends string> =
  CommandOf<A, N> extends new (
    input: never,
  ) => { resolveMiddleware(...args: never[]): Handler<infer O> }
    ? O
    : never;

export interface Connection {
  readonly region: string;
  /** Left out: the SDK's own choice, which follows AWS_ENDPOINT_URL. */
  readonly endpoints?: { readonly ec2?: string; readonly elb?: string };
  /** With these the SDK reads no file and no variable, as virtual time needs. Left out: its credential chain. */
  readonly credentials?: { readonly accessKeyId: string; readonly secretAccessKey: string };
}

/** Makes one call over `transport`, once. Rejects with the SDK's error, or with what `transport` threw. */
export type Sdk = <A extends Api, N extends Action<A>>(
  api: A,
  action: N,
  input: Input<A, N>,
  transport: Transport,
) => Promise<Output<A, N>>;

interface SdkRequest {
  readonly method: string;
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query?: Record<string, string>;
  readonly headers: Headers;
  readonly body?: Body;
}

type MiddlewareHandler = (call: { readonly input: object; readonly request: object }) => Promise<unknown>;

interface SdkClient {
  send(command: unknown): Promise<unknown>;
  readonly middlewareStack: {
    add(
      middleware: (next: MiddlewareHandler) => MiddlewareHandler,
      options: { step: "deserialize"; priority: "low" },
    ): void;
  };
}

/** Each setting that the SDK would otherwise look for in ~/.aws. */
const SELF_CONTAINED = {
  defaultsMode: "standard",
  retryMode: "standard",
  useFipsEndpoint: false,
  useDualstackEndpoint: false,
  ignoreConfiguredEndpointUrls: true,
  disableClockSkewCorrection: true,
  authSchemePreference: [] as string[],
  defaultUserAgentProvider: async () => [],
} as const;

/** `signInTransport` carries the credential chain's own calls, such as to STS. */
export function openSdk({ region, endpoints, credentials }: Connection, signInTransport: Transport): Sdk {
  // The SDK is pinned to a release that runs on Node 20, so its warning about later ones is noise.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  // By a call's input, then by its request. As an option of `send`, it would make the SDK rebuild its middleware.
  const transports = new WeakMap<object, Transport | undefined>();
  const settings = {
    cacheMiddleware: true,
    region,
    maxAttempts: 1,
    userAgentAppId: "weir",
    requestHandler: {
      handle: (request: SdkRequest) => exchange(request, transports.get(request) ?? signInTransport),
    },
    ...(credentials && { ...SELF_CONTAINED, credentials: { ...credentials } }),
  };
  const clients = {
    ec2: new ec2.EC2Client({ ...settings, endpoint: endpoints?.ec2 }),
    elb: new elb.ElasticLoadBalancingClient({ ...settings, endpoint: endpoints?.elb }),
    elbv2: new elbv2.ElasticLoadBalancingV2Client({ ...settings, endpoint: endpoints?.elb }),
  } as Record<Api, unknown> as Record<Api, SdkClient>;
  const passTransportOn =
    (next: MiddlewareHandler): MiddlewareHandler =>
    (call) => {
      transports.set(call.request, transports.get(call.input));
      return next(call);
    };
  for (const { middlewareStack } of Object.values(clients))
    middlewareStack.add(passTransportOn, { step: "deserialize", priority: "low" });
  return (api, action, input, transport) => {
    const Command = Reflect.get(MODULES[api], `${action}Command`) as new (input: unknown) => unknown;
    const ownInput = { ...(input as object) };
    transports.set(ownInput, transport);
    return clients[api].send(new Command(ownInput)) as Promise<never>;
  };
}

async function exchange(request: SdkRequest, transport: Transport): Promise<{ response: object }> {
  const { method, protocol, hostname, port, path, body } = request;
  const query = String(new URLSearchParams(request.query));
  const url = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}${query && `?${query}`}`;
  const headers = Object.entries(request.headers).map(([name, value]) => [name.toLowerCase(), value]);
  const reply = await transport({ method, url, headers: Object.fromEntries(headers), body });
  return { response: { statusCode: reply.status, headers: reply.headers, body: Buffer.from(reply.body) } };
}
