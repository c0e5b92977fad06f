import path from "node:path";
import { isInside, isInsideAny } from "../../util/files.js";
import { redirect } from "../spec.js";

/** Lets the file tools name the sandbox's /tmp and saved outputs as commands do. */
export class ScratchPaths {
  /** Without isolation there is no `tmp`, since commands use the machine's, which holds other programs' files. */
  folders: Partial<Record<"tmp" | "output", [real: string, visible: string]>> = {};
  variables: Partial<Record<"TMPDIR" | "ODD_OUTPUT", string>> = {};

  /** `declared` are the paths of the spec. */
  constructor(private readonly declared: string[]) {}

  get readable(): string[] {
    return Object.values(this.folders).map(([real]) => real);
  }

  expandVariables(written: string): string {
    const expand = (text: string, name: "TMPDIR" | "ODD_OUTPUT"): string => this.variables[name] ?? text;
    return written.replace(/^\$\{?(TMPDIR|ODD_OUTPUT)\}?(?=\/|$)/, expand);
  }

  /** Where the root is /tmp/a/b, the rest of /tmp/a is the user's: a write to it is a mistake, and must not seem to succeed. */
  toReal(file: string): string {
    const [real, visible] = Object.values(this.folders).find(([, each]) => isInside(file, each)) ?? [];
    if (!real || !visible || isInsideAny(file, [...this.declared, ...this.readable])) return file;
    const relative = path.relative(visible, file);
    const top = path.join(visible, relative.split(path.sep)[0] ?? "");
    return relative && this.declared.some((tree) => isInside(tree, top)) ? file : path.join(real, relative);
  }

  toVisible(file: string): string {
    return redirect(file, Object.values(this.folders));
  }
}
