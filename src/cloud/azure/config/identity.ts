import { InputError } from "../../../runtime/input-error.ts";
import { readTextFile } from "../../../runtime/text-file.ts";
import type { Identity } from "../client/sign-in.ts";
import type { AzureJson, Environment, RejectKey } from "./schema.ts";

/** Chooses as the stock controller does, with the variables that the workload identity webhook sets. */
export async function readIdentity(json: AzureJson, env: Environment, reject: RejectKey): Promise<Identity> {
  const need = (key: keyof AzureJson, value: string | undefined): string =>
    value || reject(key, `${key}: this way of signing in needs it.`, `Add ${key} to the file.`);
  const application = (): { tenantId: string; clientId: string } => ({
    tenantId:
      json.identitySystem?.toLowerCase() === "adfs"
        ? "adfs"
        : need("tenantId", env.AZURE_TENANT_ID || json.tenantId),
    clientId: need("aadClientId", env.AZURE_CLIENT_ID || json.aadClientId),
  });
  const secret = env.AZURE_CLIENT_SECRET || json.aadClientSecret;

  if (env.AZURE_FEDERATED_TOKEN_FILE || json.useFederatedWorkloadIdentityExtension) {
    const tokenFile = need(
      "aadFederatedTokenFile",
      env.AZURE_FEDERATED_TOKEN_FILE || json.aadFederatedTokenFile,
    );
    await readTextFile(tokenFile);
    return { kind: "workload identity", ...application(), tokenFile };
  }
  if (json.useManagedIdentityExtension) return { kind: "managed identity", id: json.userAssignedIdentityID };
  if (secret) return { kind: "client secret", ...application(), secret };
  if (json.aadClientCertPath) {
    await checkCertificate(json.aadClientCertPath);
    return {
      kind: "certificate",
      ...application(),
      file: json.aadClientCertPath,
      password: json.aadClientCertPassword,
    };
  }
  return reject(
    "aadClientId",
    "The file gives no way to sign in.",
    "Set aadClientSecret, aadClientCertPath, useManagedIdentityExtension or useFederatedWorkloadIdentityExtension.",
  );
}

async function checkCertificate(file: string): Promise<void> {
  const text = await readTextFile(file);
  if (text.includes("BEGIN CERTIFICATE-") && text.includes("PRIVATE KEY-")) return;
  throw new InputError(
    "This is not a PEM file with a certificate and its private key.",
    "Put both in one file. To convert a PFX file: openssl pkcs12 -in cert.pfx -out cert.pem -nodes",
    { file },
  );
}
