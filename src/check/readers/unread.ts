// What to say of input that cannot be checked: an `unread` finding, or an error with the command that helps.

import { basename, dirname } from "node:path";
import { InputError } from "../../runtime/input-error.ts";
import { shellQuoted } from "../../runtime/terminal.ts";
import type { Position, UnreadPart } from "../model.ts";
import { CLUSTER_KIND } from "./formats.ts";

const SHOW_PLAN = "terraform show -json tfplan > plan.json && weir check plan.json";
const MAKE_PLAN = `terraform plan -out=tfplan && ${SHOW_PLAN} (or the same with tofu).`;
const CHECK_LIVE = "Once it is deployed, check it with: az aks list | weir check -";
const BY_HAND = "Check its subnets and limits by hand.";

export function unread(name: string, position: Position, cause: string, remedy: string): UnreadPart {
  const id = `${position.file}#${name}`;
  return { kind: "unread", name, id, position, dialect: "kubernetes", cause, remedy };
}

export function unreadFrom({ message, remedy, place }: InputError): UnreadPart {
  const { file = "", line } = place ?? {};
  const prefix = place ? `${file}${line === undefined ? "" : `:${line}`}: ` : "";
  return unread(basename(file), { file, line: () => line ?? 1 }, message.slice(prefix.length), remedy);
}

interface OtherTool {
  readonly files: RegExp;
  /** Must also be in the file, where `content` alone does not show the tool. */
  readonly needs?: RegExp;
  /** Matches where it declares a cluster or a load balancer. */
  readonly content: RegExp;
  readonly what: string;
  readonly remedy: string;
}

const PROGRAM = /\.([cm]?[jt]s|py|go|cs|fs|java|kt)$/i;
const SCRIPT = /(\.(sh|bash|azcli|ps1|cmd|bat|mk|ya?ml)|(^|[\\/])(Makefile|justfile))$/i;

const OTHER_TOOLS: readonly OtherTool[] = [
  {
    files: /\.hcl$/i,
    content: /^(inputs[ \t]*=|(unit|stack)[ \t]+"[^"\n]*"[ \t]*\{)/m,
    what: "a Terragrunt stack, or configuration that no terragrunt.hcl includes",
    remedy: "Check its plan: terragrunt plan -out=tfplan && terragrunt show -json tfplan | weir check -",
  },
  {
    files: /\.tfdeploy\.hcl$/i,
    content: /^deployment[ \t]+"/m,
    what: "a deployment of a Terraform stack",
    remedy: "Give its inputs to the component's module with --var or --var-file.",
  },
  {
    files: /\.ya?ml$/i,
    needs: /^components:\s+terraform:/m,
    content: /^[ \t]+(aks\b[\w/-]*|\w*(node|agent)_?pools?|\w*node_count):/m,
    what: "an Atmos stack",
    remedy: "Write its variables with atmos terraform generate varfile, and give that file with --var-file.",
  },
  {
    files: /\.(json|ya?ml|template)$/i,
    content: /\bType["']?: *["']?AWS::(EKS::(Cluster|Nodegroup)|ElasticLoadBalancing(V2)?::LoadBalancer)\b/,
    what: "a CloudFormation template",
    remedy: BY_HAND,
  },
  {
    files: new RegExp(`${PROGRAM.source}|(Pulumi|Main)[\\w.-]*\\.ya?ml$`),
    needs: /\bpulumi|\bruntime: *yaml/i,
    content:
      /\b(containerservice|eks|elb|lb|network)[.:](New)?(Managed|Kubernetes)?(Cluster|LoadBalancer)\b|\b(Managed|Kubernetes)Cluster\(/,
    what: "a Pulumi program",
    remedy: CHECK_LIVE,
  },
  {
    files: PROGRAM,
    content: /\b(aws[-_]cdk|awscdk|Amazon\.CDK)[^\n]{0,80}?(eks|elasticloadbalancing)/i,
    what: "an AWS CDK program",
    remedy: BY_HAND,
  },
  {
    files: PROGRAM,
    content: /provider[-_]azurerm[\w/.]{0,20}kubernetes[-_]?cluster/i,
    what: "a CDK for Terraform program",
    remedy: "Check what it writes: cdktf synth && weir check cdktf.out",
  },
  {
    files: /\.ya?ml$/i,
    content:
      /^[ \t-]*[\w.]*\b(azure_rm_(aks|aksagentpool|loadbalancer)|elb_(network|application|classic)_lb|eks_cluster):/m,
    what: "an Ansible playbook",
    remedy: CHECK_LIVE,
  },
  {
    files: SCRIPT,
    content:
      /^[^#\n]*?\b(az (aks (create|nodepool add)|network lb create)|New-AzAks(Cluster|NodePool)|eksctl create cluster)\b/m,
    what: "a script that creates a cluster or a load balancer",
    remedy: CHECK_LIVE,
  },
  {
    files: /\.(sh|bash|ps1|tpl|tmpl|gotmpl|template|j2|jinja2?|erb|tftpl)$/i,
    needs: /^[ \t]*apiVersion:/m,
    content: new RegExp(`^[ \\t]*(kind: *${CLUSTER_KIND.source}|type: *LoadBalancer\\b)`, "m"),
    what: "a script or a template with manifests in it",
    remedy: "Render it, and pipe the manifests to: weir check -",
  },
  {
    files: /\.(jsonnet|libsonnet|cue|k)$/i,
    content:
      /["']LoadBalancer["']|service\.beta\.kubernetes\.io\/|\beksctl\.io\/|\b(Managed|Kubernetes)Cluster\b/,
    what: "a program that generates manifests",
    remedy: "Render it, and pipe the manifests to: weir check -",
  },
];

/** For a file in which another tool declares infrastructure that Weir has rules for, but cannot read. */
export function otherToolIn(file: string, text: string): InputError | undefined {
  for (const { files, needs, content, what, remedy } of OTHER_TOOLS) {
    const match = files.test(file) && (needs?.test(text) ?? true) && content.exec(text);
    if (!match) continue;
    const line = text.slice(0, match.index).split("\n").length;
    return new InputError(`This is ${what}, which weir check does not read.`, remedy, { file, line });
  }
  return undefined;
}

/** Asked only once the text has failed to read as anything else. */
export function refusalByContent(file: string, text: string): InputError | undefined {
  const refuse = (cause: string, remedy: string): InputError => new InputError(cause, remedy, { file });
  const head = text.slice(0, 65_536);
  if (head.startsWith("PK\u0003\u0004") && /tfplan|tfstate/.test(head)) {
    const remedy = `Convert it: terraform show -json ${shellQuoted(file)} | weir check -`;
    return refuse("This is a plan in Terraform's own binary form.", remedy);
  }
  if (/"@module": ?"(terraform|tofu)\.ui"|(Terraform|OpenTofu) (will perform|used the selected)/.test(head)) {
    const cause = "This is what terraform plan prints, which does not hold the plan's values.";
    return refuse(cause, `Make a plan: ${MAKE_PLAN}`);
  }
  if (/^(resource|module|provider) "[\w-]+"( "[\w-]+")? \{/m.test(head)) {
    const cause = "This is Terraform source, which is read only from .tf files.";
    return refuse(cause, `Name its folder, or make a plan: ${MAKE_PLAN}`);
  }
  if (/^resource \w+ '[\w.]+\/[\w/]+@[\w-]+'/m.test(head)) {
    const remedy = "Name its file, or compile it: az bicep build --file FILE --stdout | weir check -";
    return refuse("This is Bicep source, which is read only from .bicep files.", remedy);
  }
  if (/^apiVersion:/m.test(head) && /\{[{%]/.test(head)) {
    const chart = basename(dirname(file)) === "templates" ? shellQuoted(dirname(dirname(file))) : "CHART";
    const remedy = `Render it first. For Helm: helm template ${chart} | weir check -`;
    return refuse("This is a template, not yet a manifest.", remedy);
  }
  return undefined;
}

export function emptyFile(file: string): InputError {
  return new InputError("It is empty.", "Check that the command that wrote it succeeded.", { file });
}

export function unrecognised(file: string): InputError {
  return new InputError(
    "Not a kind of file that weir check reads.",
    "Give Terraform source, a plan or state, Bicep, an ARM template, the JSON from az aks, az network lb or az vmss, " +
      "an aks-engine API model, Kubernetes manifests, or Helm values with load balancer annotations.",
    { file },
  );
}
