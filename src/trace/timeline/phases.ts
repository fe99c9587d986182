import type { Phase, Span } from './span.ts';

/** Less than this between a cause's end and the next step is not worth a phase of its own. */
const NOTABLE_MS = 10;

/** Moves the end of a span, and of its last phase, forward to `at`. */
export function extend(span: Span, at: number): void {
  span.end = Math.max(span.end, at);
  const last = span.phases.at(-1);
  if (last) last.end = span.end;
}

/** Ends the current phase at the start of `next`. */
export function enter(span: Span, next: Phase): void {
  extend(span, next.start);
  const last = span.phases.at(-1);
  if (last?.kind === 'wait' && last.cause?.status !== undefined) {
    // A call can be late to notice that its wait is over, which is no fault of the cause.
    const freed = Math.max(last.start, last.cause.end);
    if (last.end - freed > NOTABLE_MS) {
      span.phases.push({ kind: 'overhead', start: freed, end: last.end });
      last.end = freed;
    }
  }
  next.start = next.end = span.end;
  span.phases.push(next);
}

export function failAttempt(span: Span): void {
  const last = span.phases.at(-1);
  if (last?.kind === 'work') last.failed = true;
}
