import { Budgets } from './budgets.ts';
import type { Hold } from './hold.ts';
import type { KeyLock } from './key-lock.ts';
import { KeyQueue } from './key-queue.ts';
import { Stalls } from './stalls.ts';
import { Untangler } from './untangler.ts';

export const holdQueue = (): KeyQueue<Hold> => new KeyQueue((hold, last) => hold.onClear(last));

/** What a scheduler shares between runs. */
export class Table {
  readonly keys = holdQueue();
  // A waiter that only had to wait for the clock may turn out to be in a deadlock.
  readonly budgets = new Budgets(() => this.untangler.review());
  readonly stalls = new Stalls<Hold>();
  readonly untangler = new Untangler(this.stalls);
  readonly lock: KeyLock | undefined;
  /** Ranks count up from here for those who queue, and down for those who overtake. */
  tickets = 0;

  constructor(lock: KeyLock | undefined) {
    this.lock = lock;
  }
}
