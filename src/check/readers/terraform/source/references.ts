// Values that only a run of Terraform or Terragrunt can tell, and that `--var` can stand in for.

import { Unknown } from "../../../known.ts";
import { parseExpression } from "../hcl/parse.ts";
import type { Position } from "../hcl/position.ts";
import type { Expression } from "../hcl/syntax.ts";
import {
  EvaluationError,
  LimitExceeded,
  string,
  UnknownOperand,
  type UnknownValue,
  unknown,
  type Value,
} from "../hcl/values.ts";

export const COMMAND_LINE: Position = { file: { path: "--var", role: "external" }, line: 1 };

/** An unknown that `--var` can settle. */
export class UnknownReference extends Unknown {
  readonly reference: string;

  constructor(reference: string, predicate: string, remedy: string) {
    super(`${reference} ${predicate}`, remedy);
    this.reference = reference;
  }
}

export interface GivenValues {
  /** The texts given with `--var`, by variable name or by reference, such as `terraform.workspace`. */
  readonly texts: ReadonlyMap<string, string>;
  evaluate(expression: Expression): Value;
}

/** `--var` settles any attribute within it. */
export function unknownAt(reference: string, why: string, given: GivenValues, isSet = false): UnknownValue {
  const flag = `--var ${/^[\w.-]+$/.test(reference) ? `${reference}=VALUE` : `'${reference}=VALUE'`}`;
  const settle = (key: string): Value => {
    const inner = /^\d+$/.test(key) ? `${reference}[${key}]` : `${reference}.${key}`;
    const text = given.texts.get(inner);
    if (text === undefined)
      return unknownAt(inner, why, given, /^(id|name|workspace)$|(subnet|cluster)_id$/.test(key));
    return /^([[{]|(\d+|true|false)$)/.test(text)
      ? given.evaluate(parseExpression(text, COMMAND_LINE))
      : string(text);
  };
  // One reference gives one Unknown, so that rules can tell that two pools name the same unseen subnet.
  const members = new Map<string, Value>();
  const member = (key: string): Value => {
    const value = members.get(key) ?? settle(key);
    members.set(key, value);
    return value;
  };
  return unknown(new UnknownReference(reference, why, `Give it with ${flag}.`), { reference, isSet, member });
}

const INCOMPLETE_REFERENCE = new Unknown("a reference is incomplete");

/** A name such as `local`, whose members are evaluated when they are asked for. */
export function namespace(member: (name: string) => Value): Value {
  return unknown(INCOMPLETE_REFERENCE, { member });
}

/** Not an EvaluationError: Terraform refuses this before it evaluates, so `try` does not hide it. */
export function undeclared(name: string): never {
  throw new UnknownOperand(
    unknown(new Unknown(`${name} is not declared`, "Declare it, or correct the reference.")),
  );
}

/** An expression that Terraform would refuse is unknown here, so that the rest can still be checked. */
export function orUnknown<T>(at: Position, work: () => T): T | UnknownValue {
  try {
    return work();
  } catch (error) {
    if (error instanceof UnknownOperand) return unknown(error.value.cause);
    if (error instanceof LimitExceeded) error.at ??= at;
    if (!(error instanceof EvaluationError)) throw error;
    const { file, line } = error.at ?? at;
    const where = file.path === "" ? "an input of the module" : `${file.path}:${line}`;
    return unknown(
      new Unknown(`${where} cannot be evaluated, as ${error.reason}`, "Correct that line, or its inputs."),
    );
  }
}

const PENDING = Symbol("being evaluated");

/** Caches each named result, and refuses one that is needed for its own evaluation. */
export class EvaluationCache {
  readonly #results = new Map<string, unknown>();

  once<T>(name: string, at: Position | undefined, work: () => T): T {
    const earlier = this.#results.get(name);
    if (earlier === PENDING) throw new LimitExceeded(`${name} depends on itself.`, at, "Break the cycle.");
    if (this.#results.has(name)) return earlier as T;
    this.#results.set(name, PENDING);
    try {
      const result = work();
      this.#results.set(name, result);
      return result;
    } catch (error) {
      this.#results.delete(name);
      throw error;
    }
  }
}
