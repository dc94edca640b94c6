/** A Service, node or id whose change shares a write with others. */
export interface Suspect {
  readonly key: string;
  /** The names and addresses by which an error would point at it, in lower case. */
  readonly names: readonly string[];
}

export type BisectionResult<S extends Suspect> =
  | { readonly kind: "found"; readonly culprits: readonly S[] }
  /** The write is refused whatever is in it. */
  | { readonly kind: "nobody" }
  /** More writes are needed to tell. */
  | { readonly kind: "undecided" };

export interface RefusedWrite {
  /** The cloud's message, with any ids that it names. */
  readonly text: string;
  /** Set if the error code alone shows whether a suspect is at fault. */
  readonly causedBy?: "suspects" | "nobody" | undefined;
  /** False for a create, where no earlier state can be at fault. */
  readonly resourceExists: boolean;
}

/**
 * Finds whose change makes the cloud refuse a shared write: by the names in the error, then by a write with no
 * change in it, then by halving. It does no I/O. Tell it only of definite refusals.
 */
export class Bisector {
  /** The keys still under suspicion, in the batches in which they will be tried. */
  #batches: string[][] = [];
  #emptyWrite: "untried" | "due" | "accepted" = "untried";
  readonly #formerCulprits = new Set<string>();

  /** The suspects whose changes go in the next write. */
  choose<S extends Suspect>(suspects: readonly S[]): readonly S[] {
    const byKey = new Map(suspects.map((suspect) => [suspect.key, suspect]));
    this.#batches = this.#batches
      .map((keys) => keys.filter((key) => byKey.has(key)))
      .filter(({ length }) => length > 0);
    const [batch] = this.#batches;
    if (batch) return this.#emptyWrite === "due" ? [] : batch.flatMap((key) => byKey.get(key) ?? []);
    this.#emptyWrite = "untried";
    // A former culprit is tried last and alone, so that its next refusal costs one write.
    const others = suspects.filter(({ key }) => !this.#formerCulprits.has(key));
    return others.length > 0 ? others : suspects.slice(0, 1);
  }

  accepted(chosen: readonly Suspect[]): void {
    this.#emptyWrite = "accepted";
    if (chosen.length > 0) this.#batches.shift();
    for (const { key } of chosen) this.#formerCulprits.delete(key);
  }

  refused<S extends Suspect>(chosen: readonly S[], refusal: RefusedWrite): BisectionResult<S> {
    if (chosen.length === 0 || refusal.causedBy === "nobody") {
      this.#batches = [];
      return { kind: "nobody" };
    }
    this.#batches.shift();
    if (refusal.causedBy === "suspects") this.#emptyWrite = "accepted";
    const culprits = this.#culpritsAmong(chosen, refusal);
    for (const { key } of culprits) this.#formerCulprits.add(key);
    if (culprits.length > 0) return { kind: "found", culprits };
    const keys = chosen.map(({ key }) => key);
    const half = Math.ceil(keys.length / 2);
    this.#batches.unshift(keys.slice(0, half), keys.slice(half));
    if (this.#emptyWrite === "untried") this.#emptyWrite = "due";
    return { kind: "undecided" };
  }

  keepOnly(exists: (key: string) => boolean): void {
    for (const key of this.#formerCulprits) if (!exists(key)) this.#formerCulprits.delete(key);
  }

  #culpritsAmong<S extends Suspect>(chosen: readonly S[], refusal: RefusedWrite): readonly S[] {
    const named = namedIn(refusal.text, chosen);
    // An error that names several may be a clash between them, in which only one is at fault.
    if (named.length === 1 || (named.length > 1 && refusal.causedBy === "suspects")) return named;
    if (chosen.length > 1) return [];
    const resourceIsSound = this.#emptyWrite === "accepted" || !refusal.resourceExists;
    return chosen.filter(({ key }) => resourceIsSound || this.#formerCulprits.has(key));
  }
}

function namedIn<S extends Suspect>(message: string, suspects: readonly S[]): S[] {
  const text = ` ${message} `.toLowerCase();
  // Whole words only: 10.0.0.41 does not name 10.0.0.4.
  const occurs = (name: string): boolean =>
    text.includes(name) && new RegExp(`\\W${name.replace(/\W/g, "\\$&")}\\W`).test(text);
  return suspects.filter(({ names }) => names.some(occurs));
}
