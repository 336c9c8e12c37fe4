import { UsageError } from '../../core/common/errors.ts';
import { findNamed, unknownName } from '../analyzer/names.ts';
import { SqlError } from '../errors.ts';
import type { Name, StatementOf } from '../parser/syntax.ts';
import type { Report } from './results.ts';
import type { ConnectorSummary, Connectors, EngineOptions } from './service.ts';

function connectorsOf({ connectors }: EngineOptions): Connectors {
  if (connectors) return connectors;
  const hint = "Put the connector in a pipeline's file.";
  throw new UsageError('SQL_NOT_SUPPORTED', { message: 'This server runs no connectors.', hint });
}

function tableOf(connectors: readonly ConnectorSummary[]): Report['table'] {
  const rows = connectors.map(({ name, type, className, state }) => [name, type.toUpperCase(), className, state]);
  return { columns: ['name', 'type', 'class', 'state'], rows };
}

function unchanged(message: string): Report {
  return { kind: 'report', message, entity: { '@type': 'warning_entity', message } };
}

export async function changeConnector(
  statement: StatementOf<'createConnector' | 'dropConnector'>,
  options: EngineOptions,
): Promise<Report> {
  const connectors = connectorsOf(options);
  const { name } = statement;
  const all = await connectors.list();
  const found = findNamed(name, all);
  if (statement.kind === 'dropConnector') {
    if (!found && statement.ifExists) return unchanged(`The connector ${name.text} does not exist.`);
    if (!found) throw unknownName('connector', name, all);
    await connectors.remove(found.name);
    const entity = { '@type': 'drop_connector', connectorName: found.name };
    return { kind: 'report', message: `Dropped the connector ${found.name}.`, entity };
  }
  if (found && statement.ifNotExists) return unchanged(`The connector ${found.name} exists already.`);
  if (found) throw new SqlError('SQL_DUPLICATE_NAME', name.offset, `There is already a connector "${found.name}".`);
  const config = Object.fromEntries(statement.properties.map((property) => [property.name.text, property.value]));
  await connectors.create(name.text, statement.connectorType, config);
  const entity = { '@type': 'connector_info', info: { name: name.text, tasks: [], type: statement.connectorType } };
  return { kind: 'report', message: `Created the connector ${name.text}.`, entity };
}

export async function showConnectors(
  only: ConnectorSummary['type'] | undefined,
  options: EngineOptions,
): Promise<Report> {
  const found = ((await options.connectors?.list()) ?? []).filter(({ type }) => type === (only ?? type));
  const connectors = found.map(({ name, type, className, state }) => ({ name, type, className, state }));
  return { kind: 'report', entity: { '@type': 'connector_list', connectors }, table: tableOf(found) };
}

export async function showPlugins(options: EngineOptions): Promise<Report> {
  const plugins = (await options.connectors?.plugins()) ?? [];
  return {
    kind: 'report',
    entity: { '@type': 'connector_plugins_list', connectorsPlugins: plugins },
    table: { columns: ['class', 'type'], rows: plugins.map(({ className, type }) => [className, type.toUpperCase()]) },
  };
}

export async function describeConnector(name: Name, options: EngineOptions): Promise<Report> {
  const all = await connectorsOf(options).list();
  const found = findNamed(name, all);
  if (!found) throw unknownName('connector', name, all);
  const { type, className, state, trace, topics } = found;
  const tasks = found.tasks.map((id) => ({ id, state, trace }));
  const status = { name: found.name, connector: { state, trace }, tasks, type };
  const entity = { '@type': 'connector_description', connectorClass: className, status, sources: [], topics };
  return { kind: 'report', entity, table: tableOf([found]), message: trace };
}
