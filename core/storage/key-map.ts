import { createHash } from 'node:crypto';
import { type ByteSpan, ByteWriter, spanOf } from '../common/bytes.ts';

/** Longer keys are kept as their SHA-256 and one more byte, which makes them longer than any that is kept whole. */
const MAX_WHOLE_KEY_BYTES = 32;
/** An offset and where the key is. */
const SLOT_BYTES = 12;
const MAX_LOAD = 0.75;

function shortened(key: ByteSpan): ByteSpan {
  if (key.end - key.start <= MAX_WHOLE_KEY_BYTES) return key;
  const digest = createHash('sha256').update(key.bytes.subarray(key.start, key.end)).digest();
  return spanOf(Buffer.concat([digest], MAX_WHOLE_KEY_BYTES + 1));
}

/** The last offset of each key, in flat arrays within a limit: half of it for slots, and half for keys. */
export class KeyMap {
  readonly #limitBytes: number;
  readonly #seed: number;
  /** Each key follows its length. Position 0 is unused, so that it can mean an empty slot. */
  readonly #keys: ByteWriter = new ByteWriter(256);
  readonly #positions: Uint32Array;
  readonly #offsets: Float64Array;
  #count: number = 0;

  /**
   * The slots are made once, since moving a million keys would hold up every request. The seed keeps a producer from
   * choosing keys that collide.
   */
  constructor(maxKeys: number, memoryBytes: number, seed: number) {
    this.#limitBytes = Math.max(memoryBytes / 2, 256);
    const slots = Math.min(Math.ceil(maxKeys / MAX_LOAD) + 1, Math.floor(this.#limitBytes / SLOT_BYTES));
    this.#positions = new Uint32Array(slots);
    this.#offsets = new Float64Array(slots);
    this.#seed = seed;
    this.#keys.end = 1;
  }

  /** False if the key is new and there is no room for it. */
  put(fullKey: ByteSpan, offset: number): boolean {
    const key = shortened(fullKey);
    const slot = this.#slotOf(key);
    if (this.#positions[slot] === 0) {
      if (this.#keys.end + 1 + key.end - key.start > this.#limitBytes) return false;
      if (this.#count + 1 > this.#positions.length * MAX_LOAD) return false;
      this.#positions[slot] = this.#keys.end;
      this.#keys.writeByte(key.end - key.start);
      this.#keys.writeSpan(key);
      this.#count++;
    }
    this.#offsets[slot] = offset;
    return true;
  }

  /** -1 if it is not known. */
  get(key: ByteSpan): number {
    const slot = this.#slotOf(shortened(key));
    return this.#positions[slot] === 0 ? -1 : (this.#offsets[slot] as number);
  }

  /** The key's slot, or the empty one where it belongs. */
  #slotOf({ bytes, start, end }: ByteSpan): number {
    let hash = this.#seed;
    for (let index = start; index < end; index++) {
      hash = Math.imul(hash ^ (bytes[index] as number), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    const keys = this.#keys.bytes;
    const slots = this.#positions.length;
    for (let slot = (hash >>> 1) % slots; ; slot = slot + 1 === slots ? 0 : slot + 1) {
      let position = this.#positions[slot] as number;
      if (position === 0) return slot;
      if (keys[position++] !== end - start) continue;
      let index = start;
      while (index < end && keys[position++] === bytes[index]) index++;
      if (index === end) return slot;
    }
  }
}
