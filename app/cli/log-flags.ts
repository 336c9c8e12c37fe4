import type { Place } from '../pipeline/workspace.ts';

export interface LogFlags {
  readonly data?: string;
  readonly bootstrapServer?: string;
  readonly commandConfig?: string;
}

/** The flags win over the file of client properties, and that over the pipeline's keys. */
export async function placeByFlags(
  declared: Place,
  { data, bootstrapServer, commandConfig }: LogFlags,
): Promise<Place> {
  const given =
    commandConfig && (await (await import('./kafka/client-properties.ts')).readCommandConfig(commandConfig));
  return {
    name: declared.name,
    dataDirectory: data ?? declared.dataDirectory,
    connection: {
      ...declared.connection,
      ...given,
      ...(bootstrapServer !== undefined && { bootstrap: bootstrapServer }),
    },
  };
}
