import fs from "node:fs";
import path from "node:path";
import type { AuthorizationServerMetadata, OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/client";
import { pause } from "../../../util/async.js";
import { getConfigFolder, LOGINS_FOLDER } from "../../../util/environment.js";
import { errorCode, errorReason, UserError } from "../../../util/errors.js";
import { writeAtomically } from "../../../util/files.js";
import { sha256 } from "../../../util/hash.js";
import { isObject, parseJson } from "../../../util/json.js";
import { createLock, LockedError } from "../../../util/process-lock.js";
import { MAX_SETTINGS_FILE_BYTES, readFileWithin } from "../../../util/size-limits.js";
import { OAUTH_TIMEOUT_MS } from "./request.js";
import type { OAuthServer } from "./server.js";

const VERSION = 1;
const LOCK_TIMEOUT_MS = 2 * OAUTH_TIMEOUT_MS;
const MAX_LOCK_PAUSE_MS = 100;

export interface StoredTokens {
  access: string;
  refresh?: string;
  /** The time is in milliseconds since 1970. */
  expiresAt?: number;
}

export interface Login {
  /** The login found this server. A refresh token is sent nowhere else, whatever the MCP server says later. */
  authorizationServer: { url: string; metadata?: AuthorizationServerMetadata };
  resource?: string;
  /** The client that the login registered. One from the agent file is not stored. */
  registeredClient?: OAuthClientInformationMixed;
  /** What the login requested. */
  scope?: string;
  /** What the server has asked for during runs. */
  askedScope?: string;
  /** The tokens are absent once the authorization server has refused to refresh them. */
  tokens?: StoredTokens;
}

export function toStoredTokens({ access_token, refresh_token, expires_in }: OAuthTokens): StoredTokens {
  return { access: access_token, refresh: refresh_token, expiresAt: expires_in ? Date.now() + expires_in * 1000 : undefined };
}

function isLogin(value: unknown): value is Login {
  if (!isObject(value) || !isObject(value.authorizationServer)) return false;
  const { authorizationServer, tokens = { access: "" }, scope, askedScope } = value;
  if (!isObject(tokens)) return false;
  const texts = [authorizationServer.url, tokens.access, tokens.refresh ?? "", scope ?? "", askedScope ?? ""];
  return texts.every((text) => typeof text === "string");
}

/** The stored login for one server's URL and one client. */
export class LoginFile {
  readonly path: string;
  readonly #folder: string;
  readonly #name: string;
  readonly #binding: { url: string; clientId: string | null };

  constructor(private readonly server: OAuthServer) {
    this.#binding = { url: server.url.href, clientId: server.clientId ?? null };
    this.#folder = path.join(getConfigFolder(server.env), LOGINS_FOLDER);
    this.#name = sha256(JSON.stringify(this.#binding)).slice(0, 32);
    this.path = path.join(this.#folder, `${this.#name}.json`);
  }

  /** Returns nothing if there is no login. Throws if the file cannot be used. */
  read(): Login | undefined {
    const { name, loginCommand } = this.server;
    const refuse = (why: string, fix = `Log in again: ${loginCommand}`): UserError =>
      new UserError(`The login for the MCP server "${name}" in ${this.path} ${why}.`, fix);
    let stored: unknown;
    try {
      stored = parseJson(readFileWithin(this.path, MAX_SETTINGS_FILE_BYTES).toString());
    } catch (error) {
      if (errorCode(error) === "ENOENT") return undefined;
      throw refuse(`cannot be read: ${errorReason(error)}`);
    }
    if (isObject(stored) && Number(stored.version) > VERSION)
      throw refuse("was written by a newer odd", `Upgrade odd, or log in again: ${loginCommand}`);
    if (!isObject(stored) || !isLogin(stored)) throw refuse("is damaged");
    if (stored.url !== this.#binding.url || stored.clientId !== this.#binding.clientId)
      throw refuse("is for another URL or client");
    this.#addSecrets(stored);
    return stored;
  }

  /** Call it within `whileLocked`. A reader sees either the old file or the new one. */
  write(login: Login): void {
    this.#addSecrets(login);
    const text = `${JSON.stringify({ version: VERSION, ...this.#binding, ...login }, null, 2)}\n`;
    this.#changeFolder(() => writeAtomically(this.path, text, { mode: 0o600, flush: true }));
  }

  /** Returns whether there was a login. */
  async remove(): Promise<boolean> {
    if (!fs.existsSync(this.path)) return false;
    await this.whileLocked(() => this.#changeFolder(() => fs.rmSync(this.path, { force: true })));
    return true;
  }

  /** Keeps other runs from changing the file, in this process and in others. */
  async whileLocked<T>(work: () => T | Promise<T>): Promise<T> {
    for (const deadline = Date.now() + LOCK_TIMEOUT_MS; ; ) {
      const lock = this.#changeFolder(() => createLock(this.#folder, this.#name));
      const [holder] = lock.listOtherHolders();
      if (!holder) return Promise.resolve().then(work).finally(lock.release);
      lock.release();
      if (Date.now() > deadline) {
        const cause = `The login for the MCP server "${this.server.name}" is locked by process ${holder.pid}.`;
        throw new LockedError(holder, cause, "Try again when that process has ended.");
      }
      // Two runs that saw each other must not try again at the same moment.
      await pause(Math.random() * MAX_LOCK_PAUSE_MS);
    }
  }

  #changeFolder<T>(change: () => T): T {
    try {
      return change();
    } catch (error) {
      const fix = "Make that folder writable, or set XDG_CONFIG_HOME to another.";
      throw new UserError(`Cannot write to ${this.#folder}: ${errorReason(error)}.`, fix);
    }
  }

  #addSecrets({ tokens, registeredClient }: Login): void {
    for (const secret of [tokens?.access, tokens?.refresh, registeredClient?.client_secret])
      if (secret) this.server.redactor.add(secret);
  }
}
