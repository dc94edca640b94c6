import type { FailureClass } from "../../../model/failure.ts";

export interface ErrorDefinition {
  /** The first is the one reported when only a phrase is found. */
  readonly codes: readonly [string, ...string[]];
  /** Parts of the message that no other error has. They match whole words, in this letter case but for the first. */
  readonly phrases?: readonly string[];
  /** For phrases that other programs use too: what must also stand near one. */
  readonly near?: RegExp;
  /**
   * Other wordings of the same error. It is tried where a failure's code is missing, unknown or says little, on the
   * message in lower case, with single spaces, no quotes, `id` for each resource id, and CamelCase split into words.
   */
  readonly pattern?: RegExp;
  /**
   * By default the codes are a cloud's, and this is what they mean.
   * - `cause`: one of several meanings of the codes, which applies only if a phrase is in the message.
   * - `message`: the program prints no code, so the code is Weir's own name for the message.
   * - `prefix`: the same, but a more specific error often follows the phrase, and is reported in its place.
   */
  readonly kind?: "cause" | "message" | "prefix";
  /** For a code that has many causes: the cause is followed by the words of the cloud's own message. */
  readonly quotesMessage?: boolean;
  /** For a message that a healthy controller logs too. It is listed after the failures, however often it comes. */
  readonly isWarning?: boolean;
  readonly class: FailureClass;
  readonly cause: string;
  readonly remedy: string;
  /** Where the code or the wording was seen. The class, cause and remedy are Weir's own judgement. */
  readonly source: string;
}

export type DefinitionWithoutSource = Omit<ErrorDefinition, "class" | "source"> &
  Partial<Pick<ErrorDefinition, "class" | "source">>;

/** An error is permanent, and has this source, unless its entry says otherwise. */
export function seenIn(source: string, rows: readonly DefinitionWithoutSource[]): ErrorDefinition[] {
  return rows.map((row) => ({ class: "permanent", source, ...row }));
}

/** For a program that prints no codes. */
export function messagesOf(source: string, rows: readonly DefinitionWithoutSource[]): ErrorDefinition[] {
  return rows.map((row) => ({ kind: "message", class: "permanent", source, ...row }));
}

export const LOAD_BALANCER_ERRORS = 'Microsoft\'s "Troubleshoot Azure Load Balancer error codes"';
export const DEPLOYMENT_ERRORS = 'Microsoft\'s "Troubleshoot common Azure deployment errors"';
export const AKS_ERRORS = 'Microsoft\'s "AKS common error codes"';
export const AKS_SOURCE = "Azure/aks-deployer, pkg/apierror/const.go";
export const AZURE_UNCONFIRMED = "None is cited, so the wording may differ from Azure's own";
export const AWS_UNCONFIRMED = "None is cited, so the wording may differ from AWS's own";
/** For wording that people quote in many public repositories, none of which is a better source than the rest. */
export const QUOTED_ON_GITHUB = "Quoted in public repositories: search GitHub's code for the error's text";
export const GARDENER = "gardener/gardener-extension-provider-azure, error_codes.go";
export const AWS_PROVIDER = "kubernetes/cloud-provider-aws, pkg/providers/v1";
export const AWS_CONTROLLER = "kubernetes-sigs/aws-load-balancer-controller, pkg/service and pkg/networking";
export const BOTH_AWS_CONTROLLERS = `${AWS_PROVIDER}; ${AWS_CONTROLLER}`;
