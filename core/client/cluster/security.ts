import type { SaslOptions, SecurityOptions, SslOptions } from '../../protocol/security/options.ts';
import { invalidOption, oneOf, refuseUnknownOptions } from '../options.ts';

function checkSsl(ssl: SslOptions): void {
  refuseUnknownOptions('TLS setting', ssl, ['ca', 'cert', 'key', 'pfx', 'passphrase', 'verifyHostname']);
  for (const name of ['ca', 'cert', 'key'] as const) {
    // Node passes over what is not PEM in `ca`, and would then trust nothing without saying why.
    if ([ssl[name] ?? []].flat().every((each) => String(each).includes('-----BEGIN'))) continue;
    throw invalidOption(`ssl.${name} is not PEM.`, 'Give the contents of the file, not its path.');
  }
  if ((ssl.cert === undefined) !== (ssl.key === undefined)) throw invalidOption('ssl.cert and ssl.key go together.');
}

function checkSasl(sasl: SaslOptions): void {
  oneOf('sasl.mechanism', sasl.mechanism, ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER']);
  if (sasl.mechanism !== 'OAUTHBEARER') {
    refuseUnknownOptions('login with a password', sasl, ['mechanism', 'username', 'password']);
    for (const name of ['username', 'password'] as const) {
      if (typeof sasl[name] === 'string' && /^[^\0]+$/.test(sasl[name])) continue;
      throw invalidOption(`${sasl.mechanism} needs sasl.${name}, as text that is not empty and has no NUL.`);
    }
    return;
  }
  refuseUnknownOptions('login with a token', sasl, ['mechanism', 'token', 'extensions']);
  if (typeof sasl.token !== 'string' && typeof sasl.token !== 'function') {
    throw invalidOption('OAUTHBEARER needs sasl.token.', 'Give a token, or a function that gives one.');
  }
  for (const [name, value] of Object.entries(sasl.extensions ?? {})) {
    if (/^[A-Za-z]+$/.test(name) && name !== 'auth' && /^[ -~]+$/.test(value)) continue;
    throw invalidOption(`"${name}" cannot be sent in sasl.extensions.`, 'A name is letters, and a value is ASCII.');
  }
}

export function checkSecurityOptions({ ssl, sasl }: SecurityOptions): void {
  if (ssl !== undefined && typeof ssl !== 'boolean') {
    if (typeof ssl !== 'object' || ssl === null) throw invalidOption('ssl must be true, false or an object.');
    checkSsl(ssl);
  }
  if (sasl === undefined) return;
  if (typeof sasl !== 'object' || sasl === null) throw invalidOption('sasl must be an object with a mechanism.');
  checkSasl(sasl);
}
