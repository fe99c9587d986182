import { checkCount, checkMs } from '../scheduler/check.ts';
import { checkLimits, type Limit, limit } from '../scheduler/limit.ts';
import { Scheduler, scheduler } from '../scheduler/scheduler.ts';
import type { CallOptions } from './options.ts';

type Options = CallOptions<unknown, never>;
type All<Name extends keyof Options> = readonly NonNullable<Options[Name]>[];

/** A run's options, with its defaults and what it inherits filled in. */
export interface Settings
  extends
    Pick<Options, 'context' | 'taskRunner' | 'approve' | 'onFailure'>,
    Required<Pick<Options, 'scheduler' | 'graceMs' | 'maxOutputChars' | 'maxDepth' | 'onWarning'>> {
  readonly limits: readonly Limit[];
  readonly beforeCall: All<'beforeCall'>;
  readonly afterCall: All<'afterCall'>;
  readonly onEvent: All<'onEvent'>;
}

export function checkOptions(options: CallOptions<never, never>): void {
  checkCount('maxParallelCalls', options.maxParallelCalls);
  checkCount('maxOutputChars', options.maxOutputChars);
  checkCount('maxDepth', options.maxDepth);
  checkMs('graceMs', options.graceMs);
  checkLimits('limits', options.limits);
  checkChoice('onFailure', options.onFailure, ['continue', 'skip-conflicting']);
  if (options.scheduler !== undefined && !(options.scheduler instanceof Scheduler)) {
    throw new TypeError('`scheduler` must be a Scheduler of this copy of Volley.');
  }
}

export function checkChoice(option: string, value: string | undefined, choices: string[]): void {
  if (value === undefined || choices.includes(value)) return;
  throw new RangeError(`\`${option}\` must be "${choices.join('" or "')}", got "${value}".`);
}

export function settingsOf(options: Options, outer: Settings | undefined): Settings {
  checkOptions(options);
  const { maxParallelCalls: concurrency, limits = [] } = options;
  const cap = concurrency ? [limit({ name: 'maxParallelCalls', concurrency })] : [];
  return {
    context: options.context === undefined ? outer?.context : options.context,
    scheduler: options.scheduler ?? outer?.scheduler ?? scheduler,
    taskRunner: options.taskRunner ?? outer?.taskRunner,
    approve: options.approve ?? outer?.approve,
    onFailure: options.onFailure ?? outer?.onFailure,
    graceMs: options.graceMs ?? outer?.graceMs ?? 2000,
    maxOutputChars: options.maxOutputChars ?? outer?.maxOutputChars ?? 200_000,
    maxDepth: options.maxDepth ?? outer?.maxDepth ?? 5,
    onWarning: options.onWarning ?? outer?.onWarning ?? ((message) => console.warn(message)),
    limits: [...(outer?.limits ?? []), ...limits, ...cap],
    // The outer run has the last word on a call and on its result.
    beforeCall: join(options.beforeCall, outer?.beforeCall),
    afterCall: join(options.afterCall, outer?.afterCall),
    onEvent: join(options.onEvent, outer?.onEvent),
  };
}

const join = <Fn>(own: Fn | undefined, outer: readonly Fn[] = []): readonly Fn[] =>
  own && !outer.includes(own) ? [own, ...outer] : outer;
