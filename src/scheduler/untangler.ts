import type { Hold } from './hold.ts';
import type { Stalls } from './stalls.ts';
import { describeOwner, WaitError } from './wait.ts';

/**
 * Keeps nested work from deadlocking. Only work inside a hold can wait while it keeps others
 * waiting, so with no such waiter this does nothing. In order of preference, a waiter overtakes
 * those who wait for it, borrows the slot of one who waits for it, or fails.
 */
export class Untangler {
  readonly #stalls: Stalls<Hold>;
  /** Nested waiters for keys that no ancestor can lend. */
  readonly #reaching = new Set<Hold>();
  /** The waiting children of each hold. */
  readonly #parents = new Map<Hold, Set<Hold>>();
  #due = false;

  constructor(stalls: Stalls<Hold>) {
    this.#stalls = stalls;
  }

  add(hold: Hold): void {
    const [parent] = hold.ancestors;
    if (parent && hold.ancestors.some((ancestor) => ancestor.hasKeys || ancestor.slots)) {
      if (hold.state === 'keys' && !hold.borrows) this.#reaching.add(hold);
      this.#parents.set(parent, (this.#parents.get(parent) ?? new Set()).add(hold));
    }
    this.review();
  }

  delete(hold: Hold): void {
    const [parent] = hold.ancestors;
    const siblings = parent && this.#parents.get(parent);
    this.#reaching.delete(hold);
    if (parent && siblings?.delete(hold) && siblings.size === 0) this.#parents.delete(parent);
  }

  review(): void {
    if (this.#due || this.#parents.size === 0) return;
    this.#due = true;
    queueMicrotask(() => {
      this.#due = false;
      for (const hold of this.#reaching) if (mayOvertake(hold)) hold.overtake();
      for (const parent of this.#parents.keys()) {
        const knot = this.#knotOf(parent);
        if (knot && (lendSlot(knot) || failCycle(knot))) return this.review();
      }
    });
  }

  /** All that a hold waits for, directly or not, if none of it will ever move by itself. */
  #knotOf(start: Hold): Set<Hold> | undefined {
    const knot = new Set<Hold>();
    for (const hold of explore(start, new Map())) {
      if (movesByItself(hold) && !this.#stalls.has(hold)) return undefined;
      knot.add(hold);
    }
    return knot;
  }
}

function* waitsFor(hold: Hold): Generator<Hold> {
  if (hold.state === 'keys') yield* hold.blockers();
  else if (hold.state !== 'slots') yield* hold.children ?? [];
  else for (const slot of hold.slots?.queuedAt?.slots ?? []) if (!slot.borrower) yield slot.hold;
}

function movesByItself(hold: Hold): boolean {
  const bucket = hold.slots?.queuedAt;
  if (!bucket) return hold.state !== 'keys' && !hold.children?.size;
  const ms = bucket.opensIn;
  return ms > 0 ? ms < Infinity : !bucket.full;
}

/** Walks what `start` waits for, depth first, noting in `via` how each hold was reached. */
function* explore(start: Hold, via: Map<Hold, Hold | undefined>): Generator<Hold> {
  via.set(start, undefined);
  yield start;
  const stack = [{ hold: start, edges: waitsFor(start) }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const next = top.edges.next();
    if (next.done) stack.pop();
    else if (!via.has(next.value)) {
      via.set(next.value, top.hold);
      yield next.value;
      stack.push({ hold: next.value, edges: waitsFor(next.value) });
    }
  }
}

/** A chain of waits from `start` to `target` or to an ancestor of it, which waits for it too. */
function chain(start: Hold, target: Hold): Hold[] | undefined {
  const via = new Map<Hold, Hold | undefined>();
  for (const hold of explore(start, via)) {
    if (hold !== target && !target.ancestors.includes(hold)) continue;
    const path: Hold[] = [];
    for (let step: Hold | undefined = hold; step; step = via.get(step)) path.push(step);
    return path.reverse();
  }
  return undefined;
}

function mayOvertake(hold: Hold): boolean {
  for (const other of hold.blockers()) {
    if (other.state !== 'keys' || !chain(other, hold)) return false;
  }
  return true;
}

function lendSlot(knot: Set<Hold>): boolean {
  for (const waiter of knot) {
    const bucket = waiter.slots?.queuedAt;
    if (bucket?.opensIn !== 0) continue;
    for (const { hold, borrower, started } of bucket.slots) {
      if (borrower || !started || !chain(hold, waiter)) continue;
      waiter.slots?.sponsors.add(hold);
      waiter.retrySlots();
      return true;
    }
  }
  return false;
}

function failCycle(knot: Set<Hold>): boolean {
  for (const waiter of [...knot].reverse()) {
    if (waiter.state !== 'keys' || waiter.borrows || waiter.ancestors.length === 0) continue;
    for (const holder of waiter.blockers()) {
      const path = holder.state === 'keys' ? undefined : chain(holder, waiter);
      if (!path) continue;
      const cycle = [waiter, ...path.filter((hold) => hold !== waiter), waiter].map(describe);
      waiter.fail(new WaitError('deadlock', `its keys form a deadlock: ${cycle.join(' → ')}.`));
      return true;
    }
  }
  return false;
}

function describe({ owner, claim, state }: Hold): string {
  const keys = [...claim.writes, ...claim.reads].join(', ');
  return `${describeOwner(owner)}${keys && ` ${state === 'keys' ? 'wanting' : 'holding'} ${keys}`}`;
}
