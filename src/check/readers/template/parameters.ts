import { type Field, isObject } from "../../input/field.ts";
import { Placeholder } from "../../known.ts";
import type { Evaluator } from "./evaluate.ts";
import { memberOf } from "./functions.ts";

/** The value given for a parameter, or undefined if none is. */
export type ParameterValues = (name: string) => unknown;

/** From a parameter file, with or without its wrapper. */
export function argumentsInFile(file: Field | undefined): ParameterValues {
  const given = file?.get("parameters").or(file);
  return (name) => {
    const entry = given?.get(name).value;
    if (!isObject(entry)) return entry;
    return memberOf(entry, "reference") === undefined ? withDefaults(memberOf(entry, "value")) : secret(name);
  };
}

/** The Azure Developer CLI fills in `${NAME=default}` from its environment. */
function withDefaults(value: unknown): unknown {
  return typeof value === "string" ? value.replace(/\$\{\w+(?::?=|:-)([^{}]*)\}/g, "$1") : value;
}

/** From a nested deployment, where an entry may be an expression or a loop as well as hold one. */
export function argumentsOfDeployment(parameters: Field, evaluator: Evaluator): ParameterValues {
  return (name) => {
    const entry = typeof parameters.value === "string" ? parameters : parameters.get(name);
    if (!entry.present) return undefined;
    const evaluated = evaluator.value(entry.value);
    const own =
      entry === parameters && !(evaluated instanceof Placeholder) ? memberOf(evaluated, name) : evaluated;
    if (own instanceof Placeholder) return own;
    return memberOf(own, "reference") === undefined ? memberOf(own, "value") : secret(name);
  };
}

export function isSecure(declaration: Field): boolean {
  return /^secure/i.test(String(declaration.get("type").text()));
}

/** A secret's value is never read, so that nothing made from it can be printed. */
export function secret(name: string): Placeholder {
  return new Placeholder(`{${name}}`, `the parameter ${name} is a secret, which is never read`);
}

export function notGiven(name: string): Placeholder {
  return new Placeholder(
    `{${name}}`,
    `the parameter ${name} has no value`,
    "Give it with --parameters FILE.",
  );
}

/** `GEN-UNIQUE` in quickstarts, or `${NAME}`, `$(name)`, `#{name}#`, `<name>` or `{{ name }}`, for a pipeline to replace. */
export function isPipelineToken(value: unknown): boolean {
  return (
    typeof value === "string" &&
    /^(?:(?:GEN|GET)-[A-Z]|<[^<>]+>$|(?:\$[{(]|#\{|\{\{)[^{}()]+[})]+#?$)/.test(value)
  );
}

export function isNullable(declaration: Field, template: Field): boolean {
  const definition = String(declaration.get("$ref").text()).split("/").at(-1) ?? "";
  return (
    declaration
      .get("nullable")
      .or(template.get("definitions", definition, "nullable"))
      .flag() === true
  );
}
