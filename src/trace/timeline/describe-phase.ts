import { describeOwner, type Wait } from '../../scheduler/wait.ts';
import { excerpt } from './excerpt.ts';
import { attemptsOf, type Phase, type Span } from './span.ts';

const MAX_CHARS = 300;

/** What a span was doing in one of its phases, in a few words. */
export function describePhase(span: Span, phase: Phase): string {
  switch (phase.kind) {
    case 'wait':
      return excerpt(`waits for ${describeWait(phase.wait)}`, MAX_CHARS);
    case 'backoff':
      return 'waits to retry';
    case 'overhead':
      return span.isPlan && phase === span.phases[0] ? 'is being written' : 'overhead';
    case 'work': {
      const attempts = attemptsOf(span);
      if (attempts.length === 1) return span.kind === 'model' ? 'responds' : 'runs';
      return `attempt ${attempts.indexOf(phase) + 1}${phase.failed ? ' fails' : ''}`;
    }
  }
}

/** The cause of a wait in a word or two, to fit on its bar. */
export function nameWait(wait: Wait): string {
  const name =
    wait.kind === 'key'
      ? wait.key
      : wait.kind === 'limit'
        ? wait.limit
        : wait.kind === 'result'
          ? wait.call.name
          : wait.kind;
  return excerpt(name, MAX_CHARS);
}

function describeWait(wait: Wait): string {
  switch (wait.kind) {
    case 'key':
      return `key ${wait.key}${wait.call ? `, behind ${describeOwner(wait.call)}` : ''}`;
    case 'exclusive':
      return `${describeOwner(wait.call)}: one is exclusive`;
    case 'limit':
      return `limit ${wait.limit}`;
    case 'response':
      return 'the response to end';
    case 'approval':
      return 'approval';
    case 'runner':
      return 'the task runner';
    case 'result':
      return `the result of ${describeOwner(wait.call)}`;
  }
}
