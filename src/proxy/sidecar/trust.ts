import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import {
  AUTHORITY_LIFETIME_MS,
  createAuthority,
  issueCertificate,
  type KeyAndCert,
} from '../../upstream/certificates';
import { javaTruststore } from './java-truststore';

export interface PodCertificate extends KeyAndCert {
  /** The certificate of the authority that signed it, whose key no longer exists. */
  readonly authority: string;
}

/** A reader, or a sidecar that is killed meanwhile, never sees half a file. */
function replaceFile(path: string, content: string | Buffer, mode: number): void {
  writeFileSync(`${path}.part`, content, { mode });
  renameSync(`${path}.part`, path);
}

/** Made at the sidecar's first start and kept, because the app has by then loaded its authority. */
export function podCertificate(dir: string, hosts: readonly string[]): PodCertificate {
  const path = join(dir, 'certificate.json');
  if (existsSync(path)) return JSON.parse(readFileSync(path, 'utf8')) as PodCertificate;
  const authority = createAuthority();
  const made = {
    ...issueCertificate(authority, hosts, AUTHORITY_LIFETIME_MS),
    authority: authority.cert,
  };
  replaceFile(path, JSON.stringify(made), 0o600);
  return made;
}

/** Writes what the app trusts: the public roots and the given certificates. */
export function writeTrustBundle(dir: string, added: readonly string[]): void {
  const all = [...added, ...rootCertificates];
  replaceFile(join(dir, 'ca.crt'), all.map((pem) => `${pem.trim()}\n`).join(''), 0o644);
  replaceFile(join(dir, 'truststore.jks'), javaTruststore(all), 0o644);
}
