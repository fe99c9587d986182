import type { Phase, Span, WaitPhase } from './span.ts';

/** Less than this between a cause's end and the next step is not worth a phase of its own. */
const NOTABLE_MS = 10;

/** Moves the end of a span, and of its last phase, forward to `at`. */
export function extend(span: Span, at: number): void {
  span.end = Math.max(span.end, at);
  const last = span.phases.at(-1);
  if (last) last.end = span.end;
}

/** Ends the current phase, and begins one of this kind. */
export function enter(span: Span, kind: Exclude<Phase['kind'], 'wait'>, at: number): void {
  extend(span, at);
  const last = span.phases.at(-1);
  if (kind === 'work' && last?.kind === 'wait' && last.cause?.status !== undefined) {
    // A call can be late to notice that its wait is over, which is no fault of the cause.
    const freed = Math.max(last.start, last.cause.end);
    if (last.end - freed > NOTABLE_MS) {
      span.phases.push({ kind: 'overhead', start: freed, end: last.end });
      last.end = freed;
    }
  }
  span.phases.push({ kind, start: span.end, end: span.end });
}

export function enterWait(span: Span, why: Pick<WaitPhase, 'wait' | 'cause'>, at: number): void {
  extend(span, at);
  span.phases.push({ kind: 'wait', ...why, start: span.end, end: span.end });
}

/**
 * A wait begins by naming the first call in its way, and only a start names the last. If one wait
 * leads to another, the call that has just ended is taken for the last.
 */
export function guessLastCause(span: Span, ended: Span | undefined, at: number): void {
  const last = span.phases.at(-1);
  if (last?.kind !== 'wait' || !last.cause || !('call' in last.wait) || !ended) return;
  if (at - last.cause.end <= NOTABLE_MS || at - ended.end > NOTABLE_MS) return;
  const { id, name, runId } = ended;
  Object.assign(last, { cause: ended, wait: { ...last.wait, call: { id, name, runId } } });
}

export function failAttempt(span: Span): void {
  const last = span.phases.at(-1);
  if (last?.kind === 'work') last.failed = true;
}

export function end(span: Span, status: string, at: number): void {
  extend(span, at);
  span.status = status;
}
