// Finds the Terragrunt units among the files being checked, and the module that each applies.

import { isAbsolute, relative, resolve } from "node:path";
import { InputError } from "../../../../runtime/input-error.ts";
import type { InputFile } from "../../../input/sources.ts";
import type { UnreadPart } from "../../../model.ts";
import { unreadFrom } from "../../unread.ts";
import { placeOf } from "../hcl/position.ts";
import { isMapping } from "../hcl/values.ts";
import { asInputError, type CalledModule } from "./configuration.ts";
import { isTerragruntUnit } from "./file-names.ts";
import { isLocalSource, type ModuleCall } from "./module-call.ts";
import { mayHoldResources } from "./root.ts";
import { readUnit, type Unit, type UnitContext } from "./terragrunt.ts";

export interface AppliedUnit {
  readonly unit: Unit;
  readonly called: CalledModule;
}

export interface FoundUnits {
  readonly applied: readonly AppliedUnit[];
  readonly unread: readonly UnreadPart[];
  /** The sources of the modules that are not on disk, and show no sign of holding anything that is checked. */
  readonly skippedModules: readonly string[];
  readonly errors: readonly InputError[];
  /** The absolute paths of the files that units include or read as configuration. */
  readonly included: ReadonlySet<string>;
  readonly environmentVariables: ReadonlySet<string>;
}

const CHECK_PLAN =
  "check its plan: terragrunt plan -out=tfplan && terragrunt show -json tfplan | weir check -";

export function findUnits(sources: readonly InputFile[], context: UnitContext): FoundUnits {
  const errors: InputError[] = [];
  const candidates = sources
    .filter(({ file }) => isTerragruntUnit(file))
    .flatMap(({ file }) => {
      try {
        return { file, unit: readUnit(file, context) };
      } catch (error) {
        errors.push(asInputError(error, file));
        return [];
      }
    });
  const included = new Set(candidates.flatMap(({ unit }) => [...unit.uses]));
  const applied: AppliedUnit[] = [];
  const unread: UnreadPart[] = [];
  const skippedModules: string[] = [];
  const cannotRead = ({ at }: Unit, cause: string, remedy: string): void =>
    void unread.push(unreadFrom(new InputError(cause, remedy, placeOf(at))));
  for (const { file, unit } of candidates) {
    // A terragrunt.hcl that others include holds their shared settings, and is no unit itself.
    if (included.has(resolve(file))) continue;
    if (unit.source.kind === "unknown") {
      const { reason, remedy } = unit.source.cause;
      const cause = `This unit's module is not checked, since ${reason}.`;
      cannotRead(unit, cause, remedy ? `${remedy} Or ${CHECK_PLAN}` : `Instead, ${CHECK_PLAN}`);
      continue;
    }
    const call = moduleCallOf(unit);
    const called = context.loader.find(call, unit.folder);
    if (called) applied.push({ unit, called });
    else if (unit.source.kind === "null") continue;
    else if (!mayHoldResources(call)) skippedModules.push(call.source);
    else {
      const cause = "This unit's module is not on disk, so what it creates is not checked.";
      cannotRead(
        unit,
        cause,
        `Check out the module's repository, and check the two together. Or ${CHECK_PLAN}`,
      );
    }
  }
  const environmentVariables = new Set(candidates.flatMap(({ unit }) => [...unit.environmentVariables]));
  return { applied, unread, skippedModules, errors, included, environmentVariables };
}

/** Terragrunt also takes an absolute path, and a relative one with no leading dot. */
function moduleCallOf({ folder, source, inputs }: Unit): ModuleCall {
  const written = source.kind === "string" ? source.value.replaceAll("\\", "/") : ".";
  const isRemote = !isAbsolute(written) && !isLocalSource(written) && /:|^[\w-]+\.[\w.-]+\//.test(written);
  const path = isAbsolute(written) ? relative(folder, written) : written;
  return {
    source: isRemote ? written : `./${path}`,
    version: undefined,
    inputs: isMapping(inputs) ? [...inputs.members.keys()] : [],
  };
}
