import { expect, test } from "vitest";
import { serviceFrom } from "../../../model/service.ts";
import { namesOf } from "./names.ts";

const UID = "12345678-1234-1234-1234-123456789abc";
const service = (name) => serviceFrom({ metadata: { name, uid: UID }, spec: {} });
const listener = {
  port: 80,
  backendPort: 8080,
  backendProtocol: "TCP",
  check: { protocol: "", intervalSeconds: 0 },
};

// The two hashed names are those that cloud-provider-aws's own tests expect for these inputs.
test("the stock names are cloud-provider-aws's", () => {
  const names = namesOf(service("my-service"), "stock", "test-cluster");
  expect(names.balancer).toBe("a12345678123412341234123456789ab");
  expect(names.groups.classic.name).toBe("k8s-elb-a12345678123412341234123456789ab");
  expect(names.groups.network.name).toBe("k8s-default-myservic-b7cb8b02f0");
  expect(namesOf(service("service-a"), "stock", "").targetGroup(listener, "cluster-a")).toBe(
    "k8s-default-servicea-7fa2e07508",
  );
});

test("Weir's own names fit AWS's 32 characters, and never change", () => {
  const names = namesOf(service("a-very-long-service-name"), "own", "any");
  expect([names.balancer, names.targetGroup(listener, "")]).toEqual([
    "weir-averylongs-ae1908d5eef6b8c2",
    "weir-ae1908d5eef6b8c2-91fed702da",
  ]);
  expect([names.balancer.length, names.targetGroup(listener, "").length]).toEqual([32, 32]);
});
