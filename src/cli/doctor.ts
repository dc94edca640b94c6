import type { Command } from "commander";
import type { DoctorFlags } from "./doctor-run.ts";
import { choice, usageHint } from "./options.ts";

const HELP = `
It only reads, and works with any load balancer controller. By default it uses
your current kubeconfig context, and your az login or AWS profile.

Examples:
  weir doctor shop/web
  weir doctor --all
  kubectl weir doctor web -n shop --json`;

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .summary("say why a Service is pending or unreachable")
    .description(
      "Checks each step from a Service's load balancer to its pods, on Azure or AWS, and says where traffic stops. Exits 1 if a step fails.",
    )
    .argument("[service]", "SERVICE or NAMESPACE/SERVICE")
    .option(
      "-A, --all",
      "check every LoadBalancer Service in all namespaces, and list orphaned cloud resources",
    )
    .option("-n, --namespace <name>", "the Service's namespace (default: the context's)")
    .option("--kubeconfig <file>", "the kubeconfig to use (default: KUBECONFIG, else ~/.kube/config)")
    .option("--context <name>", "the kubeconfig's context (default: the current one)")
    .addOption(
      choice("--cloud <cloud>", "the cluster's cloud; taken from the nodes' providerID unless given", [
        "azure",
        "aws",
      ]),
    )
    .option("--cloud-config <file>", "an azure.json to sign in with, or cloud-provider-aws's INI file")
    .option(
      "--cluster-name <name>",
      "the cluster's name in cloud resources' names and tags (default: kubernetes; on AWS, from the instances' tags)",
    )
    .option("--json", "print JSON")
    .showHelpAfterError(usageHint("weir doctor web -n shop"))
    .addHelpText("after", HELP)
    .action(async (service: string | undefined, flags: DoctorFlags) =>
      (await import("./doctor-run.ts")).runDoctor(service, flags),
    );
}
