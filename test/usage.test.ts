import { expect, test } from "vitest";
import { runWeir } from "./support/weir.ts";

test.each([
  ["snat 100", /required option '--nodes.*\nFor example: weir snat --nodes 100/],
  ["snat --nodes 100 --ports 1001", /not a multiple of 8.*\nChange --ports, or/],
  ["gateway rnu -- true", /too many arguments.*\nFor example: weir gateway run -- /],
  ["gateway ca ca", /'--dir <dir>' not specified\nFor example: weir gateway ca --dir ca/],
  ["survey --json", /unknown option '--json'\nFor example: .*--format json/],
  ["doctor service web", /too many arguments.*\nFor example: weir doctor web -n shop/],
  ["explain SubnetIsFull", /No such file.\n.*--text "MESSAGE"/],
  ["controller", /needs --cloud-config.\n.*On AWS, give --cloud aws/],
])("weir %s exits 2, and says what to type", async (line, message) => {
  expect(await runWeir(line.split(" "))).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
});
