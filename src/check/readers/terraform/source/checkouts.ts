// Finds a remote module among the repositories being checked. Many repositories call their own modules by git URL,
// and a pipeline can check a module's repository out beside its own.

import { basename, dirname, join, resolve } from "node:path";
import type { FileTree } from "./files.ts";
import { isWithin } from "./files.ts";

export interface CheckedOutModule {
  readonly folder: string;
  /** Set unless the checkout is known to be the repository and the revision that the source names. */
  readonly uncertainty: string | undefined;
}

interface Repository {
  /** Empty if it is not known. */
  readonly owner: string;
  readonly name: string;
}

const REGISTRY_ADDRESS =
  /^(?:tfr:\/\/[^/]*\/|[\w-]+\.[\w.-]+\/)?([\w-]+)\/([\w-]+)\/(azurerm|azapi|azure|aws)$/;

export class Checkouts {
  readonly #tree: FileTree;
  readonly #checked: readonly string[];
  readonly #gitRoots = new Map<string, string | undefined>();
  readonly #repositories: readonly (Repository & { readonly folder: string })[];

  /** `checked` are the folders that were named, and `files` the Terraform files that were found. */
  constructor(tree: FileTree, checked: readonly string[], files: readonly string[]) {
    this.#tree = tree;
    this.#checked = checked;
    const roots = new Set([...files.flatMap((file) => this.#gitRootOf(dirname(file)) ?? []), ...checked]);
    this.#repositories = [...roots].flatMap((folder) => {
      const urls = [...this.#gitFile(folder, "config").matchAll(/^\s*url\s*=\s*(\S+)/gm)];
      const remotes = urls.map(([, url = ""]) => repositoryAt(url));
      const byFolderName = { owner: "", name: basename(resolve(folder)).toLowerCase() };
      return [...remotes, byFolderName].map((repository) => ({ ...repository, folder }));
    });
  }

  /** `version` is a registry module's constraint. */
  find(source: string, version = ""): CheckedOutModule | undefined {
    const [path = "", query] = source.split("?");
    const [address = "", subfolder = ""] = path.split(/(?<![:/])\/\//);
    const wanted = repositoryAt(address);
    const found = this.#repositories.find(({ name }) => name === wanted.name);
    if (!found) return undefined;
    const parameters = new URLSearchParams(query);
    const revision = parameters.get("ref") ?? parameters.get("version") ?? version;
    const folder = join(found.folder, subfolder);
    const isCertain = found.owner === wanted.owner && (!revision || this.#isAt(found.folder, revision));
    const uncertainty = `its module is read from ${folder}, which may not be the version that is called`;
    return { folder, uncertainty: isCertain ? undefined : uncertainty };
  }

  /** The top of the repository that holds a folder. An export has no .git, so there it is the checked folder. */
  repositoryRootOf(folder: string): string | undefined {
    return this.#gitRootOf(folder) ?? this.#checked.find((one) => isWithin(resolve(one), resolve(folder)));
  }

  #gitRootOf(folder: string): string | undefined {
    const path = resolve(folder);
    if (!this.#gitRoots.has(path)) {
      const above = (): string | undefined =>
        dirname(path) === path ? undefined : this.#gitRootOf(join(folder, ".."));
      this.#gitRoots.set(path, this.#tree.realPath(join(folder, ".git")) ? folder : above());
    }
    return this.#gitRoots.get(path);
  }

  /** Whether HEAD is this branch, commit or lightweight tag. */
  #isAt(folder: string, revision: string): boolean {
    const head = this.#gitFile(folder, "HEAD").trim();
    const isCommit = /^[\da-f]{7,}$/.test(revision) && head.startsWith(revision);
    const tags = [revision, `v${revision}`].map((tag) => this.#gitFile(folder, `refs/tags/${tag}`).trim());
    return head === `ref: refs/heads/${revision}` || isCommit || (head !== "" && tags.includes(head));
  }

  #gitFile(folder: string, name: string): string {
    const path = join(folder, ".git", name);
    return this.#tree.names(dirname(path)).includes(basename(path)) ? this.#tree.read(path) : "";
  }
}

/** The registry takes a module NAME for PROVIDER from a repository named terraform-PROVIDER-NAME. */
function repositoryAt(written: string): Repository {
  const address = written.toLowerCase();
  const [, namespace, module, provider] = REGISTRY_ADDRESS.exec(address) ?? [];
  if (namespace) return { owner: namespace, name: `terraform-${provider}-${module}` };
  // Azure DevOps has _git in its HTTPS addresses, but not in its SSH ones.
  const parts = address.split(/[/:]/).filter((part) => part !== "" && part !== "_git");
  return { owner: parts.at(-2) ?? "", name: parts.at(-1)?.replace(/\.git$/, "") ?? "" };
}
