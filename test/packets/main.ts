// Runs the tests of this folder in new network, mount and PID namespaces. When the first process there ends, the
// kernel removes every process, link, rule and temporary file that they made.
import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";
import { lacksControlPlane } from "../support/control-plane.ts";
import installMissingPrograms from "../support/install-programs.ts";
import { inProject } from "../support/weir.ts";

const SET_UP = "mount -t tmpfs tmpfs /run; ip link set lo up";
/** Uses each feature of the kernel that a container or a security policy may withhold. */
const TRIAL = `ip netns add trial
ip link add name trial type veth peer name eth0 netns trial
echo 1 > /proc/sys/net/ipv4/ip_forward
nft 'add table ip trial; add chain ip trial nat { type nat hook postrouting priority 0; }; add rule ip trial nat masquerade'`;

function unshareArguments(script: string): string[] {
  const user = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  return [
    ...user,
    "--net",
    "--pid",
    "--mount-proc",
    "--kill-child",
    "sh",
    "-ec",
    `${SET_UP}; ${script}`,
    "sh",
  ];
}

function skip(reason: string): never {
  console.warn(`Skipping the packet tests: ${reason}`);
  process.exit(0);
}

if (process.platform !== "linux") skip("they need Linux's network namespaces.");
// Debian leaves nft off the PATH of users other than root.
process.env.PATH = [process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
installMissingPrograms();
if (lacksControlPlane("kube-proxy", "kube-controller-manager", "nft", "ip", "unshare", "nsenter", "setpriv"))
  process.exit(0);

const trial = spawnSync("unshare", unshareArguments(TRIAL), { encoding: "utf8" });
if (trial.status !== 0)
  skip(
    `this user cannot set up a network namespace here.\n  ${trial.stderr.trim()}\n` +
      "Run them as root outside a container, or allow unprivileged user namespaces.",
  );

const vitest = [
  inProject("node_modules/vitest/vitest.mjs"),
  "run",
  "--config",
  inProject("test/packets/vitest.config.ts"),
];
const { status } = spawnSync(
  "setpriv",
  [
    "--pdeathsig=KILL",
    "unshare",
    ...unshareArguments('exec "$@"'),
    process.execPath,
    ...vitest,
    ...process.argv.slice(2),
  ],
  { stdio: "inherit", env: { ...process.env, TMPDIR: "/run", WEIR_IN_NAMESPACES: "1" } },
);
process.exit(status ?? 1);
