import { isDeepStrictEqual } from "node:util";
import type { Field, Key } from "../../input/field.ts";
import type { ResourceMeta, ResourceRef } from "../../model.ts";

/** One resource instance, from a plan, a state or source. */
export interface ResourceBlock {
  readonly type: string;
  /** As a plan has them: each type of nested block is a list. */
  readonly values: Field;
  readonly meta: ResourceMeta;
  /** Its values before the change. Only a plan has them. */
  readonly before: Field | undefined;
  /** It is known to have been created. */
  readonly exists: boolean;
  /** Its configuration is at hand, as it is not in a state. */
  readonly isConfigured: boolean;
  /** For an attribute that the provider fills in when it is left out: absent unless the configuration sets it. */
  optional(field: Field): Field;
  /** Whether the field is unknown, with no configuration to tell whether anything sets it. */
  lacksExpression(field: Field): boolean;
  /** The resource of this type whose id the field holds. */
  link(field: Field, type: string): ResourceRef;
  /** A list that cannot be worked out in full ends in an Unknown. */
  links(field: Field, type: string): ResourceRef[];
  /** Whether an unknown list mentions anything but resources of this type, such as a variable that may hold ids. */
  hasOtherReferences(field: Field, type: string): boolean;
  /** Whether an unknown id may be that of a new resource of this type. */
  isCreating(type: string): boolean;
}

/** One name for the resource types that a reference can point at interchangeably. */
export function canonicalType(type: string): string {
  if (type.endsWith("_virtual_machine_scale_set")) return "azurerm_virtual_machine_scale_set";
  if (type === "aws_alb" || type === "aws_alb_listener") return type.replace("alb", "lb");
  return type === "aws_default_subnet" ? "aws_subnet" : type;
}

/** For an id that the provider never fills in. Undefined if it is not set. */
export function optionalLink(block: ResourceBlock, field: Field, type: string): ResourceRef | undefined {
  return field.text() === undefined ? undefined : block.link(field, type);
}

/**
 * An attribute that the provider fills in, or absent if the plan leaves it as it was. A plan carries such a value over
 * from the state even where the configuration no longer sets it, or sets it through other resources.
 */
export function newValue(block: ResourceBlock, ...path: readonly Key[]): Field {
  const field = block.optional(block.values.get(...path));
  const isCarriedOver = block.before && isDeepStrictEqual(block.before.get(...path).value, field.value);
  return isCarriedOver ? field.withValue(undefined) : field;
}
