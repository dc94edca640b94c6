// The import rules of docs/architecture.md.
const part = (names) => `^src/(${names.join("|")})`;

const mayImportOnly = (name, allowed, exceptFrom) => ({
  name: `${name.replaceAll("/", "-")}-imports`,
  severity: "error",
  from: { path: `^src/${name}/`, ...(exceptFrom && { pathNot: exceptFrom }) },
  to: { path: "^src/", pathNot: part([`${name}/`, ...allowed]) },
});

const base = ["runtime/", "model/"];
const cloudRules = "cloud/[^/]+/rules/";
const production = [...base, "snat/", "budget/", "kube/", "controller/", "cloud/", "gateway/"];

module.exports = {
  forbidden: [
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    { name: "resolvable", severity: "error", from: {}, to: { couldNotResolve: true } },
    { name: "no-dev-dependencies", severity: "error", from: {}, to: { dependencyTypes: ["npm-dev"] } },
    mayImportOnly("runtime", []),
    mayImportOnly("model", []),
    mayImportOnly("snat", []),
    mayImportOnly("budget", base),
    mayImportOnly("kube", base),
    mayImportOnly("reconcile", base),
    mayImportOnly("controller", [...base, "kube/", "reconcile/"]),
    mayImportOnly("cloud/azure", [...base, "snat/", "budget/", "controller/", "reconcile/"]),
    mayImportOnly("cloud/aws", [...base, "budget/", "controller/", "reconcile/"]),
    mayImportOnly("cloud/azure/rules", [...base, "snat/", "budget/limit\\.ts"]),
    mayImportOnly("cloud/aws/rules", [...base, "budget/limit\\.ts"]),
    mayImportOnly("gateway", [...base, "budget/", cloudRules]),
    mayImportOnly("check", [...base, "snat/", cloudRules]),
    // The emulator is the judge, so it states the cloud's rules by itself.
    mayImportOnly("emulator", [...base, "kube/port\\.ts"]),
    mayImportOnly("app", production),
    mayImportOnly("diagnose", [...production, "reconcile/", "check/"]),
    mayImportOnly("verify", [...base, "budget/", "controller/", "cloud/"]),
    { name: "cli-is-the-top", severity: "error", from: { pathNot: "^src/cli/" }, to: { path: "^src/cli/" } },
    {
      name: "production-commands-use-no-emulator",
      severity: "error",
      from: { path: "^src/cli/", pathNot: "^src/cli/(demo|emulator|simulate|survey-run)" },
      to: { path: part(["emulator/", "sim/"]) },
    },
  ],
  options: {
    exclude: "\\.test(-support)?\\.ts$",
    doNotFollow: "node_modules",
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
