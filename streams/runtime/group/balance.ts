// Decides where tasks belong. It is a pure function of what the members hold, so any leader gives the same answer.

export interface TaskOutline {
  readonly id: string;
  readonly stage: string;
  readonly isStateful: boolean;
}

export interface Holder {
  /** Assigned to it now, whether it has started them or not. */
  readonly owned: ReadonlySet<string>;
  readonly running: ReadonlySet<string>;
  readonly warm: ReadonlySet<string>;
  readonly stored: ReadonlySet<string>;
}

interface Load<Member> {
  readonly member: Member;
  readonly tasks: Set<TaskOutline>;
  readonly byStage: Map<string, number>;
}

/** How little it costs the member to run the task. Each fact outweighs all those after it. */
export function affinity({ running, warm, stored, owned }: Holder, { id }: TaskOutline): number {
  if (running.has(id)) return 8;
  return (warm.has(id) ? 4 : 0) + (stored.has(id) ? 2 : 0) + (owned.has(id) ? 1 : 0);
}

/** The first of those with the highest score, which is compared item by item. */
export function best<Item>(items: Iterable<Item>, score: (item: Item) => readonly number[]): Item | undefined {
  let found: { readonly item: Item; readonly score: readonly number[] } | undefined;
  for (const item of items) {
    const own = score(item);
    const lead = own.map((value, index) => value - (found?.score[index] ?? 0)).find(Boolean) ?? 0;
    if (!found || lead > 0) found = { item, score: own };
  }
  return found?.item;
}

function countOf({ byStage }: Load<Holder>, { stage }: TaskOutline): number {
  return byStage.get(stage) ?? 0;
}

function add(load: Load<Holder>, task: TaskOutline): void {
  load.tasks.add(task);
  load.byStage.set(task.stage, countOf(load, task) + 1);
}

/** Makes the cheapest move that evens out a stage, or else the totals without harm to a stage. */
function relieve(loads: readonly Load<Holder>[]): boolean {
  let move: { giver: Load<Holder>; taker: Load<Holder>; task: TaskOutline; cost: number; gap: number } | undefined;
  for (const giver of loads) {
    for (const taker of loads) {
      const gap = giver.tasks.size - taker.tasks.size;
      for (const task of giver.tasks) {
        if (countOf(giver, task) - countOf(taker, task) < (gap > 1 ? 1 : 2)) continue;
        const cost = affinity(giver.member, task) - affinity(taker.member, task);
        if (!move || gap > move.gap || (gap === move.gap && cost < move.cost)) move = { giver, taker, task, cost, gap };
      }
    }
  }
  if (!move) return false;
  const { giver, taker, task } = move;
  giver.tasks.delete(task);
  giver.byStage.set(task.stage, countOf(giver, task) - 1);
  add(taker, task);
  return true;
}

/** Members' counts differ by one at most, in each stage and in all. Within that, tasks stay with their state. */
export function balance<Member extends Holder>(
  tasks: readonly TaskOutline[],
  members: readonly Member[],
): Map<TaskOutline, Member> {
  const loads = members.map((member): Load<Member> => ({ member, tasks: new Set(), byStage: new Map() }));
  const isHeld = (task: TaskOutline): boolean => members.some((member) => affinity(member, task) > 0);
  for (const task of [...tasks.filter(isHeld), ...tasks.filter((each) => !isHeld(each))]) {
    const load = best(loads, (each) => [affinity(each.member, task), -countOf(each, task), -each.tasks.size]);
    if (load) add(load, task);
  }
  while (relieve(loads));
  return new Map(loads.flatMap(({ member, tasks: own }) => Array.from(own, (task) => [task, member] as const)));
}
