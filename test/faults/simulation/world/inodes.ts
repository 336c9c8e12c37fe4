// Files and folders, each as the page cache has it and as the device has it, with the changes in between.
import type { Dice } from './dice.ts';

class Bytes {
  #buffer: Buffer = Buffer.alloc(0);
  size = 0;

  get content(): Buffer {
    return this.#buffer.subarray(0, this.size);
  }

  resize(size: number): void {
    if (size > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(size, 2 * this.#buffer.length, 256));
      this.#buffer.copy(larger, 0, 0, this.size);
      this.#buffer = larger;
    }
    if (size > this.size) this.#buffer.fill(0, this.size, size);
    this.size = size;
  }

  write(bytes: Uint8Array, position: number): void {
    if (position + bytes.length > this.size) this.resize(position + bytes.length);
    this.#buffer.set(bytes, position);
  }
}

/** Changes that no sync has covered yet. A sync covers those made before it began. */
class Unsynced<Change> {
  readonly #changes: Change[] = [];
  #taken = 0;

  get mark(): number {
    return this.#taken + this.#changes.length;
  }

  add(change: Change): void {
    this.#changes.push(change);
  }

  some(matches: (change: Change) => boolean): boolean {
    return this.#changes.some(matches);
  }

  take(mark: number = this.mark): Change[] {
    const changes = this.#changes.splice(0, Math.max(0, mark - this.#taken));
    this.#taken += changes.length;
    return changes;
  }
}

export interface PowerLoss {
  readonly dice: Dice;
  /** The chance of each unsynced sector, size and name to have reached the device. */
  readonly survival: number;
  readonly sectorBytes: number;
  note(what: 'unsynced write dropped' | 'unsynced write torn' | 'unsynced name dropped'): void;
}

/** With no bytes, it cuts the file at the position. */
interface FileChange {
  readonly position: number;
  readonly bytes?: Buffer;
}

export class File {
  cached = new Bytes();
  readonly stored = new Bytes();
  readonly unsynced = new Unsynced<FileChange>();
  /** Its size after each sync. */
  readonly syncedSizes: number[] = [];
  /** The bits that are wrong, by position. A write over one mends it. */
  readonly #flipped = new Map<number, number>();

  write(bytes: Uint8Array, position: number): void {
    this.cached.write(bytes, position);
    this.unsynced.add({ position, bytes: Buffer.from(bytes) });
  }

  truncate(size: number): void {
    this.cached.resize(size);
    this.unsynced.add({ position: size });
  }

  sync(mark: number): void {
    for (const change of this.unsynced.take(mark)) this.#store(change);
    this.syncedSizes.push(this.stored.size);
  }

  /** As Linux does: the pages count as clean, and can still be read until the cache lets go of them. */
  failSync(mark: number): void {
    for (const change of this.unsynced.take(mark)) if (!change.bytes) this.#store(change);
  }

  losePower({ dice, survival, sectorBytes, note }: PowerLoss): void {
    for (const { position, bytes } of this.unsynced.take()) {
      if (!bytes) {
        if (dice.chance(survival)) this.#store({ position });
        continue;
      }
      const end = position + bytes.length;
      let keptBytes = 0;
      for (let from = position, to = 0; from < end; from = to) {
        to = Math.min(end, from - (from % sectorBytes) + (bytes.length > 32_768 ? 32_768 : sectorBytes));
        if (!dice.chance(survival)) continue;
        this.#store({ position: from, bytes: bytes.subarray(from - position, to - position) });
        keptBytes += to - from;
      }
      // The size can arrive without the data, and then shows zeros or whatever the blocks held before.
      if (end > this.stored.size && dice.chance(survival)) {
        const missingBytes = end - this.stored.size;
        if (missingBytes < 4096 && dice.chance(0.5)) this.stored.write(dice.bytes(missingBytes), this.stored.size);
        else this.stored.resize(end);
      }
      if (keptBytes < bytes.length) note(keptBytes === 0 ? 'unsynced write dropped' : 'unsynced write torn');
    }
    this.cached = new Bytes();
    this.cached.write(this.stored.content, 0);
  }

  /** Whether the device has this byte, and nothing is about to replace it. */
  isSettled(position: number): boolean {
    const covers = ({ position: from, bytes }: FileChange): boolean =>
      position >= from && (!bytes || position < from + bytes.length);
    return !this.unsynced.some(covers) && this.cached.content[position] === this.stored.content[position];
  }

  flip(position: number, mask: number): void {
    this.#flipped.set(position, mask ^ (this.#flipped.get(position) ?? 0));
    this.#toggle(position, mask);
  }

  /** As an operator does who restores the file from a backup. */
  mend(): void {
    for (const [position, mask] of this.#flipped) this.#toggle(position, mask);
    this.#flipped.clear();
  }

  #toggle(position: number, mask: number): void {
    const wasSame = this.cached.content[position] === this.stored.content[position];
    this.stored.content[position]! ^= mask;
    if (wasSame) this.cached.content[position]! ^= mask;
  }

  #store({ position, bytes }: FileChange): void {
    for (const flipped of this.#flipped.keys()) {
      if (flipped >= position && (!bytes || flipped < position + bytes.length)) this.#flipped.delete(flipped);
    }
    if (bytes) this.stored.write(bytes, position);
    else this.stored.resize(position);
  }
}

export type Inode = File | Folder;
/** Names that change together, as in a rename. With no inode, the name is removed. */
type FolderChange = readonly (readonly [name: string, inode?: Inode])[];

function apply(entries: Map<string, Inode>, change: FolderChange): void {
  for (const [name, inode] of change) {
    if (inode) entries.set(name, inode);
    else entries.delete(name);
  }
}

export class Folder {
  cached = new Map<string, Inode>();
  readonly #stored = new Map<string, Inode>();
  readonly unsynced = new Unsynced<FolderChange>();

  change(...change: FolderChange): void {
    apply(this.cached, change);
    this.unsynced.add(change);
  }

  sync(mark: number): void {
    for (const change of this.unsynced.take(mark)) apply(this.#stored, change);
  }

  losePower(loss: PowerLoss): void {
    for (const change of this.unsynced.take()) {
      if (loss.dice.chance(loss.survival)) apply(this.#stored, change);
      else loss.note('unsynced name dropped');
    }
    this.cached = new Map(this.#stored);
    for (const inode of this.cached.values()) inode.losePower(loss);
  }

  *files(path = ''): Generator<[string, File]> {
    for (const [name, inode] of this.cached) {
      if (inode instanceof File) yield [`${path}/${name}`, inode];
      else yield* inode.files(`${path}/${name}`);
    }
  }
}
