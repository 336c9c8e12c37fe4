import { constants, X509Certificate } from 'node:crypto';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { type DetailedPeerCertificate, type SecureContext, TLSSocket } from 'node:tls';
import type { PropertyReader } from '../../protocol/security/options.ts';
import { invalidProperty, sslOptionsOf } from '../../protocol/security/properties.ts';
import { secureContextOf } from '../../protocol/security/secure-transport.ts';
import { type NameMapper, nameMapperOf, subjectOf } from '../security/principals.ts';

const MAX_CHAIN_LENGTH = 10;

/** Who the handshake showed the client to be, if it showed anyone, or why it is refused. */
export type Verdict = { readonly user?: string } | { readonly refusal: string };

/** A socket that was not accepted by a server of node:tls leaves the verdict on the peer's chain to be fetched. */
interface Verifying {
  readonly ssl: { verifyError(): Error | null | undefined };
}

/** The TLS of one listener. */
export class ListenerTls {
  readonly #context: SecureContext;
  readonly #clientAuth: string;
  readonly #authorities: readonly X509Certificate[];
  readonly #mapName: NameMapper;

  constructor(listener: string, property: PropertyReader) {
    const { ca, verifyHostname: _, ...identity } = sslOptionsOf(property);
    if (!identity.key && !identity.pfx) {
      throw invalidProperty(`The listener ${listener} has TLS, but no certificate.`, 'Set ssl.keystore.location.');
    }
    this.#clientAuth = property('ssl.client.auth') ?? 'none';
    if (this.#clientAuth !== 'none' && !ca) {
      throw invalidProperty(
        `The listener ${listener} asks for client certificates, but has no truststore.`,
        'Set ssl.truststore.location to the authorities that issue them.',
      );
    }
    const versions = property('ssl.enabled.protocols') ?? '';
    this.#context = secureContextOf({
      ...identity,
      ca: ca && [ca].flat(),
      minVersion: versions.includes('1.2') ? 'TLSv1.2' : 'TLSv1.3',
      maxVersion: versions.includes('1.3') ? 'TLSv1.3' : 'TLSv1.2',
      // Every connection shows its certificate afresh, and only once.
      secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
      sessionIdContext: 'millrace',
    });
    this.#authorities = [ca ?? []].flat().map((pem) => new X509Certificate(pem));
    this.#mapName = nameMapperOf(property('ssl.principal.mapping.rules') ?? 'DEFAULT');
  }

  /** The verdict comes before any data. */
  accept(socket: Duplex, onVerdict: (verdict: Verdict) => void): Duplex {
    const secure = new TLSSocket(socket as Socket, {
      isServer: true,
      secureContext: this.#context,
      requestCert: this.#clientAuth !== 'none',
      rejectUnauthorized: this.#clientAuth === 'required',
    });
    socket.on('error', () => secure.destroy());
    return secure.once('secure', () => onVerdict(this.#judge(secure)));
  }

  #judge(secure: TLSSocket): Verdict {
    if (this.#clientAuth === 'none') return {};
    const shown = secure.getPeerCertificate(true);
    if (!shown?.raw) return this.#clientAuth === 'required' ? { refusal: 'it showed no certificate.' } : {};
    const error = (secure as unknown as Verifying).ssl.verifyError();
    if (error) return { refusal: `its certificate is not trusted: ${error.message}.` };
    if (!this.#leadsToTruststore(shown)) return { refusal: 'its certificate is from no authority in the truststore.' };
    const subject = subjectOf(new X509Certificate(shown.raw));
    const user = this.#mapName(subject);
    return user ? { user } : { refusal: `ssl.principal.mapping.rules gives no name for ${JSON.stringify(subject)}.` };
  }

  /** Node also trusts the authorities in a PKCS12 keystore, which vouch for the broker and not for its clients. */
  #leadsToTruststore(shown: DetailedPeerCertificate): boolean {
    let link = shown;
    for (let length = 0; length < MAX_CHAIN_LENGTH; length++) {
      const certificate = new X509Certificate(link.raw);
      if (this.#authorities.some(({ publicKey }) => certificate.verify(publicKey))) return true;
      link = link.issuerCertificate;
      const issuer = link?.raw && new X509Certificate(link.raw);
      if (!issuer?.ca || !certificate.verify(issuer.publicKey)) return false;
    }
    return false;
  }
}
