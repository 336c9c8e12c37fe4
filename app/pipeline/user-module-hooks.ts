// Node runs this in front of tsx: with promises in its loader thread, or synchronously where it has `registerHooks`.
import type { ResolveFnOutput, ResolveHook, ResolveHookContext } from 'node:module';

const PACKAGE_PREFIX = 'millrace-package:';
/** Node keeps a module for each URL, so a file is read anew only under another value of this parameter. */
export const EDITION = 'millrace-edition';
/** What tsx adds to the path of a file that it takes for CommonJS, when another imports names from it. */
const COMMONJS_MARK = /(?<=\.ts)%3Ftsx-commonjs-.*$/;

export function resolve(
  specifier: string,
  context: ResolveHookContext,
  next: Parameters<ResolveHook>[2],
): ResolveFnOutput | Promise<ResolveFnOutput> {
  if (specifier.startsWith(PACKAGE_PREFIX)) {
    const wanted: Record<'specifier' | 'parentURL', string> = JSON.parse(
      decodeURIComponent(specifier.slice(PACKAGE_PREFIX.length)),
    );
    return next(wanted.specifier, { ...context, parentURL: wanted.parentURL });
  }
  // Users' code gets the Millrace that is running, whether or not another is installed beside it.
  if (/^millrace(\/|$)/.test(specifier)) return next(specifier, { ...context, parentURL: import.meta.url });
  const editionFrom = /^\.\.?\//.test(specifier) ? context.parentURL : specifier;
  const edition = editionFrom?.startsWith('file:') ? new URL(editionFrom).searchParams.get(EDITION) : null;
  // It is put back afterwards: from Node 22, tsx moves the query of what it takes for CommonJS into the path.
  const resolved = next(specifier.replace(`?${EDITION}=${edition}`, ''), context);
  return 'then' in resolved ? resolved.then((output) => adjust(output, edition)) : adjust(resolved, edition);
}

function adjust(resolved: ResolveFnOutput, edition: string | null): ResolveFnOutput {
  resolved.url = resolved.url.replace(COMMONJS_MARK, '');
  if (edition) {
    const url = new URL(resolved.url);
    url.searchParams.set(EDITION, edition);
    resolved.url = url.href;
  }
  // Outside an ES package tsx would make CommonJS of it, whose `require` does not come through here.
  return /^file:[^?]*\.ts(\?|$)/.test(resolved.url) ? { ...resolved, format: 'module' } : resolved;
}
