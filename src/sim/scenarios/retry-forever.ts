import { NODE_GROUP_ID } from "../../emulator/aws/vpc.ts";
import { API_VERSIONS } from "../../emulator/aws/wire.ts";
import { type Clock, MINUTE_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { type EmulatedAws, emulatedAws } from "../aws-cloud.ts";
import { RequestDigest } from "../request-digest.ts";
import { type VirtualRuntime, virtualRuntime } from "../virtual-runtime.ts";
import { loadBalancer, startWorld } from "../world.ts";
import type { Run, Scenario } from "./scenario.ts";
import { recordSeries } from "./scenario.ts";

const SUBNETS_ANNOTATION = "service.beta.kubernetes.io/aws-load-balancer-subnets";
const OTHER_ARRIVES_MS = 2 * MINUTE_MS;
const DELETION_MS = 10 * MINUTE_MS;
const END_MS = 30 * MINUTE_MS;
const ROUND_TRIP_MS = 500;
const SAMPLE_MS = SECOND_MS;

/** What the user does, and what they look at. */
interface ControllerUnderTest {
  create(name: string, subnets?: string): void;
  delete(name: string): void;
  ready(): number;
}

export const retryForever: Scenario = {
  story:
    "A VPC has two tagged public subnets in one zone, and a Service asks for a Classic Load Balancer there. " +
    "A second Service, which names its subnets, follows after 2 minutes. The first is deleted after 10.",
  baselineModel:
    "It attaches every tagged subnet, and sends a failed create again at once, from the event that it queued.",
  reportedError: "InvalidConfigurationRequest",
  cause:
    "A Classic Load Balancer takes one subnet in each zone, so the create can never succeed. " +
    "Its retries use up the account's creates, and go on after the Service is deleted.",
  remedy:
    "It picks one subnet in each zone, so both Services are served. Deleting a Service ends all work on it.",
  runWeir: (seed) => run(seed, weir),
  runBaseline: (seed) => run(seed, ({ clock }, cloud, requests) => baseline(clock, cloud, requests)),
};

async function run(
  seed: number,
  start: (runtime: VirtualRuntime, cloud: EmulatedAws, requests: RequestDigest) => ControllerUnderTest,
): Promise<Run> {
  const runtime = virtualRuntime(seed);
  const { clock } = runtime;
  const cloud = emulatedAws({}, runtime);
  const requests = new RequestDigest(clock);
  const controller = start(runtime, cloud, requests);
  const createsLeft = (): number => cloud.quotaLeft("elb", "resource-intensive");
  const quotaLeft = recordSeries(clock, "Load balancer creates left", SAMPLE_MS, createsLeft);
  const progress = recordSeries(clock, "Services ready", SAMPLE_MS, controller.ready);

  controller.create("first");
  await clock.advance(OTHER_ARRIVES_MS);
  controller.create("second", "public-a,public-b");
  await clock.advance(DELETION_MS - OTHER_ARRIVES_MS);
  const readyBefore = controller.ready();
  controller.delete("first");
  await clock.advance(END_MS - DELETION_MS);

  const calls = cloud.calls();
  const writes = calls.filter(({ action }) => !action.startsWith("Describe"));
  const createsAfter = writes.filter(
    ({ action, at }) => action.startsWith("Create") && at * SECOND_MS > DELETION_MS,
  );
  return {
    converged: readyBefore === 2 && controller.ready() === 1 && createsAfter.length === 0,
    cloudSeconds: clock.elapsedMs() / SECOND_MS,
    calls: cloud.countCalls(),
    errors: [...new Set(calls.flatMap(({ code }) => code ?? []))],
    timeline: calls.map(({ at, action, status, code }) => ({
      atSeconds: at,
      write: !action.startsWith("Describe"),
      throttled: code === "Throttling" || code === "RequestLimitExceeded",
      refused: code !== undefined,
      code,
      summary: `${action} ${status}`,
    })),
    digest: requests.hex(),
    quotaLeft: quotaLeft(),
    progress: progress(),
  };
}

function weir(runtime: VirtualRuntime, cloud: EmulatedAws, requests: RequestDigest): ControllerUnderTest {
  const world = startWorld({ runtime, cloud, requests, claimUnclassed: true });
  const isReachable = (ip: string): boolean => cloud.reach({ ip, port: 80, protocol: "tcp" }).length > 0;
  return {
    create: (name, subnets) =>
      world.apply(loadBalancer(name, { annotations: { [SUBNETS_ANNOTATION]: subnets } })),
    delete: (name) => world.delete(name),
    ready: () => ["first", "second"].filter((name) => world.addresses(name).some(isReachable)).length,
  };
}

/** A Service counts as ready here as soon as its create succeeds, which favours the baseline. */
function baseline(clock: Clock, cloud: EmulatedAws, requests: RequestDigest): ControllerUnderTest {
  const transport = requests.wrapTransport(cloud.transport);
  const created = new Set<string>();
  const tagged = (key: string, values: readonly string[]): string[] =>
    cloud
      .resources()
      .filter(({ tagSet }) =>
        values.some((value) => JSON.stringify(tagSet)?.includes(JSON.stringify({ key, value }))),
      )
      .map(({ id }) => id);
  const createForEver = async (name: string, subnetIds: readonly string[]): Promise<void> => {
    const body = new URLSearchParams({
      Action: "CreateLoadBalancer",
      Version: API_VERSIONS.elb,
      LoadBalancerName: name,
      "Listeners.member.1.Protocol": "TCP",
      "Listeners.member.1.LoadBalancerPort": "80",
      "Listeners.member.1.InstancePort": "30080",
      "SecurityGroups.member.1": NODE_GROUP_ID,
      ...Object.fromEntries(subnetIds.map((id, index) => [`Subnets.member.${index + 1}`, id])),
    });
    const request = { method: "POST", url: "https://aws.invalid/", headers: {}, body: String(body) };
    while ((await transport(request)).status !== 200) await sleep(clock, ROUND_TRIP_MS);
    created.add(name);
  };
  return {
    create: (name, subnets) =>
      void createForEver(
        name,
        subnets ? tagged("Name", subnets.split(",")) : tagged("kubernetes.io/role/elb", ["1"]),
      ),
    // The queued event still holds the Service, so its retries go on.
    delete() {},
    ready: () => created.size,
  };
}
