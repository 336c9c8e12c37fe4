// The stored statements, for commands that work while no server runs.
import { CommandLog } from './command-log.ts';
import type { EngineOptions } from './service.ts';
import { EngineState } from './state.ts';

export async function readStoredState(options: EngineOptions): Promise<EngineState> {
  const state = new EngineState(options);
  await new CommandLog(options, async (commands) => {
    for (const command of commands) state.apply(command);
  }).catchUp();
  return state;
}
