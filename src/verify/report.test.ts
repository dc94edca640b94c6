import { expect, test } from "vitest";
import { withoutIds } from "./report.ts";

test.each([
  [
    "The client 'ann@example.com' with object id 'aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee' may not do 'Microsoft.Network/loadBalancers/write' over '/subscriptions/x/resourceGroups/prod'.",
    "The client [removed] with object id [removed] may not do 'Microsoft.Network/loadBalancers/write' over [removed].",
  ],
  [
    "User: arn:aws:sts::123456789012:assumed-role/Admin/ann may not do ec2:CreateVpc in account 123456789012.",
    "User: [removed] may not do ec2:CreateVpc in account [removed].",
  ],
  [
    'Policy "Payments team only" denies vpc-0abc, 10.0.0.4, 2001:db8::1 and db.example.com:443 (limit 10).',
    "Policy [removed] denies [removed], [removed], [removed] and [removed] (limit 10).",
  ],
  [
    "It sets load_balancing.cross_zone.enabled=true on db.internal.",
    "It sets load_balancing.cross_zone.enabled=true on [removed].",
  ],
  ["Weir's call was refused, and Azure's too.", "Weir's call was refused, and Azure's too."],
])("%s", (message, expected) => {
  expect(withoutIds(new Error(message))).toBe(expected);
});
