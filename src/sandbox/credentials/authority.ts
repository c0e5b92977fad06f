// @peculiar/x509 needs this loaded first.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import net from "node:net";
import tls from "node:tls";
import * as x509 from "@peculiar/x509";
import { isUsualLoopback } from "../../net/hosts.js";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 60 * 60 * 1000;

interface Authority {
  /** The certificate in PEM, for commands to trust. */
  certificate: string;
  /** Makes what a TLS server needs to answer as this host. */
  issue(host: string): Promise<tls.SecureContext>;
}

const generateKeys = (isExtractable: boolean): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, isExtractable, ["sign", "verify"]);

/** The sandbox's relay asks for `localhost`, whichever name of it the command used. */
function listNames(host: string): x509.JsonGeneralName[] {
  const names = isUsualLoopback(host) ? ["localhost", "127.0.0.1", "::1"] : [host];
  return names.map((value) => ({ type: net.isIP(value) ? "ip" : "dns", value }));
}

/** A certificate authority for one sandbox. Its key exists only in this process's memory, and cannot be exported. */
export async function createAuthority(): Promise<Authority> {
  const keys = await generateKeys(false);
  const now = Date.now();
  const common = { signingAlgorithm: ALGORITHM, notBefore: new Date(now - DAY_MS), notAfter: new Date(now + 365 * DAY_MS) };
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: "CN=odd sandbox authority",
    keys,
    // Python 3.13 refuses certificates without key usages and key identifiers.
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });

  async function issue(host: string): Promise<tls.SecureContext> {
    const { publicKey, privateKey } = await generateKeys(true);
    const leaf = await x509.X509CertificateGenerator.create({
      ...common,
      subject: "CN=odd sandbox proxy",
      issuer: root.subject,
      publicKey,
      signingKey: keys.privateKey,
      extensions: [
        new x509.SubjectAlternativeNameExtension(listNames(host)),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        await x509.AuthorityKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" });
    return tls.createSecureContext({ key, cert: leaf.toString("pem") });
  }

  return { certificate: root.toString("pem"), issue };
}
