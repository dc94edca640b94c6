import { InvalidArgumentError, Option } from "commander";
import { LOG_LEVELS } from "../runtime/log.ts";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function seconds(text: string): number {
  if (/^\d{1,6}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of seconds, such as 2 or 0.5.");
}

export function choice(
  flags: string,
  description: string,
  choices: readonly string[],
  fallback?: string,
): Option {
  return new Option(flags, description).choices(choices).default(fallback);
}

export function logLevelOption(): Option {
  return choice("--log-level <level>", "log messages of this level and above", LOG_LEVELS, "info");
}

export function failOnOption(): Option {
  const description = "exit 1 on a finding of this severity or worse";
  return choice("--fail-on <severity>", description, ["error", "warning", "unknown"], "error");
}

export function rateLimitsOption(): Option {
  const description = "the cloud's API rate limits; legacy is Azure's from before 2024";
  return choice("--limits <regime>", description, ["current", "legacy", "none"], "current");
}

export function seedOption(): Option {
  return new Option("--seed <n>", "random seed; the same seed repeats a run exactly")
    .argParser(wholeNumber(0, 2 ** 32 - 1))
    .default(1);
}

export function storeOption(): Option {
  return new Option(
    "--store <url>",
    "share API rate limits with other processes through Valkey or Redis: redis://HOST:PORT",
  );
}

/** Follows an error in the command line. Commander's own message gives the cause, and this shows a line that works. */
export function usageHint(example: string): string {
  return `For example: ${example}\nAdd --help for all the options.`;
}
