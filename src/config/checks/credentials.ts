import { listVariables } from "../../expressions/template.js";
import { allowsEntry } from "../../net/hosts.js";
import { quote } from "../../util/words.js";
import { listAgentTree, listServers, type SandboxConfig, sharesSandbox } from "../agent-config.js";
import type { Place } from "../diagnostic.js";
import type { CheckContext } from "../reader.js";
import { listStepNodes } from "../steps.js";
import type { Node } from "../yaml/node.js";

/** A placeholder in one of these variables would break commands. */
const RESERVED = /^(PATH|HOME|TMPDIR|ODD_.*|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

type Credentials = SandboxConfig["credentials"];

/** Each use of a credential that `others` do not allow, as "NAME at HOST". */
export function findExtraCredentials(credentials: Credentials, others: Credentials): string[] {
  const allowed = new Map(Object.entries(others));
  return Object.entries(credentials).flatMap(([name, hosts]) =>
    hosts.filter((host) => !allowsEntry(allowed.get(name) ?? false, host)).map((host) => `${name} at ${host}`),
  );
}

export function checkCredentials({ agent, tree, problems }: CheckContext): void {
  const { isolation, network } = agent.config.sandbox;
  const names = tree.keysAt("sandbox", "credentials");
  const report = (at: Node | Place, message: string, hint: string): void =>
    problems.error(at, "invalid-credential", message, hint);
  if (names.length && isolation !== "required") {
    const hint = "without it a command can read the real values; write isolation: required";
    report(tree.at("sandbox", "isolation"), "sandbox.credentials needs isolation", hint);
  }
  for (const step of listStepNodes(tree)) {
    for (const name of step.itemsAt("credentials")) {
      const variable = step.get("env", name.text);
      if (variable) report(variable, `${name.text} is a credential of this step`, "take it out of env");
      const hint = `give its hosts there, as in credentials: { ${name.text}: [api.example.com] }`;
      if (!names.includes(name.text)) report(name, `${quote(name.text)} is not in sandbox.credentials`, hint);
    }
  }
  for (const [name, hosts] of tree.entriesAt("sandbox", "credentials")) {
    if (RESERVED.test(name))
      report(hosts, `${name} cannot be a credential: the sandbox sets it`, "use a variable of another name");
    const passed = tree.itemsAt("sandbox", "env").find(({ text }) => text.split("=")[0] === name);
    if (passed) report(passed, `${name} is a credential, so it cannot be in sandbox.env too`, "take it out of sandbox.env");
    for (const owner of listAgentTree(agent)) {
      for (const [server, config] of listServers(owner.config)) {
        if (!sharesSandbox(config) || !listVariables(config).includes(name)) continue;
        const hint = `take it out of ${owner.config.name}; with sandbox.credentials the server gets a placeholder in ${name}`;
        const place = owner === agent ? tree.at("mcp", server) : hosts;
        report(place, `the server "${server}" would bring the real ${name} into the sandbox`, hint);
      }
    }
    const hint = network === true ? "with network: true commands bypass the proxy; list the hosts instead" : "add it there";
    for (const host of hosts.items.filter(({ text }) => network === true || !allowsEntry(network, text)))
      report(host, `${quote(host.text)} gets the credential ${name}, but is not listed in sandbox.network`, hint);
  }
}
