import { createRequire } from 'node:module';

/** The package's own package.json. */
export const MANIFEST: { readonly version: string; readonly description: string } = createRequire(import.meta.url)(
  'millrace/package.json',
);
