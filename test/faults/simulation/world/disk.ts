import type { Disk, DiskFile } from '../../../../core/platform/disk.ts';
import type { Dice } from './dice.ts';
import { File, Folder, type Inode } from './inodes.ts';
import type { Process } from './process.ts';
import type { World } from './world.ts';

export type DiskOperation = 'create' | 'write' | 'truncate' | 'rename' | 'remove' | 'sync' | 'synced';

function systemError(code: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}

/** One machine's disk. It outlasts processes, and loses what is not synced when the power goes. */
export class SimulatedDisk {
  root = new Folder();
  /** How much files can still grow. */
  freeBytes = Number.POSITIVE_INFINITY;
  /** Makes the next sync of a file or folder fail, and is told of that. */
  onFailedSync: (() => void) | undefined;
  /** Told before each change, and at the end of each sync. It may kill the process. */
  watcher: ((operation: DiskOperation, path: string) => void) | undefined;
  /** Told of the same, before the watcher is. */
  onOperation: ((operation: DiskOperation, path: string) => void) | undefined;
  onShortened: ((path: string) => void) | undefined;
  readonly #world: World;
  readonly #host: string;
  readonly #dice: Dice;
  readonly #slowestMs: number;
  readonly #locks = new Map<string, Process>();

  constructor(world: World, host: string) {
    this.#world = world;
    this.#host = host;
    this.#dice = world.dice.fork();
    this.#slowestMs = this.#dice.pick([0.5, 3, 12]);
  }

  losePower(): void {
    const dice = this.#dice;
    const note = (what: Parameters<World['count']>[0]): void => this.#world.count(what);
    this.root.losePower({ dice, survival: dice.pick([0, 0.5, 0.9]), sectorBytes: dice.pick([64, 512]), note });
  }

  erase(): void {
    this.root = new Folder();
  }

  /** The disk as one process has it. */
  mount(process: Process): Disk {
    const begin = (operation: DiskOperation, path: string): void => {
      if (process.alive) this.onOperation?.(operation, path);
      if (process.alive) this.watcher?.(operation, path);
      if (!process.alive) throw systemError('ESRCH', path);
      this.#world.trace?.(process.name, `disk: ${operation} ${path}`);
    };
    const wait = (): Promise<void> => process.sleep(this.#dice.scaled(0.05, this.#slowestMs));
    const sync = async (inode: Inode, path: string): Promise<void> => {
      begin('sync', path);
      const { mark } = inode.unsynced;
      await wait();
      const { onFailedSync } = this;
      if (onFailedSync) {
        this.onFailedSync = undefined;
        if (inode instanceof File) inode.failSync(mark);
        this.#world.strike('failed sync', this.#host, path);
        onFailedSync();
        throw systemError('EIO', path);
      }
      inode.sync(mark);
      begin('synced', path);
    };
    const create = <Made extends Inode>(path: string, inode: Made): Made => {
      begin('create', path);
      const [folder, name] = this.#parentOf(path);
      if (this.freeBytes <= 0 && this.#dice.chance(0.5)) throw this.#full(path);
      folder.change([name, inode]);
      return inode;
    };
    return {
      open: (path, mode) => {
        const file = this.#find(path) ?? (mode === 'create' ? create(path, new File()) : undefined);
        if (!(file instanceof File)) throw systemError(file ? 'EISDIR' : 'ENOENT', path);
        return this.#handle(file, path, begin, () => sync(file, path));
      },
      sizeOf: (path) => {
        const inode = this.#find(path);
        return inode && (inode instanceof File ? inode.cached.size : 4096);
      },
      list: (path) => {
        const folder = this.#find(path);
        return folder instanceof Folder ? [...folder.cached.keys()].sort() : undefined;
      },
      makeFolder: (path) => void (this.#find(path) ?? create(path, new Folder())),
      rename: (from, to) => {
        begin('rename', to);
        const [[source, oldName], [target, newName]] = [this.#parentOf(from), this.#parentOf(to)];
        const inode = source.cached.get(oldName);
        if (!inode) throw systemError('ENOENT', from);
        if (source !== target) throw systemError('EXDEV', to);
        this.#free(target.cached.get(newName));
        source.change([oldName], [newName, inode]);
      },
      remove: async (path) => {
        await wait();
        begin('remove', path);
        const inode = this.#find(path);
        if (!inode) return;
        const [folder, name] = this.#parentOf(path);
        if (inode instanceof Folder) for (const child of [...inode.cached.keys()]) this.#unlink(inode, child);
        this.#unlink(folder, name);
      },
      syncFolder: async (path) => {
        const folder = this.#find(path);
        if (!folder) throw systemError('ENOENT', path);
        await sync(folder, path);
      },
      tryLock: (path) => {
        if (this.#locks.get(path)?.alive) return undefined;
        if (!this.#find(path)) create(path, new File());
        if (process.alive) this.#locks.set(path, process);
        return { release: () => void (this.#locks.get(path) === process && this.#locks.delete(path)) };
      },
    };
  }

  #handle(
    file: File,
    path: string,
    begin: (operation: DiskOperation, path: string) => void,
    sync: () => Promise<void>,
  ): DiskFile {
    let isOpen = true;
    const use = (): File => {
      if (!isOpen) throw systemError('EBADF', path);
      return file;
    };
    return {
      read: (target, position) => {
        const { content } = use().cached;
        return position >= content.length ? 0 : content.copy(target, 0, position);
      },
      write: (source, position) => {
        begin('write', path);
        const { size } = use().cached;
        const count = Math.min(source.length, size + this.freeBytes - position);
        if (count <= 0 && source.length > 0) throw this.#full(path);
        file.write(source.subarray(0, count), position);
        this.freeBytes -= file.cached.size - size;
        return count;
      },
      truncate: (sizeBytes) => {
        begin('truncate', path);
        this.freeBytes += Math.max(0, use().cached.size - sizeBytes);
        if (sizeBytes < file.cached.size) this.onShortened?.(path);
        file.truncate(sizeBytes);
      },
      sync: () => use() && sync(),
      close: () => {
        isOpen = false;
      },
    };
  }

  #full(path: string): Error {
    this.#world.strike('full disk', this.#host, path);
    return systemError('ENOSPC', path);
  }

  #unlink(folder: Folder, name: string): void {
    this.#free(folder.cached.get(name));
    folder.change([name]);
  }

  #free(inode: Inode | undefined): void {
    if (inode instanceof File) this.freeBytes += inode.cached.size;
  }

  #find(path: string): Inode | undefined {
    let inode: Inode | undefined = this.root;
    for (const name of path.split('/')) if (name) inode = inode instanceof Folder ? inode.cached.get(name) : undefined;
    return inode;
  }

  #parentOf(path: string): [Folder, string] {
    const slash = path.lastIndexOf('/');
    const folder = this.#find(path.slice(0, slash));
    if (!(folder instanceof Folder)) throw systemError('ENOENT', path);
    return [folder, path.slice(slash + 1)];
  }
}
