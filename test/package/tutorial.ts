import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestContext } from 'vitest';
import { BLOCKS } from '../docs/pages.ts';
import { freePort } from '../support/postgres.ts';

const PATIENCE = { timeout: 60_000, interval: 200 };

/** `…` stands for any text in a line, and alone for any lines. */
function patternOf(output: string) {
  const escaped = output.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`^${escaped.replace(/^…\n/gm, '(?:.*\\n)*').replace(/ *…/g, '.*')}$`);
}

/** Saves the tutorial's files and types its commands, in a folder where Millrace is installed. Only the ports differ. */
export async function followTutorial(cwd: string, env: NodeJS.ProcessEnv, { expect, onTestFinished }: TestContext) {
  const [port, httpPort] = [await freePort(), await freePort()];
  const type = (command: string) => {
    const line = command
      .replace(/millrace run \S+$/, `$& --port ${port} --http-port ${httpPort}`)
      .replace('millrace sql', `$& --url http://127.0.0.1:${httpPort}`)
      .replace('localhost:9092', `localhost:${port}`);
    const child = spawn('sh', ['-c', `exec 2>&1; ${line}`], { cwd, env, detached: true, stdio: 'pipe' });
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
    const ended = once(child, 'close').then(() => output);
    onTestFinished(() => stop(child));
    // npm warns of the machine's own settings.
    const own = (text: string) => text.replace(/^npm warn .*\n/gm, '');
    return { soFar: () => own(output), ended: ended.then(own) };
  };

  let isLive = false;
  for (const { language, text, file } of BLOCKS.filter(({ page }) => page === 'docs/tutorial.md')) {
    if (file) writeFileSync(join(cwd, file), text);
    if (language !== 'console') continue;
    for (const [, command, output] of text.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)) {
      const printed = patternOf(output!);
      if (/millrace run \S+$/.test(command!)) {
        await expect.poll(type(command!).soFar, PATIENCE).toMatch(printed);
        isLive = true;
      } else if (isLive) {
        // A test types faster than a running pipeline takes a new file.
        await expect.poll(() => type(command!).ended, PATIENCE).toMatch(printed);
      } else {
        expect(await type(command!).ended, command).toMatch(printed);
      }
    }
  }
  expect(isLive).toBe(true);
}

/** With its process group, since npx starts the command as a child. */
async function stop(child: ChildProcess) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  process.kill(-child.pid!, 'SIGKILL');
  await once(child, 'close');
}
