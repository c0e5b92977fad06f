// Which certificate authorities the proxy trusts, and which the commands behind it do.
import fs from "node:fs";
import tls from "node:tls";
import { unique } from "../../util/json.js";
import { CERTIFICATE_VARIABLES, readCertificates, type WriteHomeFile } from "../certificates.js";

/** Where Debian, Red Hat, SUSE and macOS keep the usual authorities. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const FOLDER_VARIABLES = ["SSL_CERT_DIR", "GIT_SSL_CAPATH"];

/**
 * The proxy trusts the system's authorities and the user's, which are returned as `ca`. Commands also trust the sandbox's `own`,
 * through the files that `env` names. All certificates are in PEM.
 */
export function setUpTrust(users: string[], own: string, write: WriteHomeFile): { ca: string; env: Record<string, string> } {
  const bundle = readCertificates(SYSTEM_BUNDLES.find((file) => fs.existsSync(file)) ?? "");
  const system = bundle.length ? bundle : tls.rootCertificates;
  const added = unique(users).filter((each) => !system.includes(each));
  const all = write(".odd-authorities.pem", [own, ...added, ...system, ""].join("\n"));
  // Node has the usual authorities built in, and would parse them again at every start.
  const NODE_EXTRA_CA_CERTS = write(".odd-extra-authorities.pem", [own, ...added, ""].join("\n"));
  const variables = CERTIFICATE_VARIABLES.filter((name) => !FOLDER_VARIABLES.includes(name)).map((name) => [name, all]);
  return { ca: [...system, ...added].join("\n"), env: { ...Object.fromEntries(variables), NODE_EXTRA_CA_CERTS } };
}
