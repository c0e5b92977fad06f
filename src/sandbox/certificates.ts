import path from "node:path";
import { type Environment, pickVariables } from "../util/environment.js";
import { isInsideAny, readFolderNames, realPath } from "../util/files.js";
import { mapValues, unique } from "../util/json.js";
import { readSettingsFile } from "./files/file-system.js";
import { isReplaceable } from "./programs.js";

/** Each of these variables names a file or a folder of certificate authorities. SSL_CERT_DIR may name several. */
export const CERTIFICATE_VARIABLES = [
  ...["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"],
  ...["GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "DENO_CERT"],
  ...["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NPM_CONFIG_CAFILE", "npm_config_cafile"],
];

const CERTIFICATE = /-----BEGIN (TRUSTED )?CERTIFICATE-----[\w+/=\s]+-----END (TRUSTED )?CERTIFICATE-----/g;

/** Writes a file into the sandbox's HOME, and returns the path at which commands see it. */
export type WriteHomeFile = (name: string, text: string) => string;

/** The certificates in a PEM file, without the private key that it may also hold. */
export const readCertificates = (file: string): string[] => readSettingsFile(file)?.match(CERTIFICATE) ?? [];

const listNamedPaths = (env: Environment): string[] =>
  unique(Object.values(pickVariables(env, CERTIFICATE_VARIABLES)).flatMap((value) => value.split(":")));

/** The certificates in all the files and folders that the user's variables name. */
export function readUserAuthorities(env: Environment): string[] {
  const files = listNamedPaths(env).flatMap((file) => [file, ...readFolderNames(file).map((name) => path.join(file, name))]);
  return files.flatMap(readCertificates);
}

/**
 * Copies the user's certificate authorities into the sandbox's HOME, unless commands see them in the `system` folders, and returns
 * the variables that name the copies. A mount would also show the keys that often lie beside certificates.
 */
export function copyCertificates(
  env: Environment,
  system: string[],
  untrusted: readonly string[],
  write: WriteHomeFile,
): Record<string, string> {
  const copyFile = (file: string, name: string): string =>
    write(name, [...(isReplaceable(file, untrusted) ? [] : readCertificates(file)), ""].join("\n"));
  const copy = (source: string, index: number): string => {
    const real = path.isAbsolute(source) ? realPath(source) : undefined;
    if (!real || [source, real].every((file) => isInsideAny(file, system)) || isReplaceable(source, untrusted)) return source;
    const name = `.certificates/${index}-${path.basename(source)}`;
    const [entry] = readFolderNames(real).map((each) => copyFile(path.join(real, each), path.join(name, each)));
    return entry ? path.dirname(entry) : copyFile(real, name);
  };
  const copies = new Map(listNamedPaths(env).map((source, index) => [source, copy(source, index)]));
  return mapValues(pickVariables(env, CERTIFICATE_VARIABLES), (value) =>
    value.replace(/[^:]+/g, (source) => copies.get(source) ?? source),
  );
}
