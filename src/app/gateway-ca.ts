// `weir gateway ca`: makes the CA for proxy mode.
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ARM_HOSTS } from "../gateway/clouds.ts";
import { createCa } from "../gateway/proxy/ca.ts";
import { DAY_MS } from "../runtime/clock.ts";
import { InputError, messageOf } from "../runtime/input-error.ts";
import { shellQuoted } from "../runtime/terminal.ts";

/** The server certificate lasts as long as its CA, and macOS refuses one that lasts over 825 days. */
const LIFE_MS = 730 * DAY_MS;

/** Resolves with what to tell the user. */
export async function writeCa(dir: string, nowMs: number): Promise<string> {
  const [certFile, keyFile] = [join(dir, "ca.crt"), join(dir, "ca.key")];
  const file = [certFile, keyFile].find(existsSync);
  if (file !== undefined) {
    throw new InputError(
      "This file exists, and clients may trust the CA in it.",
      "Choose another --dir, or remove the old CA first.",
      { file },
    );
  }
  const { cert, key } = await createCa(nowMs, LIFE_MS);
  try {
    await mkdir(dir, { recursive: true });
    await writeFile(keyFile, key, { flag: "wx", mode: 0o600 });
    await writeFile(certFile, cert, { flag: "wx" });
  } catch (error) {
    throw new InputError(
      `Cannot write the CA: ${messageOf(error)}.`,
      "Give --dir a folder that this user can write to.",
    );
  }
  return `Wrote ${certFile}, for clients to trust, and ${keyFile}, for the gateway alone.
The CA is good until ${new Date(nowMs + LIFE_MS).toISOString().slice(0, 10)}, and only for ${ARM_HOSTS.join(", ")}.

  weir gateway --proxy-listen 127.0.0.1:3128 --proxy-ca-cert ${shellQuoted(certFile)} --proxy-ca-key ${shellQuoted(keyFile)} \\
    --allow-host login.microsoftonline.com`;
}
