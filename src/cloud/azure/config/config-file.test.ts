import { expect, test } from "vitest";
import { InputError } from "../../../runtime/input-error.ts";
import { parseOutboundConfig, readAzureConfigFile } from "./config-file.ts";

const NETWORK = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network";
const ip = (name) => `${NETWORK}/publicIPAddresses/${name}`;

/** One setting a line, from line 2. A `-` starts a rule. */
const file = (...lines) =>
  ["outbound:", ...lines.map((line) => (line.startsWith("-") ? `  ${line}` : `    ${line}`))].join("\n");
const parse = (text) => parseOutboundConfig(text, "weir.yaml");

test("reads every setting", () => {
  const text = file(
    "- name: default",
    "adopt: LBOutboundRule",
    'scaleSets: ["*"]',
    "maxNodes: 600",
    "surge: 10%",
    "portsPerNode: 1024",
    "ips: auto",
    "allowReduction: true",
    "idleTimeoutMinutes: 4",
  );
  expect(parse(text)).toMatchObject([
    {
      name: "default",
      adopt: "LBOutboundRule",
      scaleSets: ["*"],
      maxNodes: 600,
      surge: { percent: 10 },
      portsPerNode: 1024,
      ips: "auto",
      allowReduction: true,
      idleTimeoutMinutes: 4,
    },
  ]);
});

test("a new rule takes all scale sets, and an adopted one keeps its members", () => {
  expect(parse(file("- name: a", "- name: b", "adopt: old", "surge: 3"))).toMatchObject([
    { scaleSets: ["*"], surge: { percent: 10 }, allowReduction: false },
    { scaleSets: [], surge: { nodes: 3 } },
  ]);
});

test.each(["", "# nothing yet", "{}", "outbound:", "outbound: []"])("%j has no rule", (text) => {
  expect(parse(text)).toEqual([]);
});

test("no file means no rule, and a missing one is an error", async () => {
  expect((await readAzureConfigFile(undefined)).outboundRules).toEqual([]);
  await expect(readAzureConfigFile("no-such.yaml")).rejects.toThrow("no-such.yaml: No such file.");
});

test("a prefix's size is left for the first pass to check", () => {
  expect(
    parse(file("- name: a", "maxNodes: 600", "portsPerNode: 1024", `ips: [${NETWORK}/publicIPPrefixes/p]`)),
  ).toHaveLength(1);
});

test.each([
  [
    file("- name: a", "portsPerNode: 1020"),
    3,
    "1020 ports per node is not a multiple of 8; 1016 and 1024 are",
  ],
  [file("- name: a", "portsPerNode: 64008"), 3, "outside Azure's range"],
  [file("- name: a", "portsPerNode: -8"), 3, "outside Azure's range"],
  [file("- name: a", "portsPerNode: many"), 3, "expected auto or a whole number"],
  [
    file("- name: a", "maxNodes: 600", "portsPerNode: 1024", `ips: [${ip("x")}, ${ip("y")}]`),
    4,
    "660 nodes at 1024 ports each need 675840 ports, but there are 128000 on 2 IPs, enough for 125 nodes. Set `ips: 11` (or auto, or a list of 11 addresses), or `portsPerNode: 192`",
  ],
  [file("- name: a", "maxNodes: 9000", "portsPerNode: auto", "ips: 1"), 4, "9900 nodes at 8 ports"],
  [file("- name: a", "maxNodes: 1000", "portsPerNode: 0", "ips: 1"), 3, "automatic allocation ends at 1000"],
  [file("- name: a", "maxNodes: 1000", "portsPerNode: 64000", "ips: auto"), 4, "1100 IPs"],
  [file("- name: a", "portsPerNode: auto", "ips: 2"), 3, "Set maxNodes"],
  [file("- name: a", "maxNodes: 9", "portsPerNode: auto", "ips: auto"), 5, "needs a fixed number of ports"],
  [file("- name: a", "scaleSets: [x, y]", "- name: b", "scaleSets: [Y]"), 5, 'scale set "Y" is in two rules'],
  [file("- name: a", "scaleSets: [x]", "- name: b"), 4, 'scale set "x" is in two rules'],
  [file("- name: a", "scaleSets: [x]", "- name: A", "scaleSets: [y]"), 4, "an earlier rule has this name"],
  [file("- name: a", "adopt: old", "- name: b", "adopt: OLD"), 5, "Adopt it once"],
  [file("- name: a", `ips: [${ip("x")}, ${ip("X")}]`), 3, "listed twice"],
  [file("- name: a", "adopt: old", `ips: [${ip("x")}]`, "- name: b", `ips: [${ip("x")}]`), 6, "its own IPs"],
  [file("- name: a", "ips:", "  - 203.0.113.7"), 4, "the whole resource id"],
  [file("- name: a", "ips: 0"), 3, "a count from 1 to 600"],
  [file("- name: a", "ips: []"), 3, "a count from 1 to 600"],
  [file("- name: a", "surge: 120%"), 3, "a percentage up to 100%"],
  [file("- name: a", "idleTimeoutMinutes: 3"), 3, "from 4 to 120"],
  [file("- name: a", "maxnodes: 3"), 3, 'Did you mean "maxNodes"?'],
  [file("- maxNodes: 3"), 2, "outbound[0].name"],
  ["outbound:\n  name: a", 1, "expected a list of rules"],
  ["outbond: []", 1, 'Did you mean "outbound"?'],
  ["outbound: []\n---\noutbound: []", 3, "A second YAML document"],
])("refuses %j", (text, line, words) => {
  let error: InputError | undefined;
  try {
    parse(text);
  } catch (thrown) {
    error = thrown;
  }
  expect(error).toBeInstanceOf(InputError);
  expect(`${error.message} ${error.remedy}`).toContain(words);
  expect(error.place).toEqual({ file: "weir.yaml", line });
});
