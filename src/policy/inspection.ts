import type { AgentDefinition, InputValue } from "../config/agent-config.js";
import type { RunValues } from "../config/agent-policy.js";
import type { Place, Problems } from "../config/diagnostic.js";
import type { LoadContext } from "../config/files.js";
import { hideKeys } from "../config/secrets/without-secrets.js";
import type { Path } from "../config/yaml/node.js";
import { fill } from "../expressions/template.js";
import { asText } from "../util/json.js";
import { joinWords } from "../util/words.js";
import type { TeamPolicy } from "./read.js";

/** The values of a run that are known so far. None is known when a file is only read. */
export interface KnownValues extends Partial<RunValues> {
  inputs?: Record<string, InputValue>;
  /** Whether the run works in this agent's root. A sub-agent works in its caller's. */
  isTop?: boolean;
}

/** One agent under one policy: the input of every check. */
export class Inspection {
  constructor(
    readonly agent: AgentDefinition,
    readonly policy: TeamPolicy,
    readonly known: KnownValues,
    readonly where: LoadContext,
    private readonly problems: Problems,
  ) {}

  /** Gives undefined if a value is not known yet. The policy checks a run again once it has all of its values. */
  fill(template: string): string | undefined {
    const { variables, inputs } = this.known;
    let isKnown = true;
    const text = fill(template, ({ scope, name, fallback }) => {
      const value = scope === "inputs" ? inputs?.[name] : variables && (variables.get(name) ?? fallback);
      isKnown &&= value !== undefined;
      return asText(value ?? "");
    });
    return isKnown ? text : undefined;
  }

  /** `at` is a place, or the keys that lead to one in the agent. `asked` shows an expression, since its value may be a secret. */
  refuse(at: Place | Path, asked: string, hint: string): void {
    const place = "source" in at ? at : this.agent.tree.at(...at);
    this.problems.error(place, "policy", hideKeys(`the policy ${this.policy.name} does not allow ${asked}`), hideKeys(hint));
  }

  /** Refuses something that is missing from one of the policy's lists. */
  refuseUnlisted(at: Place | Path, asked: string, key: string, allowed: readonly string[]): void {
    const listed = allowed.length ? `allows ${joinWords([...allowed], "and")}` : "is empty";
    this.refuse(at, asked, `its \`${key}\` ${listed}; stay within that, or ask the policy's owner to add this`);
  }
}
