export function addTo<K, V>(groups: Map<K, V[]>, key: K, value: V): void {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

export function groupBy<K, V>(values: Iterable<V>, keyOf: (value: V) => K): Map<K, [V, ...V[]]> {
  const groups = new Map<K, [V, ...V[]]>();
  for (const value of values) addTo<K, V>(groups, keyOf(value), value);
  return groups;
}

export function unique<T>(values: Iterable<T>): T[] {
  return [...new Set(values)];
}

/** Of the values with one key, it keeps the last, in the place of the first. */
export function uniqueBy<T>(values: readonly T[], keyOf: (value: T) => unknown): T[] {
  return [...new Map(values.map((value) => [keyOf(value), value])).values()];
}

export function countEach<T>(values: Iterable<T>): Map<T, number> {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

export function sameMembers<T>(a: readonly T[], b: readonly T[]): boolean {
  const inA = new Set(a);
  return inA.size === new Set(b).size && b.every((value) => inA.has(value));
}

/** Computes once for each object, which must never be changed afterwards. */
export function memoised<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    let value = known.get(key);
    if (value === undefined) {
      value = compute(key);
      known.set(key, value);
    }
    return value;
  };
}

/** As `memoised`, for a result that depends on more than the object: it is computed again when `inputs` differs. */
export function lastResults<K extends object, V>(): (key: K, inputs: string, compute: () => V) => V {
  const known = new WeakMap<K, { readonly inputs: string; readonly value: V }>();
  return (key, inputs, compute) => {
    const last = known.get(key);
    if (last?.inputs === inputs) return last.value;
    const value = compute();
    known.set(key, { inputs, value });
    return value;
  };
}
