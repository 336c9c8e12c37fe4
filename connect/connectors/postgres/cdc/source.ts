import { defineSource, type SourceConnector, type SourceSetup, type SourceTable } from '../../../connector.ts';
import { checkChoice, chooseTables, listTables, readTables } from '../catalog.ts';
import { TypeCatalog } from '../column-types.ts';
import { checkUrl, Database } from '../database.ts';
import { refuseSharedNames, sourceTableOf } from '../source-tables.ts';
import { type CdcConfig, cdcConfig, replicationNames } from './config.ts';
import { destroyCapture } from './destroy.ts';
import { envelopeTable } from './envelope.ts';
import { checkReadable, checkServer, checkTables, keyOf } from './preflight.ts';
import { sentColumns } from './table-progress.ts';
import { CdcTask } from './task.ts';
import { unfitTables } from './unfit-tables.ts';

export const postgresCdcSource: SourceConnector<CdcConfig> = defineSource({
  summary: 'Reads a snapshot of Postgres tables, and then every change to them.',
  config: cdcConfig,
  transactions: true,

  async describe({ name, config, offline, pipeline }: SourceSetup<CdcConfig>): Promise<SourceTable[]> {
    checkUrl(config.url);
    if (offline) return [];
    return Database.using(config.url, async (database) => {
      await checkServer(database);
      const listed = await listTables(database);
      checkChoice(listed, config);
      const chosen = await readTables(database, new TypeCatalog(database), chooseTables(listed, config));
      const publication = pipeline && replicationNames(config, pipeline, name).publication;
      const unfit = publication ? await unfitTables(database, { name, config }, publication, chosen) : new Map();
      const definitions = unfit.size < chosen.length ? chosen.filter((table) => !unfit.has(table)) : chosen;
      checkTables(definitions);
      await checkReadable(database, definitions);
      const tables = definitions.map((table) => sourceTableOf(name, table, sentColumns(table), keyOf(table)));
      refuseSharedNames(tables);
      return config.envelope === 'row' ? tables : tables.map(envelopeTable);
    });
  },

  newTablesIntervalMs: (config: CdcConfig): number | undefined => config.newTablesInterval,
  open: CdcTask.open,
  destroy: destroyCapture,
});
