// Network's child resources live inside their parent, and share its ETag and provisioning state.

import { memoised } from "../../../model/collections.ts";
import type { Cloud, ResourceMeta, Stored } from "../state/cloud.ts";
import { keyOf, nameOf, parentOf, sameId, typeOf } from "../state/ids.ts";
import { mustFind, networkEtag, put, type ResourceKind, viewOf } from "../state/kind.ts";
import type { ArmResource, ResourceView, Route, ValidatedWrite } from "../state/route.ts";
import { type Child, type Envelope, isObject, type Reference } from "../state/schema.ts";

const typeOfParent = memoised(({ id }: ResourceMeta) => typeOf(id));

export function renderChildren<Item extends Child<object>>(
  parent: ResourceMeta,
  collection: string,
  items: readonly Item[],
  describe?: (item: Item, id: string) => object,
): ArmResource[] {
  if (items.length === 0) return [];
  const etag = networkEtag(parent);
  const type = `${typeOfParent(parent)}/${collection}`;
  return items.map((item) => {
    const id = `${parent.id}/${collection}/${item.name}`;
    const properties = { ...item.properties, provisioningState: parent.state, ...describe?.(item, id) };
    return { ...item, id, etag, type, properties };
  });
}

/** Azure leaves out a list of back-references that is empty. */
export function backReferences(ids: readonly string[] | undefined): Reference[] | undefined {
  return ids?.length ? ids.map((id) => ({ id })) : undefined;
}

type Parent<Collection extends string> = Envelope & {
  readonly properties: Readonly<Record<Collection, readonly Child<unknown>[]>>;
};

/** Writes to a child are writes of its parent, with that child replaced. */
export function childRoute<Collection extends string, Spec extends Parent<Collection>>(
  kind: ResourceKind<Spec>,
  collection: Collection,
): Route {
  const views = (cloud: Cloud, parentId: string): (ResourceView & { name: string })[] => {
    const parent = kind.table(cloud).get(keyOf(parentId));
    if (!parent) return [];
    const view = viewOf(cloud, kind, parent);
    let rendered: readonly ArmResource[] | undefined;
    return parent.spec.properties[collection].map(({ name }, order) => ({
      name,
      order,
      etag: view.etag,
      render() {
        rendered ??= view.render().properties[collection] as ArmResource[];
        return rendered[order] as ArmResource;
      },
    }));
  };
  const rewrite = (cloud: Cloud, id: string, replacement: Child<unknown> | undefined): ValidatedWrite => {
    const parent: Stored<Spec> = mustFind(kind.table(cloud), parentOf(id));
    const items = withChild(parent.spec.properties[collection], nameOf(id), replacement);
    const properties = { ...parent.spec.properties, [collection]: items };
    return put(cloud, kind, parent.id, { ...parent.spec, properties });
  };
  return {
    type: `${kind.type}/${collection}`,
    list: views,
    find: (cloud, id) => views(cloud, parentOf(id)).find(({ name }) => sameId(name, nameOf(id))),
    put: (cloud, id, body) =>
      rewrite(cloud, id, { name: nameOf(id), properties: isObject(body) ? body.properties : undefined }),
    delete: (cloud, id) => rewrite(cloud, id, undefined),
  };
}

/** Replaces, adds or, given nothing, removes the child of that name. */
export function withChild<Item extends Child<unknown>>(
  items: readonly Item[],
  name: string,
  replacement: Item | undefined,
): Item[] {
  const at = items.findIndex((item) => sameId(item.name, name));
  return items.toSpliced(at < 0 ? items.length : at, 1, ...(replacement ? [replacement] : []));
}
