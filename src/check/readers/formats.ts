import { type Field, isObject } from "../input/field.ts";
import { isManifest } from "./manifests/service.ts";

type Format = "terraform" | "template" | "parameters" | "aks-engine" | "manifest";

export const ANNOTATION_PREFIX = /\bservice\.beta\.kubernetes\.io\//;

/** The API groups of Cluster API, Azure Service Operator, Crossplane and the like. */
export const INFRASTRUCTURE_GROUP =
  /\b(?:(?:containerservice|network|compute)\.azure\.(?:com|m|upbound|jet|crossplane)|cluster\.x-k8s\.io|eksctl\.io|kops\.k8s\.io|(?:elb|elbv2|eks)\.(?:aws\.(?:m\.)?(?:upbound|crossplane)|services\.k8s)|tf\.(?:m\.)?upbound\.io|infra\.contrib\.fluxcd\.io)/;

/** The kinds that declare an AKS cluster or one of its pools. */
export const CLUSTER_KIND =
  /\b(?:ManagedCluster(?:sAgentPool)?|KubernetesCluster(?:NodePool)?|Azure(?:ASO)?Managed(?:ControlPlane|MachinePool))\b/;

export const KUSTOMIZATION_NAMES: readonly string[] = [
  "kustomization.yaml",
  "kustomization.yml",
  "Kustomization",
];

/** Undefined for all else, which may still be a listing of Azure resources. */
export function formatOf(document: Field): Format | undefined {
  const has = (...path: string[]): boolean => document.get(...path).present;
  const schema = String(document.get("$schema").text());
  if (has("planned_values") || has("resource_changes") || has("values", "root_module")) return "terraform";
  if (has("terraform_version") && (has("format_version") || Array.isArray(document.get("resources").value))) {
    return "terraform";
  }
  // What `show -json` prints for an empty state.
  if (has("format_version") && document.members().length === 1) return "terraform";
  if (/deploymentParameters\.json/i.test(schema)) return "parameters";
  if (/deploymentTemplate\.json/i.test(schema) || (has("contentVersion") && has("resources")))
    return "template";
  if (has("properties", "orchestratorProfile") || has("properties", "masterProfile")) {
    return has("type") ? undefined : "aks-engine";
  }
  if (isManifest(document) || (Array.isArray(document.value) && isManifest(document.get(0))))
    return "manifest";
  if (declaresAzureResources(document)) return "template";
  return isObject(document.get("parameters").value) && has("contentVersion") ? "parameters" : undefined;
}

function declaresAzureResources(document: Field): boolean {
  const first = document.get("resources", 0);
  return first.get("apiVersion").present && /^microsoft\./i.test(String(first.get("type").text()));
}
