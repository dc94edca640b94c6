import { isObject, type JsonObject } from "../../input/field.ts";
import { isUnknown, type Known, type Unknown } from "../../known.ts";
import { LIMITS } from "../../limits.ts";
import type { Expansion } from "./expansion.ts";
import type { Expression } from "./expression.ts";
import {
  LAMBDA_FUNCTIONS,
  type Lambda,
  memberOf,
  PARTIAL_FUNCTIONS,
  STRICT_FUNCTIONS,
  symbolicText,
  type TemplateFunction,
} from "./functions.ts";

/** The template that contains an expression. */
export interface TemplateScope {
  readonly expansion: Expansion;
  /** parameters(), reference() and the like. Undefined if it has no such function. */
  functionNamed(name: string): TemplateFunction | undefined;
}

export interface CopyLoop {
  readonly name: string;
  readonly index: Known<number>;
  /** What copyIndex() means when it names no loop. */
  readonly ofResource: boolean;
}

/** Evaluates the parts of a template from one place in it, inside whatever loops and lambdas enclose that. */
export class Evaluator {
  readonly #scope: TemplateScope;
  readonly #loops: readonly CopyLoop[];
  readonly #lambdaVariables: JsonObject;

  constructor(scope: TemplateScope, loops: readonly CopyLoop[] = [], lambdaVariables: JsonObject = {}) {
    this.#scope = scope;
    this.#loops = loops;
    this.#lambdaVariables = lambdaVariables;
  }

  /** Any JSON value, with its expressions and property loops expanded. What cannot be is a Placeholder. */
  value(written: unknown): unknown {
    return this.#scope.expansion.nested(() => {
      if (typeof written === "string") return this.#text(written);
      if (Array.isArray(written)) return written.map((item) => this.value(item));
      if (!isObject(written)) return written ?? null;
      return Object.fromEntries(
        Object.entries(written).flatMap(([key, member]) => this.#members(key, member)),
      );
    });
  }

  /** One evaluator for each iteration of a loop. An unknown count gives one, whose index is that unknown. */
  iterations(loop: unknown, ofResource: boolean, line?: () => number): [Evaluator, Known<number>][] {
    const { expansion } = this.#scope;
    const name = nameOfLoop(loop).toLowerCase();
    const given = this.value(memberOf(loop, "count"));
    const count = typeof given === "string" && /^\d+$/.test(given) ? Number(given) : given;
    if (typeof count === "number" && count > LIMITS.copies) {
      expansion.refuse(`A copy loop makes over ${LIMITS.copies} copies, which Azure refuses too.`, line?.());
    }
    const cause = isUnknown(count) ? count : { reason: "the count of a copy loop is not a number" };
    const indexes =
      typeof count === "number"
        ? Array.from({ length: count }, (_, index) => index)
        : [expansion.unknown("copyIndex", [count], cause)];
    return indexes.map((index) => [
      new Evaluator(this.#scope, [...this.#loops, { name, index, ofResource }], this.#lambdaVariables),
      index,
    ]);
  }

  /** The list that a loop of properties, variables or outputs makes. */
  copies(loop: unknown): unknown {
    const iterations = this.iterations(loop, memberOf(loop, "name") === undefined);
    const unknownIndex = iterations.map(([, index]) => index).find(isUnknown);
    return unknownIndex ?? iterations.map(([iteration]) => iteration.value(memberOf(loop, "input")));
  }

  #members(key: string, member: unknown): [string, unknown][] {
    if (key.toLowerCase() === "copy" && isLoopList(member)) {
      return member.map((loop) => [nameOfLoop(loop), this.copies(loop)]);
    }
    const name = key.startsWith("[") ? this.#text(key) : key;
    return [[symbolicText(name), this.value(member)]];
  }

  #text(text: string): unknown {
    if (!text.startsWith("[")) return text;
    const { expansion } = this.#scope;
    const parsed = expansion.parse(text);
    if (parsed.kind === "too-deep")
      return expansion.refuse(`An expression is nested over ${LIMITS.nesting} deep.`);
    if (parsed.kind !== "malformed") return this.#evaluate(parsed);
    const reason = `an expression has a syntax error at its character ${parsed.at + 1}`;
    return expansion.unknown("expression", [text], { reason, remedy: "Fix the expression." });
  }

  #evaluate(expression: Expression): unknown {
    if (expression.kind === "literal") return expression.value;
    return this.#scope.expansion.nested(() =>
      expression.kind === "call"
        ? this.#call(expression.name, expression.args)
        : expression.keys.reduce(
            (target, key) => this.#member(target, this.#evaluate(key)),
            this.#evaluate(expression.target),
          ),
    );
  }

  #member(target: unknown, key: unknown): unknown {
    const { expansion } = this.#scope;
    expansion.countSteps(1);
    const found = memberOf(target, key);
    if (found !== undefined) return found;
    const cause = [target, key].find(isUnknown) ?? {
      reason: "an expression reads a property or an item that the template does not give",
    };
    return expansion.unknown("property", [target, key], cause);
  }

  #call(name: string, written: readonly Expression[]): unknown {
    if (name === "if") return this.#if(written);
    if (name === "lambda") return this.#lambda(written);
    const args = written.map((arg) => this.#evaluate(arg));
    const { expansion } = this.#scope;
    // Counted before the call, so that nothing large is built beyond the limit.
    for (const arg of args) {
      if (Array.isArray(arg)) expansion.countSteps(arg.length);
      else if (typeof arg === "string") expansion.countText(arg.length);
    }
    const result = this.#apply(name, args);
    if (result !== undefined) return result;
    const cause: Unknown | { reason: string } = expansion.firstUnknown(args) ?? {
      reason: `${name}() cannot be worked out before deployment`,
    };
    return expansion.unknown(name, args, cause);
  }

  #apply(name: string, args: readonly unknown[]): unknown {
    const { expansion } = this.#scope;
    const [first, ...rest] = args;
    if (name === "copyindex") return this.#copyIndex(args);
    if (name === "lambdavariables") return memberOf(this.#lambdaVariables, first);
    if (Object.hasOwn(LAMBDA_FUNCTIONS, name))
      return Array.isArray(first) ? LAMBDA_FUNCTIONS[name]?.(first, rest) : undefined;
    if (Object.hasOwn(PARTIAL_FUNCTIONS, name)) return PARTIAL_FUNCTIONS[name]?.(args, expansion);
    if (Object.hasOwn(STRICT_FUNCTIONS, name))
      return args.some(isUnknown) ? undefined : STRICT_FUNCTIONS[name]?.(args, expansion);
    return this.#scope.functionNamed(name)?.(args, expansion);
  }

  /** Only the chosen branch is evaluated. With an unknown condition, the result is known if both agree. */
  #if([test, whenTrue, whenFalse]: readonly Expression[]): unknown {
    const { expansion } = this.#scope;
    const evaluate = (part: Expression | undefined): unknown => (part ? this.#evaluate(part) : null);
    const condition = evaluate(test);
    if (typeof condition === "boolean") return evaluate(condition ? whenTrue : whenFalse);
    const [one, other] = [evaluate(whenTrue), evaluate(whenFalse)];
    if (expansion.canonical(one) === expansion.canonical(other)) return one;
    const cause = isUnknown(condition)
      ? condition
      : { reason: "the condition of an if() is neither true nor false" };
    return expansion.unknown("if", [condition, one, other], cause);
  }

  #lambda(written: readonly Expression[]): Lambda | null {
    const body = written.at(-1);
    if (!body) return null;
    const names = written.slice(0, -1).map((name) => (name.kind === "literal" ? name.value : ""));
    return (...args) => {
      const bound = Object.fromEntries(names.map((name, at) => [name, args[at]]));
      const inside = new Evaluator(this.#scope, this.#loops, { ...this.#lambdaVariables, ...bound });
      return this.#scope.expansion.nested(() => inside.#evaluate(body));
    };
  }

  #copyIndex(args: readonly unknown[]): unknown {
    const name = args.find((arg) => typeof arg === "string")?.toLowerCase();
    const offset = args.find((arg) => typeof arg !== "string") ?? 0;
    const loop = this.#loops.findLast((one) => (name === undefined ? one.ofResource : one.name === name));
    if (!loop || typeof offset !== "number") return undefined;
    return isUnknown(loop.index) ? loop.index : loop.index + offset;
  }
}

export function isLoopList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.every((loop) => memberOf(loop, "input") !== undefined);
}

export function nameOfLoop(loop: unknown): string {
  return symbolicText(memberOf(loop, "name"));
}
