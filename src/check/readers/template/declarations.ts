import type { Field } from "../../input/field.ts";
import { isUnknown, type Known, type Unknown } from "../../known.ts";
import type { Evaluator } from "./evaluate.ts";
import type { Expansion } from "./expansion.ts";
import { joined, symbolicText } from "./functions.ts";
import { type DeploymentScope, groupId, idUnder } from "./ids.ts";

/** One resource of a template, or one iteration of its copy loop. */
export interface Declaration {
  readonly written: Field;
  readonly evaluator: Evaluator;
  readonly type: string;
  /** Holds placeholders such as `{prefix}` where parts are unknown. */
  readonly name: string;
  readonly id: string;
  /** Its key under language version 2.0, with its index in a loop. */
  readonly symbol: string | undefined;
  readonly target: DeploymentScope;
  /** False for a false condition, and for a resource that is only referred to. */
  readonly deployed: Known<boolean>;
  /** Set if it stands for an unknown number of copies. */
  readonly unknownCopies: Unknown | undefined;
}

export interface DeclarationContext {
  readonly evaluator: Evaluator;
  readonly target: DeploymentScope;
  readonly expansion: Expansion;
}

/** A list of resources, or under language version 2.0 an object of them, with their children. */
export function declarationsIn(
  resources: Field,
  context: DeclarationContext,
  parent?: Declaration,
): Declaration[] {
  return [...resources.items(), ...resources.members()].flatMap((written) => {
    const copy = written.get("copy");
    const iterations: [Evaluator, Known<number> | undefined][] = copy.get("count").present
      ? context.evaluator.iterations(copy.value, true, () => copy.get("count").line())
      : [[context.evaluator, undefined]];
    return iterations.flatMap(([evaluator, index]) => {
      const inIteration = { ...context, evaluator };
      const declaration = declared(written, index, inIteration, parent);
      return [declaration, ...declarationsIn(written.get("resources"), inIteration, declaration)];
    });
  });
}

function declared(
  written: Field,
  index: Known<number> | undefined,
  { evaluator, target: outer, expansion }: DeclarationContext,
  parent: Declaration | undefined,
): Declaration {
  const evaluated = (key: string): unknown => evaluator.value(written.get(key).value);
  const text = (key: string): string => symbolicText(joined([evaluated(key)], expansion));
  // A child gives either its own last level, or the whole of its type and name.
  const isRelative = parent !== undefined && !text("type").split("/")[0]?.includes(".");
  const type = isRelative ? `${parent.type}/${text("type")}` : text("type");
  const name = isRelative ? `${parent.name}/${text("name")}` : text("name");
  const target = {
    subscription: evaluated("subscriptionId") || outer.subscription,
    resourceGroup: evaluated("resourceGroup") || outer.resourceGroup,
  };
  const condition = written.get("condition");
  const isWanted = condition.present ? condition.withValue(evaluated("condition")).flag() : true;
  return {
    written,
    evaluator,
    type,
    name,
    id: symbolicText(idUnder(groupId(target, expansion), type, [name], expansion)),
    symbol:
      typeof written.key === "string"
        ? written.key + (typeof index === "number" ? `[${index}]` : "")
        : undefined,
    target,
    deployed: written.get("existing").flag() === true ? false : (isWanted ?? true),
    unknownCopies: isUnknown(index) ? index : parent?.unknownCopies,
  };
}
