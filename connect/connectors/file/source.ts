// Checks a file source's keys, and works out the table that it offers.

import { resolve } from 'node:path';
import { describeError, MillraceError } from '../../../core/common/errors.ts';
import { suggestName } from '../../../core/common/nearest.ts';
import { checkTextOption } from '../../../core/schema/text.ts';
import { formatType, indexOfColumn, parseType } from '../../../core/schema/type-names.ts';
import type { Column } from '../../../core/schema/types.ts';
import { atKey } from '../../at-key.ts';
import {
  ConfigError,
  defineSource,
  type SourceConnector,
  type SourceSetup,
  type SourceTable,
} from '../../connector.ts';
import { refuseOutside } from './confinement.ts';
import { Content } from './content.ts';
import { headerOptions } from './csv-format.ts';
import { findHeader, ownNames } from './csv-header.ts';
import { archivePath } from './disposal.ts';
import { fileFailure, shownPath } from './file-system.ts';
import { type FileFormat, FORMAT_HINT, formatByExtension } from './formats.ts';
import { type ListedFile, listFiles, matchesFile, resolvePattern } from './listing.ts';
import { readStart } from './sample.ts';
import { type FileSourceConfig, fileSourceConfig } from './source-config.ts';
import { FileSourceTask } from './source-task.ts';

const TEXT_KEYS = ['dateFormat', 'timestampFormat', 'timezone', 'decimalSeparator', 'thousandsSeparator'] as const;
const TIME_KINDS: readonly string[] = ['TIMESTAMP', 'DATE', 'BIGINT'];

export const fileSource: SourceConnector<FileSourceConfig> = defineSource({
  summary: 'Reads CSV, JSON and text files, and follows them as they grow.',
  config: fileSourceConfig,
  describe,
  readsFile: async ({ config, directory }, path) => matchesFile(await resolvePattern(directory, config.path), path),
  open: FileSourceTask.open,
});

async function describe(setup: SourceSetup<FileSourceConfig>): Promise<SourceTable[]> {
  const { name, config, directory, allowedFolders } = setup;
  if (allowedFolders) {
    refuseOutside(setup, resolve(directory, config.path));
    const { base, kind, rest } = await resolvePattern(directory, config.path);
    if (kind === 'glob') refuseOutside(setup, base);
    if (kind === 'glob' && /\.\.|[{,]\//.test(rest)) {
      throw new ConfigError(
        ['path'],
        'The pattern could lead out of its folder.',
        'Leave out ".." and absolute paths.',
      );
    }
  }
  for (const key of TEXT_KEYS) if (config[key] !== undefined) atKey([key], () => checkTextOption(key, config));
  const declared = config.columns && declaredColumns(config.columns);
  const files = async (): Promise<ListedFile[]> => {
    const listed = await listFiles(await resolvePattern(directory, config.path));
    for (const { path } of listed) refuseOutside(setup, path);
    return listed;
  };
  await checkDisposal(setup, files);
  const format = config.format ?? formatByExtension(config.path) ?? formatOfFirst(await files(), config);
  if (config.delimiter !== undefined && format && format !== 'csv') {
    throw new ConfigError(['delimiter'], `Only csv has a delimiter, and this source reads ${format}.`, FORMAT_HINT);
  }
  const columns =
    format === 'lines'
      ? lineColumns(declared)
      : (declared ?? (format === 'csv' ? await headerColumns(await files(), config) : []));
  const key = keyNames(config, columns);
  const timestamp = timestampName(config, columns);
  return [{ name, topic: config.topic ?? name, kind: config.as, columns, key, timestamp, bare: format === 'lines' }];
}

async function checkDisposal(setup: SourceSetup<FileSourceConfig>, files: () => Promise<ListedFile[]>): Promise<void> {
  const { config, directory } = setup;
  if ((config.onFinished === 'archive') !== (config.archive !== undefined)) {
    const hint = 'Set onFinished to archive, and name a folder in archive.';
    throw new ConfigError([config.archive ? 'archive' : 'onFinished'], 'Archiving takes two keys.', hint);
  }
  if (config.onFinished === 'keep') return;
  if (!config.columns && (config.format ?? formatByExtension(config.path) ?? 'csv') === 'csv') {
    const message = 'Once the files are gone, nothing would tell the next run what its columns are.';
    throw new ConfigError(['onFinished'], message, 'List them in columns, or set a format that needs none.');
  }
  if (config.archive === undefined) return;
  refuseOutside(setup, resolve(directory, config.archive), 'archive');
  const [first] = await files();
  if (first) await archivePath(setup, await resolvePattern(directory, config.path), first.path);
}

function declaredColumns(types: ReadonlyMap<string, string>): Column[] {
  const columns: Column[] = [];
  for (const [name, type] of types) {
    if (indexOfColumn(columns, name) >= 0) {
      throw new ConfigError(['columns', name], `Two columns are named ${name}, but for their case.`, 'Remove one.');
    }
    columns.push({ name, type: atKey(['columns', name], () => parseType(type)) });
  }
  if (columns.length === 0)
    throw new ConfigError(['columns'], 'No column is named.', 'Name some, or leave the key out.');
  return columns;
}

/** Undefined for an empty folder with declared columns, which suit whichever format arrives. */
function formatOfFirst([first]: readonly ListedFile[], config: FileSourceConfig): FileFormat | undefined {
  const format = first && formatByExtension(first.path);
  if (format || (!first && config.columns)) return format;
  const reason = first
    ? `The extension of ${shownPath(first.path)} names no format.`
    : `No file matches ${config.path}.`;
  throw new ConfigError(['path'], reason, first ? FORMAT_HINT : `Check the path. ${FORMAT_HINT}`);
}

function lineColumns(declared: readonly Column[] | undefined): readonly Column[] {
  if (!declared) return [{ name: 'line', type: { kind: 'STRING' } }];
  if (declared.length === 1 && declared[0]?.type.kind === 'STRING') return declared;
  throw new ConfigError(['columns'], 'A source of lines has one column, a STRING.', 'For a table, set format to csv.');
}

async function headerColumns(files: readonly ListedFile[], config: FileSourceConfig): Promise<Column[]> {
  for (const file of files) {
    const names = await headerNames(file, config).catch((thrown: unknown) => {
      const error = fileFailure(thrown, 'read', file.path);
      throw error instanceof MillraceError ? new ConfigError(['path'], describeError(error)) : error;
    });
    if (!names) continue;
    const columns = names.map((name): Column => ({ name, type: { kind: 'STRING' } }));
    const twin = names.find((name, at) => indexOfColumn(columns.slice(0, at), name) >= 0);
    if (twin === undefined) return columns;
    const message = `The header of ${shownPath(file.path)} has two columns named ${twin}.`;
    throw new ConfigError(['path'], message, 'Rename one, or list the others in columns.');
  }
  const message = `No file with a header matches ${config.path}, so the columns are unknown.`;
  throw new ConfigError(['path'], message, 'Check the path, or list them in columns.');
}

async function headerNames(file: ListedFile, config: FileSourceConfig): Promise<string[] | undefined> {
  const content = await Content.open(file, { encoding: config.encoding, growing: true }, 0);
  if (!content) return undefined;
  try {
    const { sample } = await readStart(content, shownPath(file.path), config.skipRows ?? 0, false);
    const header = findHeader(sample, headerOptions(config));
    return header && ownNames(header);
  } finally {
    await content.close();
  }
}

function findColumn(columns: readonly Column[], name: string, path: readonly (string | number)[]): Column {
  const column = columns[indexOfColumn(columns, name)];
  if (column) return column;
  const names = columns.map((each) => each.name);
  throw new ConfigError(path, `There is no column "${name}".`, suggestName(name, names) ?? 'Declare it in columns.');
}

function keyNames(config: FileSourceConfig, columns: readonly Column[]): string[] {
  const { key } = config;
  if (key === undefined) {
    if (config.as === 'table') throw new ConfigError(['as'], 'A table needs a key.', 'Name its column in key.');
    return [];
  }
  if (typeof key === 'string') return [findColumn(columns, key, ['key']).name];
  const names = key.map((name, index) => findColumn(columns, name, ['key', index]).name);
  if (new Set(names).size < names.length) throw new ConfigError(['key'], 'The key names a column twice.');
  return names;
}

function timestampName({ timestamp }: FileSourceConfig, columns: readonly Column[]): string | undefined {
  if (timestamp === undefined) return undefined;
  const { name, type } = findColumn(columns, timestamp, ['timestamp']);
  if (TIME_KINDS.includes(type.kind)) return name;
  const hint = 'In columns, declare it as TIMESTAMP, DATE, or BIGINT for milliseconds since 1970.';
  throw new ConfigError(['timestamp'], `The column ${name} is of type ${formatType(type)}, which is not a time.`, hint);
}
