import { type Command, InvalidArgumentError, Option } from "commander";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../runtime/clock.ts";
import { choice, failOnOption, usageHint } from "./options.ts";
import type { SurveyFlags } from "./survey-run.ts";

const UNIT_MS: Readonly<Record<string, number>> = { m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };
/** Azure Monitor's metrics arrive a few minutes late, and one query of them spans 30 days at most. */
const [MIN_SINCE_MS, MAX_SINCE_MS] = [15 * MINUTE_MS, 30 * DAY_MS];

const HELP = `
It only reads. By default it uses your az login, and the Azure CLI's current
subscription. Exits 1 on a finding (see --fail-on), and 2 if it could not run.

Examples:
  weir survey --demo
  weir survey --since 24h
  weir survey --subscription ID --subscription OTHER --format html > survey.html`;

export function addSurvey(program: Command): void {
  program
    .command("survey")
    .summary("find the clusters in an Azure subscription that are closest to a limit")
    .description(
      "Measures SNAT use, subnet and quota headroom, and API throttling in Azure subscriptions, and ranks their clusters by the limit that each will reach first. The clusters need not run Weir.",
    )
    .option("--subscription <id>", "ID of a subscription to survey; may be repeated", subscriptionIds)
    .addOption(
      new Option("--since <duration>", "how far back to measure, from 15m to 30d")
        .argParser(duration)
        .default(7 * DAY_MS, "7d"),
    )
    .option("--cloud-config <file>", "sign in with this azure.json, instead of the Azure CLI")
    .addOption(choice("--format <format>", "output format", ["text", "json", "html"], "text"))
    .addOption(failOnOption())
    .addOption(
      new Option("--demo", "survey an emulated subscription, with no account").conflicts([
        "subscription",
        "cloudConfig",
      ]),
    )
    .showHelpAfterError(usageHint("weir survey --since 24h --format json"))
    .addHelpText("after", HELP)
    .action(async (flags: SurveyFlags) => (await import("./survey-run.ts")).runSurvey(flags));
}

function subscriptionIds(text: string, earlier: readonly string[] = []): string[] {
  const ids = text.split(",").map((id) => id.trim().replace(/^\/subscriptions\/|\/$/gi, ""));
  if (ids.every((id) => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(id))) return [...earlier, ...ids];
  throw new InvalidArgumentError(
    "Give the subscription's id, not its name: az account list -o table shows both.",
  );
}

function duration(text: string): number {
  const [, count, unit = ""] = /^(\d{1,5})([mhd])$/.exec(text.trim().toLowerCase()) ?? [];
  const durationMs = Number(count) * (UNIT_MS[unit] ?? Number.NaN);
  if (durationMs >= MIN_SINCE_MS && durationMs <= MAX_SINCE_MS) return durationMs;
  throw new InvalidArgumentError(
    "Give whole minutes, hours or days from 15m to 30d, such as 90m, 24h or 7d.",
  );
}
