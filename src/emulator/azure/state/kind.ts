// The life cycle that all top-level resources share: accepted, then provisioned or failed, then deleted.
import type { z } from "zod";
import { invalid } from "./arm-error.ts";
import type { Cloud, Stored, Table } from "./cloud.ts";
import { checkEnvelope } from "./envelope.ts";
import { keyOf, nameOf } from "./ids.ts";
import type { ResourceReference } from "./references.ts";
import type { ArmResource, ResourceView, Route, ValidatedWrite } from "./route.ts";
import { type Envelope, fingerprint, isObject, merged, parseBody } from "./schema.ts";

export interface ResourceKind<Spec extends Envelope> {
  readonly type: string;
  readonly schema: z.ZodType<Spec>;
  /** The error code for deleting one that something uses. */
  readonly inUseCode?: string;
  readonly lacksEtag?: true;
  table(cloud: Cloud): Table<Spec>;
  /** Checks a write, changing nothing, and gives the spec to store. */
  admit?(cloud: Cloud, id: string, spec: Spec, before: Stored<Spec> | undefined): Spec;
  links?(id: string, spec: Spec): ResourceReference[];
  isImmediate?(cloud: Cloud, id: string): boolean;
  /** Runs as the write completes, before its spec goes live. */
  provision?(cloud: Cloud, stored: Stored<Spec>): void;
  checkDelete?(cloud: Cloud, stored: Stored<Spec>): void;
  /** Runs as the deletion completes. */
  release?(cloud: Cloud, stored: Stored<Spec>): void;
  /** The properties that Azure derives. */
  describe?(cloud: Cloud, stored: Stored<Spec>, withInstanceView: boolean): object;
  /** The top-level fields that Azure derives. */
  describeTop?(cloud: Cloud, stored: Stored<Spec>): object;
}

function isCompute({ type }: { readonly type: string }): boolean {
  return type.startsWith("Microsoft.Compute/");
}

export function networkEtag({ guid, revision }: Pick<Stored<unknown>, "guid" | "revision">): string {
  return `W/"${guid.slice(0, 24)}${revision.toString(16).padStart(12, "0")}"`;
}

export function viewOf<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  stored: Stored<Spec>,
): ResourceView {
  const version = isCompute(kind) ? `"${stored.revision}"` : networkEtag(stored);
  const etag = kind.lacksEtag ? undefined : version;
  const render = (withInstanceView = false): ArmResource => ({
    ...stored.spec,
    name: nameOf(stored.id),
    id: stored.id,
    etag,
    type: kind.type,
    ...kind.describeTop?.(cloud, stored),
    properties: {
      ...stored.spec.properties,
      provisioningState: stored.state,
      resourceGuid: isCompute(kind) ? undefined : stored.guid,
      ...kind.describe?.(cloud, stored, withInstanceView),
    },
  });
  return { order: stored.order, etag, listedMs: stored.listedMs, render };
}

/** A reference that a write removes counts as in use until the write has finished. */
export function relink<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  stored: Stored<Spec>,
): void {
  const specs = stored.live && stored.live !== stored.spec ? [stored.spec, stored.live] : [stored.spec];
  cloud.references.set(
    stored.key,
    specs.flatMap((spec) => kind.links?.(stored.id, spec) ?? []),
  );
}

/** Stores a spec that has been admitted. */
export function store<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  id: string,
  spec: Spec,
): ValidatedWrite {
  const table = kind.table(cloud);
  const before = table.get(keyOf(id));
  const stored = before ?? { ...cloud.newResourceMeta(id), spec, live: undefined };
  const settle = (state: "Succeeded" | "Failed"): void => {
    stored.state = state;
    if (!isCompute(kind)) stored.revision++;
  };
  return {
    locks: [stored.id],
    joins: kind.links?.(id, spec).map(({ to }) => to),
    immediate: kind.isImmediate?.(cloud, id),
    begin() {
      // Compute's ETag counts changes; Network's moves with every write.
      if (before && (!isCompute(kind) || fingerprint(spec) !== fingerprint(before.spec))) stored.revision++;
      stored.spec = spec;
      stored.state = !before && isCompute(kind) ? "Creating" : "Updating";
      table.set(stored.key, stored);
      relink(cloud, kind, stored);
    },
    finish() {
      if (table.get(stored.key) !== stored) return;
      kind.provision?.(cloud, stored);
      stored.live = stored.spec;
      settle("Succeeded");
      relink(cloud, kind, stored);
    },
    // Azure does not roll back: reads go on showing the spec that failed.
    fail: () => settle("Failed"),
  };
}

export function put<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  id: string,
  body: unknown,
): ValidatedWrite {
  const before = kind.table(cloud).get(keyOf(id));
  // Compute keeps what a PUT leaves out, as a recorded write of nothing but tags shows.
  const spec = parseBody(kind.schema, before && isCompute(kind) ? merged(before.spec, body) : body);
  checkEnvelope(id, spec, before?.spec, cloud.settings.quotas.tags);
  return store(cloud, kind, id, kind.admit?.(cloud, before?.id ?? id, spec, before) ?? spec);
}

export function discard<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  stored: Stored<Spec>,
): void {
  kind.release?.(cloud, stored);
  kind.table(cloud).delete(stored.key);
  cloud.references.set(stored.key, []);
}

function remove<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  stored: Stored<Spec>,
): ValidatedWrite {
  kind.checkDelete?.(cloud, stored);
  const user = kind.inUseCode && cloud.references.otherUser(stored.id, stored.id);
  if (kind.inUseCode && user) {
    const message = `Resource ${stored.id} can not be deleted since it is still allocated to resource ${user}.`;
    throw invalid(kind.inUseCode, message);
  }
  const enter = (state: "Deleting" | "Failed"): void => {
    stored.state = state;
    stored.revision++;
  };
  return {
    locks: [stored.id],
    begin: () => enter("Deleting"),
    finish() {
      if (kind.table(cloud).get(stored.key) === stored) discard(cloud, kind, stored);
    },
    fail: () => enter("Failed"),
  };
}

export function mustFind<Spec>(table: Table<Spec>, id: string): Stored<Spec> {
  const stored = table.get(keyOf(id));
  if (!stored) throw new Error(`${id} was routed to, yet does not exist`);
  return stored;
}

export function within<Spec>(table: Table<Spec>, scope: string): Stored<Spec>[] {
  const prefix = `${keyOf(scope)}/`;
  return [...table.values()].filter(({ key }) => key.startsWith(prefix));
}

export interface TopRoute extends Route {
  /** Removes all in a resource group, whatever uses them. */
  purge(cloud: Cloud, groupId: string): void;
}

export function routeFor<Spec extends Envelope>(kind: ResourceKind<Spec>): TopRoute {
  return {
    type: kind.type,
    find(cloud, id) {
      const stored = kind.table(cloud).get(keyOf(id));
      return stored && viewOf(cloud, kind, stored);
    },
    list: (cloud, scope) => within(kind.table(cloud), scope).map((stored) => viewOf(cloud, kind, stored)),
    put: (cloud, id, body) => put(cloud, kind, id, body),
    patch(cloud, id, body) {
      if (isCompute(kind)) return put(cloud, kind, id, body);
      // Network's PATCH sets tags and nothing else.
      const tags = isObject(body) ? body.tags : undefined;
      return put(cloud, kind, id, { ...mustFind(kind.table(cloud), id).spec, tags });
    },
    delete: (cloud, id) => remove(cloud, kind, mustFind(kind.table(cloud), id)),
    purge(cloud, groupId) {
      for (const stored of within(kind.table(cloud), groupId)) discard(cloud, kind, stored);
    },
  };
}
