import type { Random } from '../../../../core/platform/random.ts';

/** Seeded randomness, by the Small Fast Chaotic generator. */
export class Dice implements Random {
  #a = 0x9e3779b9;
  #b: number;
  #c = 0x243f6a88;
  #counter = 1;

  constructor(seed: number) {
    this.#b = seed | 0;
    for (let round = 0; round < 15; round++) this.fraction();
  }

  readonly fraction = (): number => {
    const result = (this.#a + this.#b + this.#counter++) | 0;
    this.#a = this.#b ^ (this.#b >>> 9);
    this.#b = (this.#c + (this.#c << 3)) | 0;
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + result) | 0;
    return (result >>> 0) / 2 ** 32;
  };

  readonly bytes = (count: number): Buffer => {
    const bytes = Buffer.alloc(count);
    for (let index = 0; index < count; index++) bytes[index] = this.between(0, 255);
    return bytes;
  };

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** Each order of magnitude is as likely as any other. */
  scaled(least: number, most: number): number {
    return least * (most / least) ** this.fraction();
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<const Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)]!;
  }

  /** Dice whose throws do not depend on how often these are thrown later. */
  fork(): Dice {
    return new Dice(this.between(0, 2 ** 32 - 1));
  }
}
