// The endpoints that take one JSON object. They only translate: the rules are the engine's.
import type { ServerResponse } from 'node:http';
import { PROTOCOL_VERSION } from '../../../sql/client/protocol.ts';
import { splitStatements } from '../../../sql/client/text.ts';
import { type Result, type Rows, rowsOfReport } from '../../../sql/engine/results.ts';
import type { SqlService } from '../../../sql/engine/service.ts';
import { HttpError } from '../api.ts';
import { ksqlError, statusOf } from './errors.ts';
import { type Layout, ownLayout, QUERY, QUERY_STREAM } from './layouts.ts';
import { type Body, badRequest, sessionOf, textField } from './request.ts';
import { DELIMITED, type Framing, JSON_ARRAY, JSON_LINES, sendJson, sendRows } from './respond.ts';

export type Endpoint = (engine: SqlService, body: Body, response: ServerResponse) => Promise<void> | void;

const QUERY_START = /^[\s(]*(?:SELECT|WITH|PRINT)\b/i;

export function framingOf({ req: { headers } }: ServerResponse, fallback: Framing): Framing {
  const { accept = '' } = headers;
  return accept.includes('delimited') ? DELIMITED : accept.includes('json') ? JSON_ARRAY : fallback;
}

export const runStatements: Endpoint = async (engine, body, response) => {
  const statements = splitStatements(textField(body, 'ksql')).map(({ text }) => text);
  const session = sessionOf(body);
  const entities: unknown[] = [];
  const refuse = (error: unknown, statementText: string): void =>
    sendJson(response, statusOf(error), { ...ksqlError(error), statementText, entities });
  const query = statements.find((statement) => QUERY_START.test(statement));
  if (query) return refuse(new HttpError(40002, 'Send SELECT and PRINT to /query or /query-stream.'), query);
  for (const statementText of statements) {
    try {
      const result = await engine.run(statementText, session);
      if (result.kind !== 'report') await result.close();
      else if (result.entity) entities.push({ ...result.entity, statementText, warnings: [] });
    } catch (error) {
      return refuse(error, statementText);
    }
  }
  sendJson(response, 200, entities);
};

function queryEndpoint(field: string, layout: Layout, fallback: Framing): Endpoint {
  return (engine, body, response) => {
    const sql = textField(body, field);
    if (!QUERY_START.test(sql) && !QUERY_START.test(splitStatements(sql)[0]?.text ?? '')) {
      throw badRequest('This endpoint takes one SELECT or PRINT. Send other statements to /ksql.');
    }
    const framing = framingOf(response, fallback);
    const result = engine.run(sql, sessionOf(body));
    if (!(result instanceof Promise)) return sendRows(response, result as Rows, layout, framing);
    return result.then((rows) => sendRows(response, rows as Rows, layout, framing));
  };
}

export const query: Endpoint = queryEndpoint('ksql', QUERY, JSON_ARRAY);
export const queryStream: Endpoint = queryEndpoint('sql', QUERY_STREAM, DELIMITED);

export const closeQuery: Endpoint = async (engine, body, response) => {
  const queryId = textField(body, 'queryId');
  if (!(await engine.closeQuery(queryId))) throw badRequest(`No push query has the id ${JSON.stringify(queryId)}.`);
  response.writeHead(200, { 'content-length': 0 }).end();
};

export const tablePage: Endpoint = async (engine, body, response) =>
  sendJson(response, 200, await engine.tablePage(body));

export const ownStatement: Endpoint = async (engine, body, response) => {
  const { version, parameters = [] } = body;
  if (version !== PROTOCOL_VERSION) {
    throw badRequest(`This server speaks version ${PROTOCOL_VERSION} of /sql. Use a client of the same release.`);
  }
  if (!Array.isArray(parameters)) throw badRequest('The field "parameters" must be an array.');
  const session = sessionOf(body);
  const stored = (): string => JSON.stringify([[...session.properties], [...session.variables]]);
  const before = stored();
  const result: Result = await engine.run(textField(body, 'sql'), session, parameters);
  if (result.kind !== 'report') return sendRows(response, result, ownLayout(), JSON_LINES);
  const after = {
    properties: Object.fromEntries(session.properties),
    variables: Object.fromEntries(session.variables),
  };
  const layout = ownLayout({
    kind: 'report',
    message: result.message,
    session: stored() === before ? undefined : after,
  });
  return sendRows(response, rowsOfReport(result), layout, JSON_LINES);
};
