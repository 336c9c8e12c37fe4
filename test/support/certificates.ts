import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

export const STORE_PASSWORD = 'store-secret';

export interface Certificate {
  readonly cert: string;
  readonly key: string;
  readonly certFile: string;
  readonly keyFile: string;
  /** The key, then the chain. */
  readonly pemFile: string;
}

/** Makes certificates with openssl, in a folder that is removed when the test file ends. Call it outside of tests. */
export function useCertificates() {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-certificates-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const openssl = (...args: string[]) => execFileSync('openssl', args, { stdio: 'pipe' });
  let count = 0;

  /** With no issuer, or with `isAuthority`, it can issue others. */
  function issue(
    subject: string,
    issuer?: Certificate,
    { names = 'DNS:localhost,IP:127.0.0.1', isAuthority = !issuer } = {},
  ): Certificate {
    const stem = join(folder, String(++count));
    const [certFile, keyFile, pemFile] = [`${stem}.crt`, `${stem}.key`, `${stem}.pem`];
    openssl(
      ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '2'],
      ...['-subj', subject, '-keyout', keyFile, '-out', certFile],
      ...(issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : []),
      ...(isAuthority ? [] : ['-addext', 'basicConstraints=CA:FALSE', '-addext', `subjectAltName=${names}`]),
    );
    const [cert, key] = [readFileSync(certFile, 'utf8'), readFileSync(keyFile, 'utf8')];
    writeFileSync(pemFile, key + cert);
    return { cert, key, certFile, keyFile, pemFile };
  }

  /** A PKCS12 keystore, locked with `STORE_PASSWORD`. */
  function keystoreOf({ certFile, keyFile }: Certificate, issuer: Certificate): string {
    const file = `${certFile}.p12`;
    const parts = ['-in', certFile, '-inkey', keyFile, '-certfile', issuer.certFile];
    openssl('pkcs12', '-export', ...parts, '-passout', `pass:${STORE_PASSWORD}`, '-out', file);
    return file;
  }

  function fileOf(content: string | Buffer): string {
    const file = join(folder, String(++count));
    writeFileSync(file, content);
    return file;
  }

  const authority = issue('/CN=Test authority');
  return { authority, server: issue('/CN=broker', authority), issue, keystoreOf, fileOf };
}
