import { expect, test } from "vitest";
import { parseOutboundConfig } from "../../config/config-file.ts";
import { sizeRule } from "./sizing.ts";

function size(settings, { ports, ips = 0, members = 10, listedIps, reserved = 0 }) {
  const [rule] = parseOutboundConfig(JSON.stringify({ outbound: [{ name: "a", ...settings }] }), "weir.yaml");
  const live = ports === undefined ? undefined : { ports, ips };
  const sizing = sizeRule(rule, { live, members, heldIps: ips, listedIps, reserved });
  if (sizing.kind !== "sized") return sizing.kind;
  return `${sizing.ports} x ${sizing.ips}${sizing.notices.length > 0 ? ", held back" : ""}`;
}

const grows = { portsPerNode: 1024, ips: "auto" };
const pastCeiling = { ports: 1008, ips: 1, members: 69 };

test.each([
  ["sizes for maxNodes plus surge", { ...grows, maxNodes: 1000 }, {}, "1024 x 18"],
  [
    "surge nodes change nothing",
    { ...grows, maxNodes: 1000 },
    { ports: 1024, ips: 18, members: 1100 },
    "1024 x 18",
  ],
  [
    "follows a pool that outgrows maxNodes",
    { ...grows, maxNodes: 1000 },
    { ports: 1024, ips: 18, members: 1101 },
    "1024 x 20",
  ],
  ["with no maxNodes, keeps a surge ahead", grows, { ports: 1024, ips: 1, members: 57 }, "1024 x 2"],
  [
    "and never follows the pool down",
    { ...grows, allowReduction: true },
    { ports: 1024, ips: 5 },
    "1024 x 5",
  ],
  ["a lower maxNodes drops no IP", { ...grows, maxNodes: 50 }, { ports: 1024, ips: 5 }, "1024 x 5"],
  ["unless allowed", { ...grows, maxNodes: 50, allowReduction: true }, { ports: 1024, ips: 5 }, "1024 x 1"],
  ["shares the ports of fixed IPs", { portsPerNode: "auto", maxNodes: 600, ips: 2 }, {}, "192 x 2"],
  [
    "less those of inbound rules",
    { portsPerNode: "auto", maxNodes: 10, surge: 0 },
    { reserved: 8 },
    "6392 x 1",
  ],
  ["a bare rule gets Azure's defaults", {}, {}, "0 x 1"],
  ["what is left out stays", {}, { ports: 512, ips: 3 }, "512 x 3"],
  ["automatic IPs fix automatic ports", { ips: "auto" }, { ports: 0, ips: 1, members: 100 }, "1024 x 2"],
  ["ports are not lowered", { portsPerNode: 512 }, { ports: 1024, ips: 1 }, "1024 x 1, held back"],
  [
    "nor below what automatic allocation gives",
    { portsPerNode: 512 },
    { ports: 0, ips: 1 },
    "0 x 1, held back",
  ],
  ["nor handed back to it", { portsPerNode: 0 }, { ports: 64, ips: 1 }, "64 x 1, held back"],
  ["IPs are not dropped", { ips: 1 }, { ports: 64, ips: 3 }, "64 x 3, held back"],
  ["past the ceiling, an IP is added", { ips: "auto" }, pastCeiling, "1008 x 2"],
  ["or the ports are lowered", { portsPerNode: 920, allowReduction: true }, pastCeiling, "920 x 1"],
  ["or nothing is done", { portsPerNode: 920 }, pastCeiling, "stuck"],
  ["ports that today's members cannot have", { portsPerNode: 8000 }, { ports: 1024, ips: 1 }, "impossible"],
  ["more IPs than a balancer takes", { portsPerNode: 64000, ips: "auto" }, { members: 600 }, "impossible"],
  ["a maxNodes that the current IPs cannot serve", { maxNodes: 600 }, { ports: 1024, ips: 1 }, "impossible"],
])("%s", (_name, settings, situation, expected) => {
  expect(size(settings, situation)).toBe(expected);
});
