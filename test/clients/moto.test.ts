// Weir wrote both its AWS client and its emulator, so a third party's AWS checks the client too.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { installFromConda } from "../support/install-programs.ts";
import { startProcess } from "../support/process.ts";
import { findProgram, lacksPrograms } from "../support/programs.ts";
import { IDS, surprisesIn } from "../verify/verify.test-support.ts";

/** Runs a script of this folder where there is only loopback, and gives the JSON that it prints. */
async function runIsolated(script) {
  const namespace = process.getuid() === 0 ? ["--net"] : ["--net", "--map-root-user"];
  const node = [process.execPath, "--import", "tsx", fileURLToPath(new URL(script, import.meta.url))];
  const args = [...namespace, "sh", "-ec", 'ip link set lo up; exec "$@"', "sh", ...node];
  const { status, stdout, stderr } = await startProcess("unshare", args).exited;
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

if (!findProgram("moto_server")) installFromConda(["moto", "flask", "flask-cors"]);

test.skipIf(lacksPrograms("moto_server", "unshare", "ip"))(
  "the controller creates, edits and deletes on moto",
  async () => {
    const { created, edited, writesAfterRestart, deleted, warnings } = await runIsolated("moto-story.ts");

    expect(created).toEqual({
      classic: ["TCP 80 to 3 instances in 2 subnets", "TCP 80 to 3 instances in 2 subnets"],
      network: ["TCP 80 to 3 instances in 2 subnets", "TCP 80 to 3 instances in 2 subnets"],
      pods: ["TCP 80 to 10.0.1.200:80", "TCP 80 to 10.0.2.200:80"],
      podRules: 1,
      targetGroups: 3,
      groups: 4,
      sources: ["0.0.0.0/0"],
      nodeRules: 5,
    });
    expect(edited).toEqual({
      classic: ["SSL 443 to 2 instances in 2 subnets", "SSL 443 to 2 instances in 2 subnets"],
      network: ["TLS 443 to 2 instances in 2 subnets", "TLS 443 to 2 instances in 2 subnets"],
      pods: ["TLS 443 to 10.0.2.200:443", "TLS 443 to 10.0.3.200:443"],
      podRules: 1,
      isGateOpen: true,
      targetGroups: 3,
      groups: 4,
      sources: [expect.stringMatching(/^10\.0\.[12]\./), "10.0.3.0/24", "198.51.100.0/24"],
      nodeRules: 7,
    });
    expect(writesAfterRestart).toEqual([]);
    expect(deleted).toEqual({
      classic: [],
      network: [],
      pods: [],
      podRules: 0,
      targetGroups: 0,
      groups: 0,
      sources: [],
      nodeRules: 0,
    });
    expect(warnings).toEqual([]);
  },
);

test.skipIf(lacksPrograms("moto_server", "unshare", "ip"))(
  "weir verify finds where moto differs from the emulator",
  async () => {
    const { status, stdout } = await runIsolated("verify-on-moto.ts");
    const report = JSON.parse(stdout);
    // moto lists no quota of targets in a zone, and leaves this attribute out until it is set.
    expect(surprisesIn(report)).toEqual({
      service: "failed",
      draining: "not-run",
      "repeated-create": "differs",
    });
    expect(report.experiments[0].saw).toMatch(/restart would update .* access_logs.s3.enabled=false/);
    expect([status, report.cleanedUp]).toEqual([1, true]);
    expect(stdout).not.toMatch(IDS);
  },
);
