// Connectors by their `type`. Each loads on first use, with the libraries that it needs.
import type { SinkConnector, SourceConnector } from '../connector.ts';

export const SOURCE_TYPES: Readonly<Record<string, () => Promise<SourceConnector>>> = {
  file: async (): Promise<SourceConnector> => (await import('./file/source.ts')).fileSource,
  kafka: async (): Promise<SourceConnector> => (await import('./kafka/source.ts')).kafkaSource,
  postgres: async (): Promise<SourceConnector> => (await import('./postgres/polling/source.ts')).postgresSource,
  'postgres-cdc': async (): Promise<SourceConnector> => (await import('./postgres/cdc/source.ts')).postgresCdcSource,
};

export const SINK_TYPES: Readonly<Record<string, () => Promise<SinkConnector>>> = {
  file: async (): Promise<SinkConnector> => (await import('./file/sink.ts')).fileSink,
  postgres: async (): Promise<SinkConnector> => (await import('./postgres/sink/sink.ts')).postgresSink,
};
