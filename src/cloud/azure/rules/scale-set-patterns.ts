const EVERYTHING = "*";

/** Whether any pattern fits a scale set's name. `*` stands for any text, and letter case does not count. */
export function matchesScaleSet(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => {
    const source = pattern.replaceAll(".", "\\.").replace(/\*+/g, ".*");
    return new RegExp(`^${source}$`, "i").test(name);
  });
}

export function matchesEveryScaleSet(patterns: readonly string[]): boolean {
  return patterns.includes(EVERYTHING);
}

/** Matched by a pattern other than a lone `*`. The user has then said that the set is the cluster's. */
export function namesScaleSet(patterns: readonly string[], name: string): boolean {
  return matchesScaleSet(
    patterns.filter((pattern) => pattern !== EVERYTHING),
    name,
  );
}
