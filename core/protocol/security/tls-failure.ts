import type { Duplex } from 'node:stream';
import { codeOf, MillraceError } from '../../common/errors.ts';

export function tlsFailed(message: string, hint: string): MillraceError {
  return new MillraceError('TLS_FAILED', { message, hint });
}

export function certificateRefused(broker: string): MillraceError {
  return tlsFailed(
    `${broker} did not accept this client's certificate, or its having none.`,
    'Give a certificate and key from an authority that the broker trusts.',
  );
}

/** OpenSSL's errors carry their cause in words, beside a message that is mostly codes. */
export function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if ('reason' in error && typeof error.reason === 'string') return error.reason;
  return /SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? error.message;
}

/** For an error before a connection's first answer. Gives nothing if another attempt may go better. */
export function handshakeFailure(socket: Duplex, error: Error, broker: string): MillraceError | undefined {
  const code = codeOf(error) ?? '';
  if ('authorizationError' in socket && socket.authorizationError) {
    return tlsFailed(
      `The certificate of ${broker} is not trusted: ${reasonOf(error)}.`,
      code === 'ERR_TLS_CERT_ALTNAME_INVALID'
        ? 'Connect by a name that the certificate has, or issue one for this name.'
        : 'Check its dates, and give the authority that issued it as ssl.ca or in the truststore.',
    );
  }
  // The same failure is EPROTO when it interrupts a write.
  if (!code.startsWith('ERR_SSL_') && code !== 'EPROTO') return undefined;
  const reason = reasonOf(error);
  if (/alert .*(certificate|unknown ca)/.test(reason)) return certificateRefused(broker);
  return tlsFailed(
    `TLS could not be agreed with ${broker}: ${reason}.`,
    'Check that this listener has TLS, and whether it asks for a client certificate.',
  );
}
