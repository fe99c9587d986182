import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Message } from 'volley';

/** What really happened, written down outside the journal that is under test. */
export type Fact =
  | { type: 'enter'; tag: string; id: string; runId: string }
  | { type: 'effect'; tag: string; output: string }
  /** The store said that this call's result is durable. */
  | { type: 'saved'; id: string }
  | { type: 'request'; agent: string; messages: readonly Message[] }
  /** What the journal held after a kill: the results, by call id. */
  | { type: 'killed'; results: Record<string, string> };

export function ledgerIn(dir: string) {
  const path = join(dir, 'ledger');
  return {
    // A line starts with its line end, so one that a kill tore spoils no other.
    write: (fact: Fact) => appendFileSync(path, `\n${JSON.stringify(fact)};`),
    read: (): Fact[] =>
      (existsSync(path) ? readFileSync(path, 'utf8').split('\n') : [])
        .filter((line) => line.endsWith('};'))
        .map((line) => JSON.parse(line.slice(0, -1))),
  };
}
