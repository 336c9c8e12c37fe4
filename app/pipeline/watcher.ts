// Loads a pipeline again whenever a file that it was made from changes.
import { type Stats, unwatchFile, watchFile } from 'node:fs';
import { UsageError } from '../../core/common/errors.ts';
import { delay, systemClock } from '../../core/platform/clock.ts';
import { type LoadOptions, loadPipeline } from './load.ts';
import type { Pipeline } from './pipeline.ts';
import { reloadUserModules } from './user-module.ts';

/** Editors save by writing in place or by renaming, and polling sees both. */
const POLL_MS = 200;

function refuseOtherLog(first: Pipeline, edited: Pipeline): void {
  const placeOf = ({ name, dataDirectory, connection }: Pipeline): string =>
    JSON.stringify([name, dataDirectory, connection]);
  if (placeOf(first) === placeOf(edited)) return;
  throw new UsageError('NEEDS_RESTART', {
    message: 'name, topicPrefix and log cannot change while the pipeline runs.',
    hint: 'Stop it, and run it again.',
    at: { file: edited.file },
  });
}

export class PipelineWatcher {
  readonly #file: string;
  readonly #options: LoadOptions;
  readonly #watched: Set<string> = new Set();
  #change: AbortController = new AbortController();
  #closed: boolean = false;

  constructor(file: string, options: LoadOptions) {
    this.#file = file;
    this.#options = options;
  }

  load(): Promise<Pipeline> {
    this.#change = new AbortController();
    reloadUserModules(this.#watch);
    return loadPipeline(this.#file, { ...this.#options, onFile: this.#watch });
  }

  /** Waits for an edit with no mistake in it. Gives nothing once the signal aborts. */
  async nextEdit(
    first: Pipeline,
    signal: AbortSignal,
    onWrong: (error: unknown) => void,
  ): Promise<Pipeline | undefined> {
    for (;;) {
      await delay(systemClock, Number.POSITIVE_INFINITY, AbortSignal.any([signal, this.#change.signal]));
      if (signal.aborted) return undefined;
      try {
        const edited = await this.load();
        if (signal.aborted) return undefined;
        refuseOtherLog(first, edited);
        // A file that changed again meanwhile may have been read half written.
        if (!this.#change.signal.aborted) return edited;
      } catch (error) {
        onWrong(error);
      }
    }
  }

  close(): void {
    this.#closed = true;
    for (const path of this.#watched) unwatchFile(path, this.#onChange);
  }

  readonly #onChange = (now: Stats, before: Stats): void => {
    // Node also calls this once for a file that is missing from the start.
    if (now.nlink > 0 || before.nlink > 0) this.#change.abort();
  };

  readonly #watch = (path: string): void => {
    if (this.#closed || this.#watched.has(path)) return;
    this.#watched.add(path);
    watchFile(path, { interval: POLL_MS }, this.#onChange);
  };
}
