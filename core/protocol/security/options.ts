/** Certificates and keys are given as their contents, not as paths. */
export interface SslOptions {
  /** The authorities to trust, in PEM. Default: those that Node trusts. */
  readonly ca?: string | Buffer | readonly (string | Buffer)[];
  /** The client's certificate, followed by its chain, in PEM. */
  readonly cert?: string | Buffer;
  /** The key of `cert`, in PEM. */
  readonly key?: string | Buffer;
  /** A PKCS12 keystore, in place of `cert` and `key`. */
  readonly pfx?: Buffer;
  /** Of `key` or `pfx`. */
  readonly passphrase?: string;
  /** With `false`, a trusted certificate is accepted whichever host it names. Default: true. */
  readonly verifyHostname?: boolean;
}

export interface PasswordLogin {
  readonly mechanism: 'PLAIN' | 'SCRAM-SHA-256' | 'SCRAM-SHA-512';
  readonly username: string;
  readonly password: string;
}

export interface TokenLogin {
  readonly mechanism: 'OAUTHBEARER';
  /** A function is called for every login, so it should keep a token for as long as that is valid. */
  readonly token: string | (() => string | Promise<string>);
  /** Sent beside the token, such as Confluent Cloud's `logicalCluster`. */
  readonly extensions?: Readonly<Record<string, string>>;
}

export type SaslOptions = PasswordLogin | TokenLogin;

export interface SecurityOptions {
  /** Connects with TLS. `true` is `{}`. */
  readonly ssl?: boolean | SslOptions;
  /** Logs in on every connection, and again before the broker's session ends. */
  readonly sasl?: SaslOptions;
}

/** Looks up one of Kafka's properties. */
export type PropertyReader = (name: string) => string | undefined;

export const SECURITY_PROTOCOLS = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'] as const;
export type SecurityProtocol = (typeof SECURITY_PROTOCOLS)[number];

export function usesTls(protocol: SecurityProtocol): boolean {
  return protocol.endsWith('SSL');
}

export function usesSasl(protocol: SecurityProtocol): boolean {
  return protocol.startsWith('SASL');
}
