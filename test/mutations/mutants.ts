/** `file` is under src/. `find` must be there exactly once. */
export interface Edit {
  readonly file: string;
  readonly find: string;
  readonly put: string;
}

/** Weir without one safety rule. Where several guards back each other up, it has an edit for each. */
export interface Mutant {
  readonly rule: string;
  readonly cloud: "azure" | "aws" | "both";
  readonly name: string;
  /** If set, only the runs at the limits are tried, or only the others. */
  readonly atLimits?: boolean;
  /** Only runs that may have several balancers are tried. */
  readonly severalBalancers?: true;
  /** Only runs with pod targets are tried. */
  readonly podTargets?: true;
  /** For a rule that chaos does not judge, or seldom reaches: the test that must fail, by its file and a part of its title. */
  readonly test?: { readonly file: string; readonly title: string };
  readonly edits: readonly Edit[];
}

type Swap = readonly [file: string, find: string, put: string];

/** A path that starts with `./` is in that cloud's folder. */
const on =
  (cloud: Mutant["cloud"]) =>
  (name: string, ...swaps: Swap[]): Omit<Mutant, "rule"> => ({
    cloud,
    name,
    edits: swaps.map(([file, find, put]) => ({ file: file.replace(/^\.\//, `cloud/${cloud}/`), find, put })),
  });
const [azure, aws, both] = [on("azure"), on("aws"), on("both")];
const azureWithoutLimits: typeof azure = (...args) => ({ ...azure(...args), atLimits: false });
const azureAtLimits: typeof azure = (...args) => ({ ...azure(...args), atLimits: true });
const onSeveral: typeof azure = (...args) => ({ ...azure(...args), severalBalancers: true });
const onPods: typeof aws = (...args) => ({ ...aws(...args), podTargets: true });
const awsAtLimits: typeof aws = (...args) => ({ ...aws(...args), atLimits: true });
const failing = (file: string, title: string, mutant: Omit<Mutant, "rule">): Omit<Mutant, "rule"> => ({
  ...mutant,
  test: { file, title },
});

const NEVER_WITHDRAWN: Swap = ["controller/service-state.ts", "this.#withdrawal.abort(", "void ("];
const NO_READ_BY_ID: Swap[] = [
  ["./observed/cache.ts", "this.#expectedIn(readPath).filter((one) => !found.has(resourceId(one)))", "[]"],
  [
    "./observed/cache.ts",
    "for (const id of paths.map(resourceId))",
    "for (const id of listed ? this.#expectedIn(readPath).map(resourceId) : [readPath])",
  ],
];
const NO_HOLD: Swap = ["budget/hold.ts", "nowMs + (waitMs ?? guessMs)", "nowMs"];

const BY_RULE = {
  "Latest state": [
    azure("Finishes a pass for a deleted Service", NEVER_WITHDRAWN),
    aws("Finishes a pass for a deleted Service", NEVER_WITHDRAWN),
  ],
  "One writer": [
    azure("Sends no If-Match", ["./client/client.ts", '{ "if-match": write.etag }', "{}"]),
    both("Leads on when it cannot renew the Lease", [
      "kube/leader-election.ts",
      "startedMs + RENEW_DEADLINE_MS",
      "startedMs + 1e6",
    ]),
    azure("Writes after a pause without a look at the Lease", [
      "./client/client.ts",
      "writer.assertLeader();",
      "",
    ]),
    aws("Writes after a pause without a look at the Lease", [
      "./apply/executor.ts",
      "pass.assertLeader();",
      "",
    ]),
  ],
  Quiet: [
    azure("Takes equal rules to differ", ["./plan/balancer-patch.ts", "!same(seen, child)", "true"]),
    aws(
      "Writes the attributes in every pass",
      ["./plan/plan.ts", "changedEntries(settings.attributes, found, true)", "settings.attributes"],
      ["./service-reconciler.ts", "if (writes.length > 0)", "if (round === 0)"],
    ),
    both("Never looks for drift", ["controller/loop.ts", "item.markResyncDue()", "item"]),
  ],
  "Own only your own": [
    azure("Drops others' security rules", [
      "./plan/security/rule-spec.ts",
      "hasPrefix(prefix, rule) ? changeOf",
      "true ? changeOf",
    ]),
    azure("Deletes an IP on its tags alone", [
      "./plan/public-ip.ts",
      "return named.filter(",
      "return [...set.observed.publicIps.values()].filter(",
    ]),
    aws("Revokes others' rules on the nodes' group", [
      "./plan/node-groups.ts",
      "isNodeRuleOf(rule, names.balancer, ownIds)",
      "true",
    ]),
  ],
  "Count first": [
    azureAtLimits("Writes rules that do not fit", ["./plan/capacity.ts", "if (refusal) return refusal;", ""]),
    azureAtLimits("Counts no rules for a NIC", [
      "./plan/capacity.ts",
      "{ counter: nicCounter(onNodes), more: onNodes.more },",
      "",
    ]),
    azureAtLimits("Refuses a Service that just fits", [
      "./plan/capacity.ts",
      "used + more <= max ||",
      "used + more < max ||",
    ]),
    azureAtLimits("Adds every node to a full pool", [
      "./plan/backend-counts.ts",
      "Math.max(most, sizeOfPool(pool.resource))",
      "Infinity",
    ]),
    azureAtLimits("Overfills the security group", [
      "./plan/security/plan.ts",
      "Math.max(all[name], desired.limits[name].max)",
      "Infinity",
    ]),
    azureAtLimits("Leaves a waiting Service parked when room comes free", [
      "controller/service-state.ts",
      "this.awaitsChange() || (this.notBeforeMs",
      "(this.notBeforeMs",
    ]),
    awsAtLimits("Creates without counting", [
      "./plan/plan.ts",
      "const noRoom = excess ??",
      "const noRoom = undefined ??",
    ]),
    awsAtLimits("Registers more targets than fit", [
      "./plan/targets.ts",
      "used > ceilingOf(limits[name])",
      "false",
    ]),
    awsAtLimits("Adds more rules than a group takes", [
      "./plan/capacity.ts",
      "ceilingOf(limits.rulesPerSecurityGroup) - taken",
      "Infinity",
    ]),
    failing(
      "test/aws/source-ranges.test.ts",
      "a new Service with 250 ranges",
      aws("Adds no further security group", [
        "./plan/frontend-groups.ts",
        "Math.min(slots - unattached.length, regionRoom)",
        "0",
      ]),
    ),
    awsAtLimits("Leaves freed room until the drift check", [
      "./provider.ts",
      "cache.timesRoomFreed !== timesRoomFreed",
      "false",
    ]),
    failing(
      "test/aws/limits.test.ts",
      "a port that is removed makes room",
      aws("Waits for room that its own unused target group holds", [
        "./plan/plan.ts",
        "rest.excess ? inPlace",
        "true ? inPlace",
      ]),
    ),
    awsAtLimits("Counts as free the room that another Service's plan needs", [
      "./observed/service-cache.ts",
      "{ plannedWrites, maintenanceWrites } = this;",
      "[plannedWrites, maintenanceWrites] = [[], []];",
    ]),
    failing(
      "test/azure/size-limits.test.ts",
      "growth moves the large Service to a capped pool",
      azure("Gives a large Service no capped pool", [
        "./plan/capped-pools.ts",
        'balancer.placement === "own" && hasCaps',
        "false",
      ]),
    ),
    failing(
      "test/azure/size-limits.test.ts",
      "are not sent with the balancer",
      azure("Sends the members of NIC-based pools", ["./apply/kinds.ts", "body: withoutReadOnlyFields,", ""]),
    ),
    failing(
      "test/azure/security-group-limits.test.ts",
      "is spent once by 250",
      azure("Shares no allow-list", ["./plan/security/packer.ts", "?.find(isSafeIn)", "?.find(() => false)"]),
    ),
    failing(
      "test/azure/security-group-limits.test.ts",
      "as the nodes outgrow its destinations",
      azure("Names every node, however many", [
        "./plan/security/plan.ts",
        "nodesOf: nodes.merged",
        "nodesOf: nodes.listed",
      ]),
    ),
    failing(
      "test/aws/source-ranges.test.ts",
      "10 ports go from open to 250 ranges",
      aws("Spends a rule on each range and port", [
        "./plan/frontend-groups.ts",
        'if (placement === "stock") return perPort;',
        "return perPort;",
      ]),
    ),
    failing(
      "test/aws/limits.test.ts",
      "is counted again if someone fills it",
      aws("Trusts an old count of a nearly full group", [
        "./apply/security-groups.ts",
        "await confirmRoom(id, rules, context);",
        "",
      ]),
    ),
    failing(
      "test/azure/size-limits.test.ts",
      "goes to the oldest parked Service",
      both("Leaves a Service parked when its quota has room", [
        "controller/loop.ts",
        "oldest.notBeforeMs = nowMs;",
        "",
      ]),
    ),
    failing(
      "src/controller/size-limits.test.ts",
      "with one warning from 80% on",
      both("Warns only at the limit", [
        "controller/headroom.ts",
        "WARNING_PERCENT = 80",
        "WARNING_PERCENT = 100",
      ]),
    ),
  ],
  "Unknown is not empty": [
    azureAtLimits("Takes what a list leaves out to be gone", ...NO_READ_BY_ID),
    azureAtLimits("Creates, and lets a Service go, with no read by id", [
      "./observed/cache.ts",
      "(this.#absentAtMs.get(resourceId(path)) ?? -1) < sinceMs",
      "false",
    ]),
    both(
      "Starts before the watches have synced, and trusts them",
      ["controller/controller.ts", "await view.sync();", "view.sync().catch(() => {});"],
      ["controller/cluster-view.ts", "this.serviceInformer.relist(signal)", "Promise.resolve()"],
    ),
    // Lagging lists would catch the second half of this mutant by itself.
    azureWithoutLimits(
      "Takes the first pages for the whole list",
      [
        "./client/client.ts",
        'bodyOf(await send(caller, { method: "GET", path: next }), path)',
        'await send(caller, { method: "GET", path: next }).then((reply) => page > 0 && reply.status >= 500 ? { value: [] } : bodyOf(reply, path))',
      ],
      ...NO_READ_BY_ID,
    ),
    azure("Takes an unanswered write to have failed", ["./apply/writer.ts", "if (mayLand)", "if (false)"]),
    aws("Takes an unanswered write to have failed", [
      "./observed/service-cache.ts",
      "if (error.mayHaveLanded)",
      "if (false)",
    ]),
    awsAtLimits("Takes a load balancer that no list shows to be absent", [
      "./observed/read-service.ts",
      "if (inList.length > 0)",
      "if (true)",
    ]),
    failing(
      "test/azure/honest-status.test.ts",
      "a create that arrives late undoes nothing",
      azure("Creates again while an earlier create may arrive", [
        "./observed/unanswered-writes.ts",
        "CREATE_MAY_ARRIVE_FOR_MS = 60",
        "CREATE_MAY_ARRIVE_FOR_MS = 0",
      ]),
    ),
  ],
  "Pod targets": [
    onPods("Follows the pods only with the drift check", [
      "./provider.ts",
      "hasPodTargets(service, this.#cache) ?",
      "false ?",
    ]),
    onPods("Leaves the pods of an invalid Service as they are", [
      "./pod-targets/queue-key.ts",
      "return asksForIpTargets(service) ||",
      'if (readSettings(service, "own", {}).refusals.length > 0) return false; return asksForIpTargets(service) ||',
    ]),
    onPods("Takes an unanswered registration to have failed", [
      "./pod-targets/reconciler.ts",
      "error.mayHaveLanded",
      "false",
    ]),
    onPods("Trusts its own record of the targets over a read", [
      "./pod-targets/reconciler.ts",
      ".compareWith(group)",
      "",
    ]),
    onPods("Opens the gate once the pod is registered", [
      "./pod-targets/readiness-gate.ts",
      'targets.every(({ state }) => state === "healthy")',
      "targets.every(({ isRegistered }) => isRegistered)",
    ]),
    onPods("Registers a gated pod only once it is ready", [
      "./pod-targets/desired.ts",
      "?.containersReady === true",
      " === 0",
    ]),
    onPods("Opens the nodes' security group, not the pods'", [
      "./desired/backends.ts",
      "[...pods.groupIds, ...(hasInstances ? nodes.groupIds : [])]",
      "nodes.groupIds",
    ]),
    {
      ...onPods("Registers more pods than fit", [
        "./pod-targets/plan.ts",
        "counts.usageWith(address, isFor)",
        "[]",
      ]),
      atLimits: true,
    },
  ],
  Draining: [
    azureAtLimits("Keeps a tainted node in every pool", [
      "model/node.ts",
      "REMOVAL_TAINTS.has(key)",
      "false",
    ]),
    azureAtLimits("Takes a tainted node out of the pool that gives it egress", [
      "./plan/node-pools.ts",
      "const givesEgress = [...outboundRules,",
      "const givesEgress = false && [...outboundRules,",
    ]),
    awsAtLimits("Keeps a tainted node", [
      "./desired/backends.ts",
      "running.some(({ node }) => !node.draining)",
      "false",
    ]),
  ],
  "Careful removal": [
    azure(
      "Empties a pool",
      ["reconcile/targets.ts", "wouldEmpty ? []", "false ? []"],
      ["./plan/backend-pool.ts", "staying.length + add.length > 0", "true"],
    ),
    aws(
      "Empties a pool",
      ["reconcile/targets.ts", "wouldEmpty ? [] : unwanted", "unwanted"],
      ["./apply/targets.ts", "pool.instanceIds.size <= write.instanceIds.length", "false"],
    ),
    azure(
      "Sweeps up another cluster's IPs",
      ["./plan/orphans.ts", "uid === desired.cluster.uid", "true"],
      ["./plan/public-ip.ts", "creator === cluster.uid", "true"],
      ["./plan/public-ip.ts", "creatorOf(ip) === set.desired.cluster.uid", "true"],
    ),
    aws("Sweeps up another cluster's balancer", [
      "./observed/orphans.ts",
      "tags[CLUSTER_UID_TAG] === uid",
      "CLUSTER_UID_TAG in tags",
    ]),
    failing(
      "test/azure/inbound-safety.test.ts",
      "a node that leaves while a Service gives up",
      azure("Leaves a security rule for a node that has left", [
        "./plan/security/node-destinations.ts",
        " || known.has(one)",
        "",
      ]),
    ),
  ],
  "Closed before open": [
    azureAtLimits("Leaves a full security group as it is", [
      "./plan/security/plan.ts",
      "layOut(rules, prefix, packed.rules)",
      "shortfalls.size > 0 ? { rules, changes: [] } : layOut(rules, prefix, packed.rules)",
    ]),
    azureAtLimits("Keeps balancing with no room for the deny rule", [
      "./plan/ordering.ts",
      "set.security.shortfalls.get(service.namePrefix)?.unguarded",
      "undefined",
    ]),
    failing(
      "test/azure/security-group-limits.test.ts",
      "is not shared where that would open",
      azure("Shares an allow-list over another Service's port", [
        "./plan/security/packer.ts",
        "?.find(isSafeIn)",
        "?.at(0)",
      ]),
    ),
    azure(
      "Balances before the security rules are in",
      ["./plan/ordering.ts", "!plan.service.spec.access.restricted", "true"],
      ["./plan/security-group.ts", '? "restrict"', '? "allow"'],
    ),
    aws("Opens a Service that names only prefix lists", [
      "./rules/access.ts",
      "sourceRanges.length + lists.length === 0",
      "sourceRanges.length === 0",
    ]),
    aws("Leaves IPv6 open beside the source ranges", [
      "./rules/access.ts",
      "[...ranges, ...validLists]",
      "[...ranges, ...validLists, ...(dualStack ? [ANYWHERE_IPV6] : [])]",
    ]),
    aws("Does not narrow a refused Service", [
      "./service-reconciler.ts",
      "const writes = planNarrowing(input, balancer);",
      "const writes: Write[] = [];",
    ]),
    failing(
      "test/aws/source-ranges.test.ts",
      "of 40 ranges as many as fit",
      aws(
        "Does not narrow unless the whole list fits",
        [
          "./plan/node-groups.ts",
          "if (leftOut.length === 0) return [...open, ...close];",
          "return leftOut.length === 0 ? [...open, ...close] : [];",
        ],
        [
          "./plan/frontend-groups.ts",
          "const writes = [...withNewGroups(",
          "const writes = fit.leftOut.length > 0 ? [] : [...withNewGroups(",
        ],
        [
          "./plan/plan.ts",
          "if (noRoom) return",
          "if (ruleShortages[0]) return keep({ kind: 'noRoom', problem: describeRuleShortage(input, ruleShortages[0]), warnings }); if (noRoom) return",
        ],
      ),
    ),
    failing(
      "test/azure/speed.test.ts",
      "gets no security rule before its balancing rules",
      azure("Allows traffic early to an address that others use", [
        "./plan/service.ts",
        "hasAddressesToItself(set, service, frontends);",
        "true;",
      ]),
    ),
    failing(
      "test/aws/source-ranges.test.ts",
      "keep the sources on both lists",
      aws("Revokes before it authorizes in a full group", [
        "./plan/rule-fitting.ts",
        "![...unwanted(), ...pending].every(isFromRange)",
        "true",
      ]),
    ),
    failing(
      "src/cloud/aws/plan/plan.test.ts",
      "is revoked before the load balancer is created",
      aws("Creates a load balancer with a group that is still open", [
        "./plan/plan.ts",
        "[...frontend.close, create]",
        "[create, ...frontend.close]",
      ]),
    ),
  ],
  "No bad neighbour": [
    azure("Never looks for the Service at fault", [
      "./apply/executor.ts",
      "NEVER_AN_OWNERS_FAULT.test(failure.code)",
      "true",
    ]),
    azure("Drops a refused Service from the write", ["./plan/plan.ts", 'mode: "hold"', 'mode: "remove"']),
  ],
  "Honest status": [
    azureAtLimits("Says ready with no member", [
      "./plan/status.ts",
      "if (!hasNodes(pool)) return",
      "if (false) return",
    ]),
    azure("Publishes before the security rules are in", [
      "./plan/status.ts",
      "if (awaitsRules) return",
      "if (false) return",
    ]),
    aws("Publishes a balancer that is still provisioning", [
      "./plan/plan.ts",
      '? balancer.state : "active"',
      '? "active" : "active"',
    ]),
    both("Withdraws the address on a failure", [
      "controller/service-state.ts",
      "this.reportFailure(this.retry);",
      "this.#wantIngress([]); this.reportFailure(this.retry);",
    ]),
    both("Keeps a failure out of the condition", [
      "controller/service-state.ts",
      "this.#notReady(reasonOf(failure), message);",
      "",
    ]),
    awsAtLimits("Is ready with no target", ["./plan/plan.ts", "noPod ?? noMember(input, writes)", "noPod"]),
    awsAtLimits("Is ready with ranges left out", [
      "./plan/shortage.ts",
      "return leftOut.every(isMtuRule);",
      "return true;",
    ]),
    failing(
      "test/azure/honest-status.test.ts",
      "machines that are still leaving the pool",
      azure("Counts machines that are leaving the pool", [
        "./plan/status.ts",
        " && !observed.unconfirmedPools.has(id)",
        "",
      ]),
    ),
    failing(
      "test/azure/honest-status.test.ts",
      "someone's rule that",
      azure("Says nothing of someone's deny rule", [
        "./plan/security/foreign-rules.ts",
        "rules.length > 0 ? (balancing",
        "false ? (balancing",
      ]),
    ),
    failing(
      "test/azure/honest-status.test.ts",
      "UDP is probed through kube-proxy",
      azure("Sends UDP to dead nodes", [
        "./rules/ports.ts",
        'return parser.placement === "own"\n      ? { namedAfter: undefined, ...KUBE_PROXY_PROBE',
        "return false\n      ? { namedAfter: undefined, ...KUBE_PROXY_PROBE",
      ]),
    ),
    failing(
      "test/aws/status.test.ts",
      "for 100 s and a node joins",
      aws("Turns Services not ready in an outage", [
        "./service-reconciler.ts",
        "!needsOutcome || isOutage",
        "!needsOutcome",
      ]),
    ),
  ],
  Reversible: [
    azure("Replaces an address that it cannot find", [
      "./plan/public-ip.ts",
      "if (lost !== undefined)",
      "if (false)",
    ]),
    aws("Replaces an address that it cannot find", [
      "./plan/validate.ts",
      "lostAddress(input) ?? nameInUse(input)",
      "nameInUse(input)",
    ]),
    both("Serves what it does not support", ["controller/desired-action.ts", "if (!problem)", "if (true)"]),
  ],
  "The budget's hold": [
    azure("Calls on after a throttle", NO_HOLD),
    aws("Calls on after a throttle", NO_HOLD, [
      "reconcile/backoff.ts",
      "return FIRST_DELAY_MS;",
      "return 0;",
    ]),
    failing(
      "src/cloud/aws/client/client.test.ts",
      "the account is learned holds the next call",
      aws("Forgets a throttle from before the account was known", [
        "./client/client.ts",
        "if (!retryAfterMs) continue;",
        "continue;",
      ]),
    ),
  ],
  Finalizer: [
    both("Creates with no finalizer", [
      "controller/service-state.ts",
      "this.service.finalizers.includes(FINALIZERS[this.placement])",
      "true",
    ]),
    both("Lets a Service go before its clean-up", [
      "controller/service-state.ts",
      "return this.#removed ? {",
      'return this.intent === "remove" ? {',
    ]),
  ],
  "Served in time": [
    azure("Always writes a balancer before its pools", [
      "./apply/executor.ts",
      "lastTurnMs(a) - lastTurnMs(b)",
      "0",
    ]),
    azure("Lets a write wait for earlier phases for ever", [
      "./apply/executor.ts",
      "isOverdue ||",
      "false ||",
    ]),
  ],
  "Several balancers": [
    onSeveral("Chooses a Service's balancer afresh in every plan", [
      "./plan/balancer-choice.ts",
      "holder ?? current.find((pair) => eligible.includes(pair))",
      "holder",
    ]),
    onSeveral("Chooses a node's balancer afresh in every plan", [
      "./plan/node-assignment.ts",
      "primary || kept",
      "primary",
    ]),
    onSeveral("Never takes an address off the old balancer", [
      "./plan/ordering.ts",
      "plan.move?.from === balancer",
      "false",
    ]),
    onSeveral("Takes a new private address on a move", [
      "./plan/frontends.ts",
      "request.address ?? carried ??",
      "request.address ??",
    ]),
    onSeveral("Adds a node to a pool whose rules it has no room for", [
      "./plan/backend-pool.ts",
      " && !full?.has(address)",
      "",
    ]),
    onSeveral("Follows pods only at the drift check", [
      "./provider.ts",
      "hasLocalPools(config, service, placement) ? NETWORK_KEY : undefined",
      'hasLocalPools(config, service, placement) ? "elsewhere" : undefined',
    ]),
    onSeveral("Rewrites a Service's rules when its pods move", [
      "./plan/balancing-rules.ts",
      "balancer.outboundFrontends.has(key)",
      "balancer.outboundFrontends.has(key) || service.endpointNodes?.size === 1",
    ]),
    onSeveral("Leaves a Local Service's pool behind", [
      "./plan/balancer-patch.ts",
      'new Set(all("releasedPools"))',
      "new Set()",
    ]),
    failing(
      "test/azure/multiple-balancers.test.ts",
      "stripped before any rule uses that pool",
      azure("Leaves a deleted Service's pool that has no rule yet", [
        "./plan/node-pools.ts",
        "createdPools.has(resourceId(path))",
        "false",
      ]),
    ),
  ],
  "One owner for a port": [
    azure("Gives a Service a port that another has", [
      "./plan/allocator.ts",
      "overlap(properties, wanted) &&",
      "false &&",
    ]),
  ],
  "Outbound connections are kept": [
    azure("Lowers SNAT ports without `allowReduction`", [
      "./plan/outbound/sizing.ts",
      "live && !rule.allowReduction &&",
      "false &&",
    ]),
    azure(
      "Drops an outbound IP without `allowReduction`",
      ["./plan/outbound/sizing.ts", "Math.max(askedIps, now.heldIps)", "askedIps"],
      ["./plan/outbound/rule.ts", "rule.allowReduction ? without", "true ? without"],
    ),
    azure(
      "Takes an excluded node out of the outbound pool",
      [
        "./nodegroups/assign.ts",
        "removeFrom: idsOf(desired.join.filter((pool) => !pool.outbound))",
        "removeFrom: idsOf(desired.join)",
      ],
      ["./nodegroups/assign.ts", "!allEgressPools.includes(id)", "true"],
    ),
  ],
  "No roll-out of others' changes": [
    azure("Upgrades instances that have a change pending", [
      "./nodegroups/plan.ts",
      "latestModelApplied === true",
      "true",
    ]),
    azure("Upgrades a set that follows the latest image", [
      "./nodegroups/plan.ts",
      " || followsLatestImage(scaleSet)",
      "",
    ]),
    azure("Upgrades although the model has changed since", [
      "./nodegroups/upgrade.ts",
      "!modelIsUnchanged(modelWrite, scaleSet)",
      "false",
    ]),
    failing(
      "test/verify/coping.test.ts",
      "that latestModelApplied hides",
      azure("Upgrades an instance that was changed by itself", [
        "./nodegroups/plan.ts",
        "sameApartFromPools(member.nics, modelNics(scaleSet))",
        "true",
      ]),
    ),
  ],
  "Private Link": [
    azure(
      "Deletes a Private Link service that other Services share",
      [
        "./plan/ordering.ts",
        "if (set.frontendsInUse.has(resource))",
        'if (set.frontendsInUse.has(resource) && service.mode !== "remove")',
      ],
      [
        "./plan/private-link-writes.ts",
        "!balancer.rulesByFrontend.has(key) && !before.rulesByFrontend.has(key)",
        "true",
      ],
      [
        "./plan/private-link-writes.ts",
        "!isUsedByOthers(balancer, frontend, service) && !isAwaitingRules(set, frontend)",
        "true",
      ],
    ),
    azure("Releases a frontend before its Private Link service", [
      "./plan/ordering.ts",
      " && !balancer.privateLinks.has(key)",
      "",
    ]),
    azure("Deletes a Private Link service before its connections", [
      "./plan/private-link-writes.ts",
      "connections.length === 0",
      "true",
    ]),
    azure("Leaves the subnet's policy on", [
      "./plan/private-link-writes.ts",
      "if (!subnet) return",
      "if (true) return",
    ]),
    azure("Takes a Private Link service that was made by hand for its own", [
      "./observed/private-link.ts",
      "{ resource, isManaged })",
      "{ resource, isManaged: true })",
    ]),
    azure("Says ready before the Private Link service exists", [
      "./plan/status.ts",
      "if (awaited) return",
      "if (false) return",
    ]),
    azureAtLimits("Does not count Private Link services", ["./plan/private-link.ts", "used < max", "true"]),
  ],
};

export const MUTANTS: readonly Mutant[] = Object.entries(BY_RULE).flatMap(([rule, mutants]) =>
  mutants.map((mutant) => ({ rule, ...mutant })),
);
