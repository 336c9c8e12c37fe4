import { expect, test } from 'vitest';
import type { Disk } from '../../../../core/platform/disk.ts';
import { SimulatedDisk } from './disk.ts';
import { Process } from './process.ts';
import { World } from './world.ts';

const [OLD, NEW] = [Buffer.alloc(1024, 'o'), Buffer.alloc(1024, 'n')];

function stateOf(disk: Disk, path: string): string {
  const size = disk.sizeOf(path);
  if (size === undefined) return 'missing';
  const content = Buffer.alloc(size);
  disk.open(path, 'existing').read(content, 0);
  return content.equals(OLD) ? 'old' : content.equals(NEW) ? 'new' : 'torn';
}

/** What `/a` and `/b` can be after the work and a power loss. At first `/a` is old and durable. */
async function statesAfter(work: (disk: Disk, device: SimulatedDisk) => unknown): Promise<string[]> {
  const states = new Set<string>();
  for (let seed = 1; seed <= 200; seed++) {
    const world = new World(seed);
    const device = new SimulatedDisk(world, 'host');
    const disk = device.mount(new Process(world, { host: 'host', clockErrorMs: 0 }, 'process'));
    await world.run(async () => {
      await written(disk, '/a', OLD).sync();
      await disk.syncFolder('/');
      await work(disk, device);
    });
    expect(world.failures).toEqual([]);
    device.losePower();
    states.add(`${stateOf(disk, '/a')} ${stateOf(disk, '/b')}`);
  }
  return [...states].sort();
}

function written(disk: Disk, path: string, bytes: Buffer) {
  const file = disk.open(path, 'create');
  file.write(bytes, 0);
  return file;
}

const ANY_CONTENT = ['new missing', 'old missing', 'torn missing'];

test.each<[string, Parameters<typeof statesAfter>[0], string[]]>([
  ['a synced write stays', (disk) => written(disk, '/a', NEW).sync(), ['new missing']],
  ['an unsynced write is kept, dropped or torn', (disk) => written(disk, '/a', NEW), ANY_CONTENT],
  ["a folder's sync does not cover its files", (disk) => written(disk, '/a', NEW) && disk.syncFolder('/'), ANY_CONTENT],
  ["a file's sync does not cover its name", (disk) => written(disk, '/b', NEW).sync(), ['old missing', 'old new']],
  ['a rename happens whole or not at all', (disk) => disk.rename('/a', '/b'), ['missing old', 'old missing']],
  ['a removed file can come back', (disk) => disk.remove('/a'), ['missing missing', 'old missing']],
  [
    'a sync does not cover what is written while it runs',
    (disk) => Promise.all([disk.open('/a', 'existing').sync(), written(disk, '/a', NEW)]),
    ANY_CONTENT,
  ],
  [
    'a second sync does not make up for one that failed',
    async (disk, device) => {
      device.onFailedSync = () => {};
      const file = written(disk, '/a', NEW);
      await expect(file.sync()).rejects.toThrow('EIO');
      await file.sync();
      expect(stateOf(disk, '/a')).toBe('new');
    },
    ['old missing'],
  ],
  [
    "a folder's sync can fail",
    async (disk, device) => {
      device.onFailedSync = () => {};
      disk.rename('/a', '/b');
      await expect(disk.syncFolder('/')).rejects.toThrow('EIO');
    },
    ['missing old', 'old missing'],
  ],
])('at a power loss, %s', async (_, work, expected) => {
  expect(await statesAfter(work)).toEqual(expected);
});
