// The lines of `--dry-run` that several kinds of write share.
import type { StringMap } from "../../../model/objects.ts";
import type { HealthCheck } from "../rules/health-check.ts";
import type { Listener } from "../rules/listeners.ts";
import type { TargetType } from "../rules/target-type.ts";

export function describeEntries(label: string, values: StringMap): string[] {
  return Object.entries(values).map(([key, value]) => `${label} ${key}=${value}`);
}

export function describeListener(
  { protocol, port, backendProtocol, backendPort, certificate }: Listener,
  targetType?: TargetType,
): string {
  return `+ listener ${protocol} ${port} to ${backendProtocol} ${targetType === "ip" ? "on pods" : backendPort}${certificate ? ` with ${certificate}` : ""}`;
}

export function describeCheck({
  protocol,
  port,
  path,
  intervalSeconds,
  healthyThreshold,
  unhealthyThreshold,
  timeoutSeconds,
  successCodes,
}: HealthCheck): string {
  return `health check ${protocol} ${port}${path}${successCodes ? ` for ${successCodes}` : ""} every ${intervalSeconds} s,${timeoutSeconds ? ` timeout ${timeoutSeconds} s,` : ""} in after ${healthyThreshold}, out after ${unhealthyThreshold}`;
}
