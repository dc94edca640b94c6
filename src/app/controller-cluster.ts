import { sleepBackoff } from "../kube/backoff.ts";
import { Connection } from "../kube/client/connection.ts";
import { readCredentials } from "../kube/client/credentials.ts";
import { findTarget } from "../kube/client/kubeconfig.ts";
import { missingPermissions, type Permission } from "../kube/client/permissions.ts";
import { hasStatus } from "../kube/port.ts";
import { InputError, messageOf } from "../runtime/input-error.ts";
import type { Runtime } from "../runtime/runtime.ts";

const MAX_TRIES = 3;
const TLS_ERROR_CODE = /CERT|SIGNATURE|ERR_OSSL|ERR_SSL/;

export interface ApiServer {
  readonly url: string;
  readonly connection: Connection;
}

/** Reads the configuration and the credentials, and makes no call. */
export async function openApiServer(kubeconfig: string | undefined, runtime: Runtime): Promise<ApiServer> {
  const target = await findTarget(kubeconfig, process.env);
  await readCredentials(target);
  return { url: target.cluster.server, connection: new Connection(target, runtime.clock) };
}

/**
 * Fails start-up on a permanent error, and names every missing permission at once. With `waitForServer` it
 * keeps retrying an unreachable API server, as is needed while a control plane starts.
 */
export async function checkAccess(
  { url, connection }: ApiServer,
  needed: readonly Permission[],
  waitForServer: boolean,
  runtime: Runtime,
  signal: AbortSignal,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      const missing = await missingPermissions(connection, needed, signal);
      if (missing.length === 0) return;
      throw new InputError(
        `Weir's Kubernetes identity may not: ${missing.join("; ")}.`,
        "Grant these through RBAC. The ClusterRole and Role in Weir's Helm chart have all that it needs.",
      );
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof InputError) throw error;
      const refusal = permanentError(url, error);
      if (refusal) throw refusal;
      if (!waitForServer && tries === MAX_TRIES) {
        const cause = `The Kubernetes API server at ${url} does not answer: ${describe(error)}.`;
        throw new InputError(cause, "Check that it runs, and the server in the kubeconfig.");
      }
      runtime.log.warn(
        { server: url, error: describe(error) },
        "cannot reach the API server; will try again",
      );
      await sleepBackoff(tries, runtime, signal);
    }
  }
}

function permanentError(url: string, error: unknown): InputError | undefined {
  if (hasStatus(error, 401, 403)) {
    const cause = `The Kubernetes API server at ${url} refused the sign-in: ${describe(error)}.`;
    return new InputError(cause, "Renew the token or the client certificate in the kubeconfig.");
  }
  if (hasStatus(error, 404)) {
    return new InputError(`${url} is not a Kubernetes API server.`, "Check the server in the kubeconfig.");
  }
  if (!TLS_ERROR_CODE.test(codeOf(error))) return undefined;
  const cause = `No trusted connection to the Kubernetes API server at ${url}: ${describe(error)}.`;
  return new InputError(
    cause,
    "Check the server, certificate authority and client certificate in the kubeconfig.",
  );
}

function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException).code);
}

/** A connection that failed on several addresses has only a code. */
function describe(error: unknown): string {
  return messageOf(error).trim() || codeOf(error);
}
