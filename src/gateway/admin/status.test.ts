import { expect, test } from "vitest";
import { MINUTE_MS } from "../../runtime/clock.ts";
import { jsonResponse } from "../../runtime/http.ts";
import { ARM, account, bearer, startRig, throttled, times } from "../gateway.test-support.ts";
import { CallHistory } from "./history.ts";
import { sampleLevels, statusReport } from "./status.ts";

function watchedRig() {
  const clients = [{ id: "bob", name: "terraform" }];
  const rig = startRig({ clients, onCall: (record) => history.recordCall(record) });
  const history = new CallHistory(rig.clock);
  const sources = { mode: "enforce", upstream: ARM, gateway: rig.gateway, budget: rig.budget, history };
  sampleLevels(sources, rig.clock);
  return { ...rig, status: () => statusReport(sources) };
}

test("ranks clients and operations, and shows holds and the emptiest limit of each name", async () => {
  const rig = watchedRig();
  await rig.all(times(30, (n) => rig.call(account(n), { method: "PUT", token: bearer({ oid: "bob" }) })));
  await rig.all(times(5, () => rig.call(account("a"))));
  await rig.hold(300);
  await rig.one(account("a"));
  await rig.clock.advance(MINUTE_MS);
  const [report] = rig.status().subscriptions;
  expect(report).toMatchObject({
    id: "s1",
    sent: 32,
    clients: [
      { id: "bob", name: "terraform", sent: 30, topOperation: "write Storage/storageAccounts" },
      { id: "alice", sent: 2, shared: 4, throttled: 1, refused: 1 },
    ],
    operations: [
      { operation: "write Storage/storageAccounts" },
      { operation: "get Storage/storageAccounts" },
    ],
    holds: [{ limit: "arm-reads", scope: "alice", secondsLeft: 240 }],
  });
  const reads = report.limits.find(({ name }) => name === "arm-reads");
  expect(reads).toMatchObject({ scope: "alice", capacity: 250 });
  expect(reads.history).toHaveLength(rig.status().times.length);
  expect(reads.history[0]).toBeLessThan(0.5);
});

test("a forged token puts nothing on the page", async () => {
  const rig = watchedRig();
  await rig.one("/subscriptions/made-up/resourceGroups/g", { token: bearer({ oid: "made-up" }, "forged") });
  expect(rig.status().subscriptions).toEqual([]);
});

test("counts every call of more clients than it lists, and forgets after 15 minutes", async () => {
  const rig = watchedRig();
  await rig.all(times(1000, (n) => rig.call(account("a"), { token: bearer({ oid: `client${n}` }) })));
  const [{ sent, clients }] = rig.status().subscriptions;
  expect([sent, clients.length]).toEqual([1000, 11]);
  expect(clients.at(-1)).toMatchObject({ id: "(others)", sent: 990 });
  await rig.clock.advance(20 * MINUTE_MS);
  expect([rig.status().subscriptions, rig.status().times.length]).toEqual([[], 180]);
});

test("calls that fail or get a 401 are counted as that, and not as sent", async () => {
  const rig = watchedRig();
  await rig.one(account("a"), { token: bearer({ oid: "mallory" }, "forged") });
  await rig.one(account("a"));
  rig.arm.answer = () => jsonResponse(502, {});
  await rig.one(account("a"));
  rig.arm.answer = () => {
    throw new Error("reset");
  };
  await rig.one(account("a"));
  await rig.one(account("a"), { token: bearer({ oid: "newcomer" }) });
  const { totals, unverified, subscriptions } = rig.status();
  expect(totals).toMatchObject({ calls: 5, sent: 1, failed: 3, unauthorized: 1 });
  expect(unverified).toMatchObject({ calls: 2, sent: 0, failed: 1, unauthorized: 1 });
  expect(subscriptions[0].clients).toMatchObject([
    { id: "alice", sent: 1, failed: 2 },
    { id: "(unverified)", calls: 2 },
  ]);
  expect(JSON.stringify(rig.status())).not.toContain("mallory");
});

test("a new token that is refused during a hold is shown, also when the hold outlasts the history", async () => {
  const rig = watchedRig();
  await rig.hold(3000);
  await rig.clock.advance(20 * MINUTE_MS);
  await rig.one(account("a"), { token: bearer({ oid: "alice", rotated: true }) });
  expect(rig.status().subscriptions).toMatchObject([
    { refused: 1, clients: [{ id: "(unverified)", refused: 1 }] },
  ]);
});

test("a held client is listed by name however few its calls, and the rows add up to the total", async () => {
  const rig = watchedRig();
  await rig.all(times(75, (n) => rig.call(account(n), { token: bearer({ oid: `client${n % 15}` }) })));
  rig.arm.answer = () => throttled(300);
  await rig.one(account("a"), { token: bearer({ oid: "bob" }) });
  const [{ clients, calls }] = rig.status().subscriptions;
  expect(clients.at(-2)).toMatchObject({ name: "terraform", throttled: 1 });
  expect([calls, clients.reduce((sum, client) => sum + client.calls, 0)]).toEqual([76, 76]);
});

test("the client with the most calls leads, also when its reads were shared", async () => {
  const rig = watchedRig();
  await rig.all(times(50, () => rig.call(account("same"))));
  await rig.all(times(5, (n) => rig.call(account(n), { token: bearer({ oid: "bob" }) })));
  expect(rig.status().subscriptions[0].clients).toMatchObject([
    { id: "alice", calls: 50, sent: 1, shared: 49 },
    { id: "bob", calls: 5, sent: 5 },
  ]);
});

test("labels tell apart the pipelines of one identity", async () => {
  const rig = watchedRig();
  const userAgents = [
    "Terraform/1.9 weir-label/nightly pid-1",
    "weir-label/nightly",
    `az weir-label/${"x".repeat(500)}`,
    "curl/8",
  ];
  for (const userAgent of userAgents) await rig.one(account("a"), { headers: { "user-agent": userAgent } });
  expect(rig.status().subscriptions[0].clients.map(({ id, label, calls }) => [id, label, calls])).toEqual([
    ["alice", "nightly", 2],
    ["alice", "x".repeat(64), 1],
    ["alice", undefined, 1],
  ]);
});

test("a batch counts as its requests, in their subscription", async () => {
  const rig = watchedRig();
  const requests = times(20, (n) => ({ httpMethod: "GET", url: account(n) }));
  await rig.one("/batch", { method: "POST", body: JSON.stringify({ requests }) });
  expect(rig.status().subscriptions).toMatchObject([{ id: "s1", sent: 20 }]);
});
