import { z } from "zod";
import { readTextFile } from "../../../runtime/text-file.ts";
import { validate } from "../../../runtime/validate.ts";
import { goText, readAsGo } from "./go-json.ts";
import type { AzureJson, Environment, RejectKey } from "./schema.ts";

/** None ends in a slash. */
export interface CloudEndpoints {
  readonly arm: string;
  readonly authority: string;
  readonly audience: string;
}

const cloud = (arm: string, authority: string): CloudEndpoints => ({ arm, authority, audience: arm });
const PUBLIC = cloud("https://management.azure.com", "https://login.microsoftonline.com");
const GOVERNMENT = cloud("https://management.usgovcloudapi.net", "https://login.microsoftonline.us");
const CHINA = cloud("https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn");

const CLOUDS = new Map([
  ["azurepubliccloud", PUBLIC],
  ["azurecloud", PUBLIC],
  ["azureusgovernmentcloud", GOVERNMENT],
  ["azureusgovernment", GOVERNMENT],
  ["azurechinacloud", CHINA],
]);

const ENVIRONMENT_FILE = z.object({
  resourceManagerEndpoint: goText,
  activeDirectoryEndpoint: goText,
  tokenAudience: goText,
});

/** An unknown cloud must name its endpoints: to fall back to public Azure would send credentials there. */
export async function readEndpoints(
  json: AzureJson,
  env: Environment,
  reject: RejectKey,
): Promise<CloudEndpoints> {
  const name = (json.cloud ?? "AzurePublicCloud").toLowerCase();
  const known = CLOUDS.get(name);
  const custom = name === "azurestackcloud" ? await readEnvironmentFile(env.AZURE_ENVIRONMENT_FILEPATH) : {};
  const arm = json.resourceManagerEndpoint ?? custom.resourceManagerEndpoint ?? known?.arm;
  const authority = json.activeDirectoryEndpoint ?? custom.activeDirectoryEndpoint ?? known?.authority;
  if (arm === undefined || authority === undefined) {
    return reject(
      "cloud",
      `The cloud "${json.cloud}" has no endpoints that Weir knows.`,
      "Use AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud, or set both resourceManagerEndpoint and activeDirectoryEndpoint.",
    );
  }
  // Behind a gateway, tokens are still for the cloud's own Resource Manager.
  const audience = json.tokenAudience ?? custom.tokenAudience ?? known?.audience ?? arm;
  return {
    arm: checkedUrl(arm, "resourceManagerEndpoint", reject).origin,
    authority: checkedUrl(authority, "activeDirectoryEndpoint", reject).href.replace(/\/+$/, ""),
    audience: audience.replace(/\/+$/, ""),
  };
}

async function readEnvironmentFile(file: string | undefined): Promise<z.infer<typeof ENVIRONMENT_FILE>> {
  if (!file) return {};
  const remedy = "AZURE_ENVIRONMENT_FILEPATH must name a JSON file with the cloud's endpoints.";
  const keys = Object.keys(ENVIRONMENT_FILE.shape);
  return validate(ENVIRONMENT_FILE, readAsGo(await readTextFile(file), file, keys, remedy), remedy);
}

function checkedUrl(
  text: string,
  key: "resourceManagerEndpoint" | "activeDirectoryEndpoint",
  reject: RejectKey,
): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isArm = key === "resourceManagerEndpoint";
  const onLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url?.hostname ?? "");
  const safe = url?.protocol === "https:" || (url?.protocol === "http:" && onLoopback && isArm);
  if (url && safe && (url.pathname === "/" || !isArm)) return url;
  return reject(
    key,
    `${key}: expected an https URL${isArm ? " with no path" : ""}.`,
    `Write it like ${isArm ? `${PUBLIC.arm}/. Plain http is for a gateway on loopback only` : `${PUBLIC.authority}/`}.`,
  );
}
