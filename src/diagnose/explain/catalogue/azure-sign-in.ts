// Why a program gets no token for Azure Resource Manager.
import { AKS_ERRORS, AZURE_UNCONFIRMED, messagesOf, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

const RENEW_SECRET =
  "Make a new secret and put it where the old one is: azure.json, or az aks update-credentials. A managed identity needs none.";

export const AZURE_SIGN_IN = [
  ...seenIn("Azure/aad-pod-identity#778", [
    {
      codes: ["ManagedIdentityNotAssigned"],
      kind: "message",
      phrases: ["Identity not found"],
      near: /invalid_request|ManagedIdentity/,
      cause: "The machine has no managed identity with the client id that was asked for.",
      remedy: "Assign the identity to the node's scale set, or correct the client id.",
    },
  ]),
  ...seenIn(AKS_ERRORS, [
    {
      codes: ["AADSTS7000222"],
      cause: "The service principal's client secret has expired.",
      remedy: RENEW_SECRET,
    },
    {
      codes: ["ServicePrincipalValidationClientError", "InvalidClientSecret"],
      pattern: /credentials in service principal profile were invalid|invalid client secret/,
      cause: "AKS could not sign in as the service principal: its id or secret is wrong, or has expired.",
      remedy: RENEW_SECRET,
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["AADSTS7000215"],
      cause:
        "The service principal's client secret is wrong. Often the secret's id was given in place of its value.",
      remedy: RENEW_SECRET,
    },
    {
      codes: ["AADSTS70021", "AADSTS700211", "AADSTS700213"],
      phrases: ["No matching federated identity record found"],
      cause: "The identity has no federated credential for this token's issuer, subject and audience.",
      remedy:
        "Add one with exactly the values in the message; a pod's subject is system:serviceaccount:NAMESPACE:NAME. A new one takes some minutes to apply.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["AADSTS700016"],
      cause: "The tenant has no application with this client id.",
      remedy: "Correct the client id or the tenant id. If the application was deleted, create another.",
    },
  ]),
  ...messagesOf("Azure/go-autorest, adal; Azure/azure-sdk-for-go, azidentity", [
    {
      codes: ["AzureTokenNotIssued"],
      pattern:
        /failed to refresh the token|adal: refresh request failed|(?:managed identity|default azure|client secret|workload identity) credential.{0,40}(?:fail|unavailable)/,
      cause: "The program could not get a token for Azure, so its call was never sent.",
      remedy:
        "Check its client id, tenant and secret, or that the managed identity is assigned to the node and its metadata service answers. The rest of the message has the sign-in service's reply.",
    },
  ]),
  ...messagesOf("hashicorp/terraform-provider-azurerm#20901", [
    {
      codes: ["ManagedIdentityThrottled"],
      phrases: ["Temporarily throttled, too many requests"],
      class: "throttle",
      cause:
        "The machine's metadata service throttled requests for a managed identity's token. Its limit is apart from Resource Manager's.",
      remedy:
        "Cache tokens, run fewer jobs at once on the machine, and upgrade the tool, or use workload identity.",
    },
  ]),
];
