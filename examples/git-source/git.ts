// A source whose position is the last commit that it wrote. That commits with the rows, so each is written once.
import { execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ConfigError, defineSource, type PollResult, type SourceTable, type SourceTask, z } from 'millrace/connect';

const ROWS_PER_POLL = 1000;
const PAUSE_MS = 1000;

async function git(directory: string, repository: string, args: readonly string[]): Promise<string[]> {
  const options = { cwd: directory, maxBuffer: 2 ** 28 };
  const { stdout } = await promisify(execFile)('git', ['-C', repository, ...args], options);
  return stdout.split('\n').filter(Boolean);
}

function commitsTable(name: string): SourceTable {
  return {
    name,
    topic: name,
    kind: 'stream',
    key: ['hash'],
    timestamp: 'committed_at',
    columns: [
      { name: 'hash', type: { kind: 'STRING' } },
      { name: 'author', type: { kind: 'STRING' } },
      { name: 'committed_at', type: { kind: 'TIMESTAMP' } },
    ],
  };
}

export default defineSource({
  summary: "Reads the commits of a git repository's current branch, by first parents.",
  config: z.strictObject({ repository: z.string().describe('A folder in the repository.') }),

  async describe({ name, config, directory }): Promise<SourceTable[]> {
    await git(directory, config.repository, ['rev-parse', 'HEAD']).catch(() => {
      throw new ConfigError(['repository'], `${config.repository} is not in a git repository that has commits.`);
    });
    return [commitsTable(name)];
  },

  async open({ name, config, directory, output, state }): Promise<SourceTask> {
    const rows = await output(commitsTable(name));
    let last = state.get('last') as string | undefined;
    let unread: string[] = [];
    return {
      async poll(): Promise<PollResult> {
        if (unread.length === 0) {
          const log = ['log', '--first-parent', '--reverse', '--format=%H%x00%an%x00%ct'];
          unread = await git(directory, config.repository, [...log, last ? `${last}..HEAD` : 'HEAD', '--']);
        }
        for (const line of unread.splice(0, ROWS_PER_POLL)) {
          const [hash = '', author = '', seconds = ''] = line.split('\0');
          rows.write([hash, author, BigInt(seconds) * 1_000_000n]);
          last = hash;
        }
        return unread.length > 0 ? 'more' : 'caughtUp';
      },
      checkpoint: (): void => state.put('last', last ?? null),
      // An abort only ends the wait.
      wait: (signal: AbortSignal): Promise<void> => setTimeout(PAUSE_MS, undefined, { signal }).catch(() => {}),
      async close(): Promise<void> {},
    };
  },
});
