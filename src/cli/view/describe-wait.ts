import type { Owner, Wait } from '../../scheduler/wait.ts';
import { oneLine } from '../terminal/printable.ts';

/** Completes "waits for …" and "after …". */
export function describeWait(wait: Wait, numberOf: (call: Owner) => number | undefined): string {
  const name = (call: Owner): string => {
    const number = numberOf(call);
    return number === undefined ? oneLine(call.name, 100) : `#${number}`;
  };
  switch (wait.kind) {
    case 'key':
      return wait.call ? `${name(wait.call)} (${shortKey(wait.key)})` : shortKey(wait.key);
    case 'exclusive':
      return `${name(wait.call)} (exclusive)`;
    case 'result':
      return `the result of ${name(wait.call)}`;
    case 'limit':
      return `limit ${oneLine(wait.limit, 100)}`;
    case 'response':
      return 'the response';
    case 'approval':
      return 'approval';
    case 'runner':
      return 'its turn';
  }
}

/** Of a long key, such as a file's, the last part says the most. */
function shortKey(key: string): string {
  if (key === '/') return 'any key';
  return oneLine(key.length > 16 ? key.slice(key.lastIndexOf('/') + 1) : key, 100);
}
