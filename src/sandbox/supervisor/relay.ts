import net from "node:net";
import { splice } from "../../net/splice.js";
import type { Relay } from "./protocol.js";

function listen(port: number, onConnection: (client: net.Socket) => void): Promise<number | undefined> {
  return new Promise((resolve) => {
    // Without `noDelay`, a response that comes in two pieces waits 40 ms for the acknowledgement of the first.
    const server = net.createServer({ allowHalfOpen: true, noDelay: true }, onConnection);
    server.on("error", () => resolve(undefined));
    server.listen(port, "127.0.0.1", () => resolve((server.address() as net.AddressInfo).port));
  });
}

/** Makes a port of the host's loopback appear on the sandbox's own. */
function forward(client: net.Socket, socket: string, port: number): void {
  const proxy = net.connect({ path: socket, allowHalfOpen: true });
  for (const side of [client, proxy]) side.on("error", () => [client.destroy(), proxy.destroy()]);
  proxy.write(`CONNECT localhost:${port} HTTP/1.1\r\nHost: localhost:${port}\r\n\r\n`);
  proxy.once("data", (answer) => {
    if (!answer.toString("latin1").startsWith("HTTP/1.1 200")) return void [client.destroy(), proxy.destroy()];
    client.write(answer.subarray(answer.indexOf("\r\n\r\n") + 4));
    splice(client, proxy);
  });
}

/** Programs speak to a proxy over TCP, and only a Unix socket leads out of the sandbox. Returns the variables that name the relay. */
export async function startRelay({ socket, ports }: Relay): Promise<Record<string, string>> {
  await Promise.all(ports.map((port) => listen(port, (client) => forward(client, socket, port))));
  const port = await listen(0, (client) => splice(client, net.connect({ path: socket, allowHalfOpen: true })));
  const url = `http://127.0.0.1:${port}`;
  const proxies = { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "localhost,127.0.0.1,::1" };
  return {
    ...proxies,
    ...Object.fromEntries(Object.entries(proxies).map(([name, value]) => [name.toLowerCase(), value])),
    NODE_USE_ENV_PROXY: "1",
    JAVA_TOOL_OPTIONS: [
      ...["http", "https"].flatMap((scheme) => [`-D${scheme}.proxyHost=127.0.0.1`, `-D${scheme}.proxyPort=${port}`]),
      // Maven 3.9 and 4 ignore Java's proxy properties unless these options are set.
      ...["-Daether.connector.http.useSystemProperties=true", "-Daether.transport.apache.useSystemProperties=true"],
    ].join(" "),
  };
}

/** A command's own variables win, but its options for Java are added to the proxy's. */
export function addProxyVariables(env: Record<string, string>, proxyEnv: Record<string, string>): Record<string, string> {
  const java = [proxyEnv.JAVA_TOOL_OPTIONS, env.JAVA_TOOL_OPTIONS].filter(Boolean).join(" ");
  return { ...proxyEnv, ...env, ...(java && { JAVA_TOOL_OPTIONS: java }) };
}
