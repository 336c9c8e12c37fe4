import { expect, onTestFinished, test, vi } from 'vitest';
import { reportFailure } from '../../../app/cli/failure.ts';
import { printLine, setUpLogs, terminalLogger } from '../../../app/cli/terminal.ts';

test('text keeps the fields that a message needs and no control character, and JSON keeps to its level', async () => {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const written = () =>
    write.mock.calls
      .splice(0)
      .map(([text]) => text)
      .join('');
  terminalLogger.warn('Cannot compact orders-0', { reason: 'no space left', folder: 'orders-0', step: 'copy' });
  expect(written()).toBe('warning: Cannot compact orders-0 (reason: no space left)\n');
  reportFailure(new Error('no such name: \u001b[2J'));
  const report = written();
  expect(report).toMatch(/\n {4}at /);
  expect(report).not.toContain('\u001b');

  await setUpLogs({ logFormat: 'json', logLevel: 'warn' }, true);
  printLine('Running shop.');
  terminalLogger.warn('Careful.');
  expect(JSON.parse(written())).toMatchObject({ level: 'warn', message: 'Careful.' });
});
