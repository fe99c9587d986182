import { needsOf } from './budgets.ts';
import { checkNames } from './check.ts';
import { currentFrame, runInFrame } from './frame.ts';
import { Hold } from './hold.ts';
import type { KeyLock } from './key-lock.ts';
import { type Keys, normalizeKeys } from './key.ts';
import { checkLimits, type Limit } from './limit.ts';
import { onAbort } from './on-abort.ts';
import { Table } from './table.ts';

export interface SchedulerOptions {
  /** @internal How `volley/bullmq` extends keys to other processes. */
  lock?: KeyLock;
}

export interface SectionOptions<Args = unknown, Context = unknown> {
  reads?: Keys;
  writes?: Keys;
  limits?: readonly Limit<Args, Context>[];
  /** `args` and `context` are for the limits' `by`. */
  args?: Args;
  context?: Context;
  /** Gives up waiting. Once `fn` has started, it runs to its end. */
  signal?: AbortSignal;
  /** How the calls that wait for it name it. */
  name?: string;
}

const SECTION_OPTIONS = ['reads', 'writes', 'limits', 'args', 'context', 'signal', 'name'];

export let tableOf: (scheduler: Scheduler) => Table;

/** Holds keys and limits across all the runs that use it. */
export class Scheduler {
  readonly #table: Table;

  static {
    tableOf = (scheduler) => scheduler.#table;
  }

  constructor({ lock }: SchedulerOptions = {}) {
    this.#table = new Table(lock);
  }

  /** Runs `fn` under the keys and limits that tool calls take. What `fn` starts may borrow them. */
  async run<Result, Args = unknown, Context = unknown>(
    options: SectionOptions<Args, Context>,
    fn: () => Result,
  ): Promise<Awaited<Result>> {
    checkNames('options', options, SECTION_OPTIONS);
    const { signal, limits = [], name = 'scheduler.run' } = options;
    checkLimits('limits', limits);
    const claim = {
      reads: normalizeKeys(options.reads, 'reads'),
      writes: normalizeKeys(options.writes, 'writes'),
    };
    const needs = needsOf(limits, options.args as Args, { context: options.context as Context });
    signal?.throwIfAborted();

    const outer = currentFrame();
    const hold = new Hold(this.#table, { owner: { id: '', name }, claim, frame: outer });
    const stopListening = onAbort(signal, () => hold.fail(signal?.reason));
    try {
      await hold.takeKeys()?.done;
      await hold.takeLease(signal ?? new AbortController().signal);
      signal?.throwIfAborted();
      await hold.takeSlots(needs)?.done;
      return await runInFrame({ hold, outer }, fn);
    } finally {
      stopListening();
      hold.end();
    }
  }
}

/** The scheduler of runs that name none. */
export const scheduler = new Scheduler();
