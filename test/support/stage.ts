import { afterEach, beforeEach, vi } from 'vitest';
import { type CallResult, tool, type ToolRules } from 'volley';
import { flush, gate } from './gate.ts';

/** Tools whose calls end when the test says so, and ignore their signal. */
export function stage() {
  const started: string[] = [];
  const signals = new Map<string, AbortSignal>();
  const gates = new Map<string, ReturnType<typeof gate<unknown>>>();
  const gateOf = (id: string) => gates.get(id) ?? gates.set(id, gate<unknown>()).get(id)!;
  return {
    started,
    signals,
    tool: (name: string, rules: ToolRules<any, any> = {}) =>
      tool<any, unknown, any>({
        name,
        ...rules,
        execute: (_args, { id, signal }) => {
          started.push(id);
          signals.set(id, signal);
          return gateOf(id).opened.finally(() => gates.delete(id));
        },
      }),
    finish: async (...ids: string[]) => {
      for (const id of ids) gateOf(id).open(`${id} done`);
      await flush();
    },
    fail: async (id: string, error: unknown = new Error(`${id} broke`)) => {
      gateOf(id).fail(error);
      await flush();
    },
  };
}

/** `calls('edit a f', 'read b')` gives calls of those names and ids, the first with `{ key: 'f' }`. */
export const calls = (...specs: string[]) =>
  specs.map((spec) => {
    const [name, id, key] = spec.split(' ');
    return { id, name, arguments: key ? { key } : {} };
  });

export const byKey = ({ key }: { key: string }) => key;

/** Such as `{ a: 'ok', b: 'skipped: aborted' }`. */
export const statuses = (results: readonly CallResult[]) =>
  Object.fromEntries(
    results.map(({ id, status, reason }) => [id, reason ? `${status}: ${reason}` : status]),
  );

export function useFakeClock() {
  beforeEach(
    () => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }),
  );
  afterEach(() => void vi.useRealTimers());
}

export async function advance(ms: number) {
  await flush();
  await vi.advanceTimersByTimeAsync(ms);
  await flush();
}
