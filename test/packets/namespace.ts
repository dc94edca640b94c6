import { fileURLToPath } from "node:url";
import { startProcess } from "../support/process.ts";

export const besideTests = (name: string) => fileURLToPath(new URL(name, import.meta.url));

async function run(command: string, args: readonly string[], input?: string) {
  const { status, stdout, stderr } = await startProcess(command, args, { input }).exited;
  if (status !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${stderr}`);
  return stdout;
}

export class NetworkNamespace {
  readonly name: string;

  private constructor(name: string) {
    this.name = name;
  }

  static async create(name: string) {
    await run("ip", ["netns", "add", name]);
    const namespace = new NetworkNamespace(name);
    // A new namespace copies the host's rp_filter, which would drop the replies of a floating IP.
    // With one retry, the kernel fails a dropped connection after 3 s however busy the machine is.
    await namespace.shell(`ip link set lo up
      cd /proc/sys/net/ipv4
      echo 0 | tee conf/all/rp_filter conf/default/rp_filter conf/all/arp_ignore conf/default/arp_ignore
      echo 1 | tee ip_forward tcp_syn_retries`);
    return namespace;
  }

  /** The arguments with which `nsenter` runs a command here. */
  enter(...command: string[]) {
    return [`--net=/run/netns/${this.name}`, ...command];
  }

  start(command: string, args: readonly string[]) {
    return startProcess("nsenter", this.enter(command, ...args));
  }

  shell(script: string, input?: string) {
    return run("nsenter", this.enter("sh", "-ec", script), input);
  }

  /** Makes a namespace that has these addresses, and whose default route is `gateway`, an address of this one. */
  async attach(name: string, link: string, addresses: readonly string[], gateway: string) {
    const child = await NetworkNamespace.create(`${this.name}-${name}`);
    await this.shell(`ip link add name ${link} up type veth peer name eth0 netns ${child.name}
      ${addresses.map((address) => `ip route add ${address} dev ${link}`).join("\n")}`);
    await child.shell(`ip link set eth0 up
      ${addresses.map((address) => `ip address add ${address} dev eth0`).join("\n")}
      ip route add default via ${gateway} dev eth0 onlink`);
    return child;
  }
}
