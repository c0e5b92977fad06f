import type { SandboxConfig } from "../../config/agent-config.js";
import { findExtraCredentials } from "../../config/checks/credentials.js";
import { narrows, type Verdict, widens } from "../change.js";

type Credentials = SandboxConfig["credentials"];

export const compareCredentials = (before: Credentials, after: Credentials): Verdict[] => [
  ...findExtraCredentials(after, before).map((use) => widens(`may use ${use}`)),
  ...findExtraCredentials(before, after).map((use) => narrows(`may no longer use ${use}`)),
];
