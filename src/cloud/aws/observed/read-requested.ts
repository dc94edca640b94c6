// The details that take a call each and that few Services need. They are read only for those that do.
import type { Problem } from "../../../model/failure.ts";
import { hasCode } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { allPages, fromPairs } from "../client/wire.ts";
import type { LoadBalancerSettings } from "../rules/settings.ts";
import { CERTIFICATE_LIST_TAG } from "../rules/tags.ts";
import type { NetworkBalancer, NetworkListener } from "./resources.ts";

/** An older IAM policy lacks these reads. A denied one is reported, and the rest of the Service is served. */
export async function withRequestedDetails(
  call: Call,
  balancer: NetworkBalancer,
  settings: LoadBalancerSettings,
): Promise<NetworkBalancer> {
  const denied = new Map<string, Problem>();
  const ifAllowed = <T>(read: Promise<T>): Promise<T | undefined> =>
    read.catch((error) => {
      if (!hasCode(error, "AccessDenied", "AccessDeniedException")) throw error;
      denied.set(error.failure.cause, error.failure);
      return undefined;
    });
  const complete = async (listener: NetworkListener): Promise<NetworkListener> => {
    const wanted = settings.listeners.find(({ port }) => port === listener.port);
    if (!wanted) return listener;
    const hasList =
      listener.protocol === "TLS" && (wanted.moreCertificates || CERTIFICATE_LIST_TAG in balancer.tags);
    const hasAttributes = listener.protocol === wanted.protocol && Object.keys(wanted.attributes).length > 0;
    return {
      ...listener,
      moreCertificates: hasList ? await ifAllowed(readCertificateList(call, listener.id)) : undefined,
      attributes: hasAttributes ? await ifAllowed(readListenerAttributes(call, listener.id)) : undefined,
    };
  };
  const listeners = await Promise.all(balancer.listeners.map(complete));
  const capacityUnits =
    settings.capacityUnits === undefined ? undefined : await ifAllowed(readCapacityUnits(call, balancer.id));
  return { ...balancer, listeners, capacityUnits, deniedReads: [...denied.values()] };
}

async function readCertificateList(call: Call, ListenerArn: string): Promise<string[]> {
  const certificates = await allPages(
    (Marker) => call("elbv2", "DescribeListenerCertificates", { ListenerArn, Marker }),
    (page) => page.Certificates,
  );
  return certificates
    .filter(({ IsDefault }) => !IsDefault)
    .flatMap(({ CertificateArn }) => CertificateArn ?? []);
}

async function readListenerAttributes(
  call: Call,
  ListenerArn: string,
): Promise<NetworkListener["attributes"]> {
  return fromPairs((await call("elbv2", "DescribeListenerAttributes", { ListenerArn })).Attributes);
}

async function readCapacityUnits(call: Call, LoadBalancerArn: string): Promise<number> {
  const reservation = await call("elbv2", "DescribeCapacityReservation", { LoadBalancerArn });
  return reservation.MinimumLoadBalancerCapacity?.CapacityUnits ?? 0;
}
