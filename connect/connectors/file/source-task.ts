import { BadRecordError, MillraceError, present, UsageError } from '../../../core/common/errors.ts';
import type { RejectedRecord } from '../../../core/steps/rejects.ts';
import type { PollResult, SourceContext, SourceTask, TableOutput } from '../../connector.ts';
import { refuseOutside } from './confinement.ts';
import { Content } from './content.ts';
import { csvFormat } from './csv-format.ts';
import { dispose } from './disposal.ts';
import { fileFailure, shownPath } from './file-system.ts';
import { type FileFormat, FORMAT_HINT, formatByExtension } from './formats.ts';
import { jsonFormat } from './json-format.ts';
import { JsonRecords } from './json-records.ts';
import { type FileEntry, Ledger } from './ledger.ts';
import { jsonLinesFormat, linesFormat } from './line-format.ts';
import { type ListedFile, listFiles, resolvePattern } from './listing.ts';
import { FileReader, type ReadResult, resumeOffset } from './reader.ts';
import type { RecordFormat } from './record-format.ts';
import type { FileSourceConfig } from './source-config.ts';
import { FileTracker, type TrackedFile } from './tracker.ts';
import { FolderWatcher } from './watcher.ts';

interface Reading {
  readonly format: FileFormat;
  readonly layout: unknown;
}

interface OpenFile extends TrackedFile {
  readonly reader: FileReader;
  /** Its writer is taken to be done with it. */
  readonly isComplete: boolean;
}

/** Reads in passes. A pass lists the files, and reads each up to the size that it had then. */
export class FileSourceTask implements SourceTask {
  readonly #context: SourceContext<FileSourceConfig>;
  readonly #ledger: Ledger;
  readonly #tracker: FileTracker;
  readonly #json: JsonRecords;
  readonly #formats: Readonly<Record<FileFormat, RecordFormat>>;
  /** The stamp at which each file was left with half a record, so that it is not read again until it changes. */
  readonly #unfinished: WeakMap<FileEntry, string> = new WeakMap();
  /** The path and stamp under which each finished file was taken away. A link can give it a second path. */
  readonly #disposed: WeakMap<FileEntry, string> = new WeakMap();
  #watcher: FolderWatcher | undefined;
  /** What is left of the pass, last file first. */
  #pass: TrackedFile[] | undefined;
  #current: OpenFile | undefined;
  #isFirstPass: boolean = true;
  /** A file's facts are those of the listing, so its age counts to then, however long the pass takes. */
  #listedMs: number = 0;

  private constructor(context: SourceContext<FileSourceConfig>, output: TableOutput) {
    const { config, logger } = context;
    const { columns } = present(context.tables[0], 'table of a file source');
    this.#context = context;
    this.#ledger = new Ledger(context.state);
    this.#tracker = new FileTracker(context, this.#ledger, (path) => this.#formatOf(path));
    this.#json = new JsonRecords(columns, config, output);
    this.#formats = {
      csv: csvFormat(columns, config, output, logger),
      jsonl: jsonLinesFormat(this.#json),
      json: jsonFormat(this.#json),
      lines: linesFormat(output),
    };
  }

  static async open(context: SourceContext<FileSourceConfig>): Promise<FileSourceTask> {
    const { config, directory, follows, clock, logger } = context;
    const task = new FileSourceTask(
      context,
      await context.output(present(context.tables[0], 'table of a file source')),
    );
    const pattern = await resolvePattern(directory, config.path);
    if (task.#ledger.all().length === 0 && (await listFiles(pattern)).length === 0) {
      const message = `No file matches ${config.path} in ${directory}.`;
      if (!follows && pattern.kind === 'file' && config.onFinished === 'keep')
        throw new UsageError('NO_SUCH_FILE', { message, hint: 'Check path.' });
      logger.warn(`${message}${follows ? ' Waiting for one.' : ''}`);
    }
    if (follows) task.#watcher = await FolderWatcher.start(pattern, clock, logger);
    return task;
  }

  async poll(): Promise<PollResult> {
    if (this.#current) {
      await this.#read(this.#current);
    } else if (!this.#pass) {
      const { directory, config, clock } = this.#context;
      this.#listedMs = clock.nowMs();
      const files = await this.#tracker.survey(await resolvePattern(directory, config.path));
      this.#pass = files?.filter((each) => this.#needsReading(each)).reverse();
    } else {
      const next = this.#pass.pop();
      if (!next) return this.#endPass();
      await this.#open(next);
    }
    return 'more';
  }

  checkpoint(): void {
    if (this.#current) this.#ledger.update(this.#current.entry, { position: this.#current.reader.position });
    this.#ledger.checkpoint();
  }

  async committed(): Promise<void> {
    if (this.#context.config.onFinished === 'keep') return;
    for (const entry of this.#ledger.all()) {
      if (!entry.finished || this.#disposed.get(entry) === entry.path + entry.stamp) continue;
      await dispose(this.#context, entry);
      this.#disposed.set(entry, entry.path + entry.stamp);
    }
  }

  replay({ value, origin, reading }: RejectedRecord): void {
    if (!value || !reading) {
      const hint = 'Add the row to an input file instead.';
      throw new BadRecordError('CANNOT_REPLAY', { message: 'The dead letter holds no whole record.', hint });
    }
    const { format, layout } = reading as Reading;
    this.#formats[format].parser(layout, String(origin.file)).take(value);
  }

  async wait(signal: AbortSignal): Promise<void> {
    await this.#watcher?.wait(signal);
  }

  async close(): Promise<void> {
    await Promise.all([this.#current?.reader.close(), this.#watcher?.close()]);
    this.#current = undefined;
  }

  #isComplete({ changedMs }: ListedFile): boolean {
    const { config } = this.#context;
    return config.onFinished !== 'keep' && this.#listedMs - changedMs >= config.finishedAfter;
  }

  /** A complete file is read once more, as one that cannot grow: that takes its last line, or finds it cut short. */
  #needsReading({ file, entry }: TrackedFile): boolean {
    if (!entry.finished && this.#isComplete(file)) return true;
    return !entry.drained && this.#unfinished.get(entry) !== entry.stamp;
  }

  async #open({ file, entry }: TrackedFile): Promise<void> {
    const isComplete = this.#isComplete(file);
    // With `finishedAfter` to go by, a young file may still grow even in a run that ends.
    const mayGrow = this.#context.config.onFinished === 'keep' ? this.#context.follows : !isComplete;
    const context = { ...this.#context, follows: mayGrow };
    // A link that was made after the start can lead anywhere.
    refuseOutside(context, file.path);
    // Until its first record is read, a file takes whatever format the source has now.
    if (entry.position.offset === 0 && !entry.rotated)
      this.#ledger.update(entry, { format: this.#formatOf(file.path) });
    const options = { encoding: context.config.encoding, growing: context.follows };
    const content = await Content.open(file, options, resumeOffset(entry.position)).catch((error: unknown) => {
      throw fileFailure(error, 'read', file.path);
    });
    if (!content) {
      // It was moved after the listing, so a new pass must find where it went.
      this.#pass = undefined;
      return;
    }
    // A dead letter carries its file's format and header, since the file may be gone when it is replayed.
    const reject = (error: BadRecordError, record: RejectedRecord): void => {
      const isWhole = record.value !== null && error.code !== 'LINE_CONTINUED';
      const reading = { format: entry.format, ...(record.reading as Pick<Reading, 'layout'>) };
      context.reject(error, { ...record, reading: isWhole ? reading : undefined });
    };
    const rejecting = { ...context, reject };
    const reader = new FileReader(
      content,
      this.#formats[entry.format],
      rejecting,
      shownPath(file.path),
      entry.position,
    );
    this.#current = { file, entry, reader, isComplete };
  }

  async #read({ file, entry, reader, isComplete }: OpenFile): Promise<void> {
    let result: ReadResult;
    try {
      result = await reader.read();
    } catch (error) {
      throw fileFailure(error, 'read', file.path);
    }
    if (result === 'more') return;
    const drained = result === 'drained';
    this.#ledger.update(entry, { position: reader.position, drained, finished: (drained && isComplete) || undefined });
    this.#current = undefined;
    await reader.close();
    if (drained) return;
    this.#unfinished.set(entry, entry.stamp);
    if (!this.#isFirstPass) return;
    const place = `${shownPath(file.path)}:${reader.position.line}`;
    this.#context.logger.warn(
      `${place}: the last record has no end yet, such as a line break. It is read once it has.`,
    );
  }

  #endPass(): PollResult {
    const { logger, name } = this.#context;
    const unseen = this.#json.takeUnseenColumns();
    if (unseen.length > 0)
      logger.warn(`${name}: no record so far has ${unseen.join(', ')}. Check the names in columns.`);
    this.#pass = undefined;
    this.#isFirstPass = false;
    return 'caughtUp';
  }

  #formatOf(path: string): FileFormat {
    const { config, tables } = this.#context;
    const format = config.format ?? formatByExtension(path);
    const table = present(tables[0], 'table of a file source');
    // Without columns, the first file decided what a record is.
    const undeclared: FileFormat[] = table.bare ? ['lines'] : table.columns.length > 0 ? ['csv'] : ['json', 'jsonl'];
    const fitting: FileFormat[] = config.columns && !table.bare ? ['csv', 'json', 'jsonl'] : undeclared;
    if (format && fitting.includes(format)) return format;
    throw new MillraceError('UNKNOWN_FORMAT', {
      message: `The file's extension does not say that it is ${fitting.join(' or ')}.`,
      hint: `${FORMAT_HINT} To leave the file out, make path a pattern such as *.${fitting[0] === 'lines' ? 'log' : fitting[0]}.`,
      at: { file: shownPath(path) },
    });
  }
}
