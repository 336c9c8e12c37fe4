import { suggestName } from '../../../core/common/nearest.ts';
import { strayLineWarning } from '../../../core/protocol/security/properties.ts';
import { parsePairs, readExactProperties } from '../properties.ts';
import { terminalLogger } from '../terminal.ts';
import { naturalNumber, wrongCall } from './usage.ts';

export type Properties = Readonly<Record<string, string | undefined>>;

/** Those of a file, under those of the command line. */
export async function givenProperties(file: string | undefined, pairs?: readonly string[]): Promise<Properties> {
  return { ...(file === undefined ? {} : await readExactProperties(file)), ...parsePairs(pairs) };
}

/** The last part of a Java class's name, which stayed the same as Kafka moved its classes between packages. */
export function simpleName(className: string): string {
  return className.trim().replace(/^.*[.$]/, '');
}

/** Properties that remember which of them were read, so that none is passed over in silence. */
export class PropertySet {
  readonly #kind: string;
  readonly #values: Map<string, string> = new Map();
  readonly #read: Set<string> = new Set();

  /** Later layers win. */
  constructor(kind: string, ...layers: readonly Properties[]) {
    this.#kind = kind;
    for (const [name, value] of layers.flatMap(Object.entries)) if (value !== undefined) this.#values.set(name, value);
  }

  get names(): string[] {
    return [...this.#values.keys()];
  }

  /** With its spaces, which count in a separator. */
  exact(name: string): string | undefined {
    this.#read.add(name);
    return this.#values.get(name);
  }

  text(name: string): string | undefined {
    return this.exact(name)?.trim();
  }

  number(name: string): number | undefined {
    const text = this.text(name);
    return text === undefined ? undefined : naturalNumber(text, `The ${this.#kind} property ${name}`);
  }

  boolean(name: string): boolean | undefined {
    return this.choice(name, { true: true, false: false });
  }

  choice<Value>(name: string, choices: Readonly<Record<string, Value>>): Value | undefined {
    const text = this.text(name);
    return text === undefined ? undefined : this.pick(name, text, choices);
  }

  /** One of Kafka's own classes, by its simple name. */
  javaClass<Value>(name: string, choices: Readonly<Record<string, Value>>): Value | undefined {
    const text = this.text(name);
    return text === undefined ? undefined : this.pick(name, simpleName(text), choices);
  }

  pick<Value>(name: string, text: string, choices: Readonly<Record<string, Value>>): Value {
    const found = Object.entries(choices).find(([choice]) => choice.toLowerCase() === text.toLowerCase());
    if (found) return found[1];
    throw wrongCall(`The ${this.#kind} property ${name} cannot be "${text}".`, suggestName(text, Object.keys(choices)));
  }

  /** For a property that was read, but whose value cannot be honoured. */
  disregard(name: string): void {
    this.#read.delete(name);
  }

  /** Values are left out, since they may be passwords. */
  warnOfUnread(): void {
    for (const name of this.names) {
      if (this.#read.has(name)) continue;
      terminalLogger.warn(strayLineWarning(name) ?? `The ${this.#kind} property ${name} has no effect here.`);
    }
  }
}
