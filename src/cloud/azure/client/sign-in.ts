import type { HttpClient } from "@azure/core-rest-pipeline";
import type { TokenCredential, TokenCredentialOptions } from "@azure/identity";
import type { NetworkRequestOptions, NetworkResponse } from "@azure/msal-node";
import { type Failure, FailureError } from "../../../model/failure.ts";
import { type Clock, SECOND_MS, withTimeout } from "../../../runtime/clock.ts";
import { type HttpResponse, jsonOf, type Transport, textOf } from "../../../runtime/http.ts";
import { messageOf } from "../../../runtime/input-error.ts";
import type { AccessToken, SignIn } from "./tokens.ts";

interface Application {
  readonly tenantId: string;
  readonly clientId: string;
}

export type Identity =
  | (Application & { readonly kind: "client secret"; readonly secret: string })
  | (Application & { readonly kind: "certificate"; readonly file: string; readonly password?: string })
  | (Application & { readonly kind: "workload identity"; readonly tokenFile: string })
  /** `id` is a client id or a resource id; without it, the machine's own identity. */
  | { readonly kind: "managed identity"; readonly id: string | undefined };

type ApplicationIdentity = Exclude<Identity, { readonly kind: "managed identity" }>;

export interface SignInConfig {
  readonly authority: string;
  readonly audience: string;
  readonly identity: Identity;
}

const CALL_TIMEOUT_MS = 30 * SECOND_MS;
const MOST_QUOTED_CHARS = 400;

/** Signs in through Microsoft's libraries, which are loaded on first use and make their calls over `transport`. */
export function entraSignIn(
  { authority, audience, identity }: SignInConfig,
  transport: Transport,
  clock: Clock,
): SignIn {
  // The library's errors are written for developers, so Weir writes its own from the last reply.
  let lastHeard: HttpResponse | string | undefined;
  const watched: Transport = async (request) => {
    try {
      lastHeard = await withTimeout(clock, CALL_TIMEOUT_MS, undefined, (signal) =>
        transport({ ...request, signal }),
      );
      return lastHeard;
    } catch (error) {
      lastHeard = `no answer came from ${new URL(request.url).origin}: ${messageOf(error)}`;
      throw error;
    }
  };
  return async (): Promise<AccessToken> => {
    lastHeard = undefined;
    try {
      const granted = await (identity.kind === "managed identity"
        ? managedIdentityToken(identity.id, audience, watched)
        : applicationToken(identity, authority, audience, watched));
      if (!granted) throw new Error("the reply held no token");
      return granted;
    } catch (error) {
      throw new FailureError(signInFailure(identity, lastHeard, error));
    }
  };
}

/** Not through @azure/identity, whose cache is shared by the whole process and would give a refused token again. */
async function managedIdentityToken(
  id: string | undefined,
  resource: string,
  transport: Transport,
): Promise<AccessToken | null> {
  const { ManagedIdentityApplication } = await import("@azure/msal-node");
  const sender =
    (method: string) =>
    async <T>(url: string, options?: NetworkRequestOptions): Promise<NetworkResponse<T>> => {
      const reply = await transport({ method, url, headers: options?.headers ?? {}, body: options?.body });
      return { status: reply.status, headers: reply.headers, body: (jsonOf(reply.body) ?? {}) as T };
    };
  const { accessToken, expiresOn } = await new ManagedIdentityApplication({
    managedIdentityIdParams: id?.startsWith("/")
      ? { userAssignedResourceId: id }
      : { userAssignedClientId: id },
    system: {
      disableInternalRetries: true,
      networkClient: { sendGetRequestAsync: sender("GET"), sendPostRequestAsync: sender("POST") },
    },
  }).acquireToken({ resource, forceRefresh: true });
  return accessToken && expiresOn ? { token: accessToken, expiresAtMs: expiresOn.getTime() } : null;
}

/** A new credential has an empty cache and reads its files afresh, so a rotated secret is picked up. */
async function applicationToken(
  identity: ApplicationIdentity,
  authority: string,
  audience: string,
  transport: Transport,
): Promise<AccessToken | null> {
  const credential = await credentialFor(identity, {
    authorityHost: authority,
    httpClient: await httpClientOver(transport),
    retryOptions: { maxRetries: 0 },
  });
  const granted = await credential.getToken(`${audience}/.default`);
  return granted && { token: granted.token, expiresAtMs: granted.expiresOnTimestamp };
}

async function credentialFor(
  identity: ApplicationIdentity,
  common: TokenCredentialOptions,
): Promise<TokenCredential> {
  const library = await import("@azure/identity");
  // Discovery would ask the public sign-in host about an authority that the operator has already chosen.
  const options = { ...common, disableInstanceDiscovery: true };
  switch (identity.kind) {
    case "client secret":
      return new library.ClientSecretCredential(
        identity.tenantId,
        identity.clientId,
        identity.secret,
        options,
      );
    case "certificate": {
      const certificate = { certificatePath: identity.file, certificatePassword: identity.password };
      const withChain = { ...options, sendCertificateChain: true };
      return new library.ClientCertificateCredential(
        identity.tenantId,
        identity.clientId,
        certificate,
        withChain,
      );
    }
    case "workload identity": {
      const { tenantId, clientId, tokenFile: tokenFilePath } = identity;
      return new library.WorkloadIdentityCredential({ ...options, tenantId, clientId, tokenFilePath });
    }
  }
}

async function httpClientOver(transport: Transport): Promise<HttpClient> {
  const { createHttpHeaders } = await import("@azure/core-rest-pipeline");
  return {
    async sendRequest(request) {
      const { method, url, headers, body } = request;
      const reply = await transport({
        method,
        url,
        headers: headers.toJSON(),
        body: typeof body === "string" && body !== "" ? body : undefined,
      });
      return {
        request,
        status: reply.status,
        headers: createHttpHeaders(reply.headers),
        bodyAsText: textOf(reply.body),
      };
    },
  };
}

function signInFailure(
  identity: Identity,
  heard: HttpResponse | string | undefined,
  error: unknown,
): Failure {
  const id = identity.kind === "managed identity" ? identity.id : identity.clientId;
  const who = `Sign-in by ${identity.kind}${id ? ` as ${id}` : ""}`;
  const reply = typeof heard === "object" && heard.status >= 400 ? heard : undefined;
  const said = reply ? (jsonOf(reply.body)?.error_description ?? `status ${reply.status}`) : undefined;
  const detail = String(said ?? (typeof heard === "string" ? heard : messageOf(error)));
  const words = detail
    .split(/[\r\n]/)[0]
    ?.slice(0, MOST_QUOTED_CHARS)
    .replace(/\.$/, "");
  if (reply && [400, 401, 403].includes(reply.status)) {
    return {
      code: "SignInRefused",
      class: "permanent",
      cause: `${who} was refused: ${words}.`,
      remedy: REMEDIES[identity.kind],
    };
  }
  return {
    code: "SignInFailed",
    class: "transient",
    cause: `${who} failed: ${words}.`,
    remedy: "If it lasts, check activeDirectoryEndpoint, the network, any proxy, and NODE_EXTRA_CA_CERTS.",
  };
}

const REMEDIES: Readonly<Record<Identity["kind"], string>> = {
  "client secret":
    "Check tenantId, aadClientId and aadClientSecret in the cloud config; the secret may have expired.",
  certificate: "Check tenantId and aadClientId, and that the certificate is registered and has not expired.",
  "workload identity":
    "Check that the identity has a federated credential for this cluster's issuer and Weir's service account.",
  "managed identity":
    "Check userAssignedIdentityID, and that the identity is assigned to the node that runs Weir.",
};
