import type { Duplex } from 'node:stream';
import type { Network } from '../../../../core/platform/network.ts';
import type { Dice } from './dice.ts';
import type { Process } from './process.ts';
import { Socket } from './socket.ts';
import type { World } from './world.ts';

export const MESSAGE_FAULTS = ['lost request', 'late request', 'repeated request', 'lost reply', 'late reply'] as const;
export type MessageFault = (typeof MESSAGE_FAULTS)[number];

interface Server {
  readonly process: Process;
  accept(socket: Duplex, remoteHost: string): void;
}

/** Made once: a stack trace for each connection would cost more than the connection. */
const RESET = Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' });
const REFUSED = Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });
const LONGEST_DELAY_MS = 2500;
export const JOIN_GROUP = 11;
export const SYNC_GROUP = 14;

interface Block {
  readonly untilMs: number;
  readonly onHeld: (() => void) | undefined;
}

/** Carries the bytes of Kafka's protocol between processes. Like TCP, a connection never reorders or leaves a gap. */
export class SimulatedNetwork {
  /** What can befall a message, and how often. */
  faults: readonly MessageFault[] = [];
  faultRate = 0;
  /** Told of each request by its API key. */
  watcher: ((apiKey: number, sender: Process) => void) | undefined;
  /** Shows a request in the trace, and gives what shows its reply. */
  describe: ((request: Buffer) => [string, (reply: Buffer) => string]) | undefined;
  readonly #world: World;
  readonly #dice: Dice;
  readonly #slowestMs: number;
  readonly #servers = new Map<string, Server>();
  /** Until when nothing gets from one host to another, by `from>to`. Either can be `*`. */
  readonly #blocked = new Map<string, Block>();
  /** Those that have asked to join a group, and have not been sent their assignment. */
  readonly #joining = new Set<Process>();
  #connections = 0;
  #lastRequestMs = 0;

  constructor(world: World) {
    this.#world = world;
    this.#dice = world.dice.fork();
    this.#slowestMs = this.#dice.pick([0.5, 3, 10]);
  }

  get isRebalancing(): boolean {
    return [...this.#joining].some(({ alive }) => alive);
  }

  block(from: string, to: string, durationMs: number, onHeld?: () => void): void {
    const [link, untilMs] = [`${from}>${to}`, this.#world.nowMs + durationMs];
    if (untilMs > (this.#blocked.get(link)?.untilMs ?? 0)) this.#blocked.set(link, { untilMs, onHeld });
    this.#expect(durationMs);
  }

  /** Blocks the links. That counts as a fault once it holds something up. */
  partition(links: readonly (readonly [from: string, to: string])[], durationMs: number): void {
    let isNoticed = false;
    const onHeld = (): void => {
      if (isNoticed) return;
      isNoticed = true;
      this.#world.strike('network partition', 'network', `${links.map((link) => link.join('>'))} for ${durationMs} ms`);
    };
    for (const [from, to] of links) this.block(from, to, durationMs, onHeld);
  }

  /** How long something that is sent now takes to arrive. */
  latencyMs(from: string, to: string): number {
    let untilMs = 0;
    if (this.#blocked.size > 0) {
      for (const link of [`${from}>${to}`, `${from}>*`, `*>${to}`]) {
        const block = this.#blocked.get(link);
        if (!block || block.untilMs <= this.#world.nowMs) continue;
        untilMs = Math.max(untilMs, block.untilMs);
        block.onHeld?.();
      }
    }
    return Math.max(0, untilMs - this.#world.nowMs) + this.#dice.scaled(0.1, this.#slowestMs);
  }

  /** Whether the fault befalls the message that a process is sending. */
  strikes(fault: MessageFault, sender: Process, detail = ''): boolean {
    if (!this.#befalls(fault)) return false;
    this.#world.strike(fault, sender.name, detail);
    return true;
  }

  lateMs(fault: MessageFault, sender: Process, detail = ''): number {
    if (!this.strikes(fault, sender, detail)) return 0;
    const lateMs = this.#dice.scaled(20, LONGEST_DELAY_MS);
    this.#expect(lateMs);
    return lateMs;
  }

  /** For `World.until`. */
  busy(): string | undefined {
    return this.#world.nowMs <= this.#lastRequestMs ? 'a request is still on its way' : undefined;
  }

  /** The network as one process has it. */
  attach(process: Process): Network {
    return {
      connect: (host, port) => this.#connect(process, host, port),
      listen: async (_host, port, accept) => {
        const address = `${process.machine.host}:${port}`;
        if (process.alive) this.#servers.set(address, { process, accept });
        return { port, close: async () => void (process.alive && this.#servers.delete(address)) };
      },
    };
  }

  #befalls(fault: MessageFault): boolean {
    return this.faultRate > 0 && this.faults.includes(fault) && this.#dice.chance(this.faultRate);
  }

  #expect(delayMs: number): void {
    this.#lastRequestMs = Math.max(this.#lastRequestMs, this.#world.nowMs + delayMs + 100);
  }

  #accept(host: string, port: number, remoteHost: string): Socket | undefined {
    const server = this.#servers.get(`${host}:${port}`);
    if (!server?.process.alive) return undefined;
    const socket = new Socket(server.process);
    socket.on('error', () => {});
    server.process.after(0, () => server.accept(socket, remoteHost));
    return socket;
  }

  #connect(process: Process, host: string, port: number): Socket {
    const [world, dice, from] = [this.#world, this.#dice, process.machine.host];
    const client = new Socket(process);
    const server = process.alive ? this.#accept(host, port, from) : undefined;
    if (!server) {
      client.receive(REFUSED, this.latencyMs(host, from));
      return client;
    }
    const name = `#${++this.#connections}`;
    const replies = new Map<number, (reply: Buffer) => string>();
    let isCut = false;
    let syncCorrelationId: number | undefined;
    /** Each end learns of it sooner or later. */
    const cut = (): void => {
      isCut = true;
      for (const socket of [client, server]) socket.receive(RESET, dice.scaled(1, LONGEST_DELAY_MS));
    };
    const deliver = (frame: Buffer, socket: Socket, delayMs: number): void => {
      const split = dice.chance(0.02) ? dice.between(1, frame.length - 1) : 0;
      if (split > 0) socket.receive(frame.subarray(0, split), delayMs);
      socket.receive(frame.subarray(split), delayMs);
    };
    client.onFrame = (frame) => {
      if (this.describe) {
        const [text, describeReply] = this.describe(frame);
        replies.set(frame.readInt32BE(8), describeReply);
        world.trace?.(process.name, `${name} > ${host} ${text}`);
      }
      const apiKey = frame.readInt16BE(4);
      if (apiKey === JOIN_GROUP) this.#joining.add(process);
      if (apiKey === SYNC_GROUP) syncCorrelationId = frame.readInt32BE(8);
      this.watcher?.(apiKey, process);
      if (isCut) return;
      if (this.strikes('lost request', process, name)) return cut();
      if (this.#befalls('repeated request')) this.#repeat(Buffer.from(frame), from, host, port);
      deliver(frame, server, this.latencyMs(from, host) + this.lateMs('late request', process, name));
    };
    server.onFrame = (frame) => {
      world.trace?.(server.process.name, `${name} < ${process.name} ${replies.get(frame.readInt32BE(4))?.(frame)}`);
      if (isCut) return;
      if (this.strikes('lost reply', server.process, name)) return cut();
      if (frame.readInt32BE(4) === syncCorrelationId) this.#joining.delete(process);
      deliver(frame, client, this.latencyMs(host, from) + this.lateMs('late reply', server.process, name));
    };
    const silenceMs = (silently: boolean): number => (silently ? dice.scaled(5, LONGEST_DELAY_MS) : 0);
    client.onEnd = (silently) => server.receive(RESET, this.latencyMs(from, host) + silenceMs(silently));
    server.onEnd = (silently) => client.receive(RESET, this.latencyMs(host, from) + silenceMs(silently));
    return client;
  }

  /** A copy of a request arrives later on a connection of its own, as from a proxy that tries again. */
  #repeat(frame: Buffer, from: string, host: string, port: number): void {
    const delayMs = this.#dice.scaled(1, 1000);
    this.#expect(delayMs);
    this.#world.scheduler.after(delayMs, () => {
      const socket = this.#accept(host, port, from);
      if (!socket) return;
      this.#world.strike('repeated request', from, `> ${host} ${this.describe?.(frame)[0]}`);
      socket.receive(frame, 0.1);
      socket.receive(RESET, 50);
    });
  }
}
