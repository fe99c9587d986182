import { isRecord } from '../../calls/json.ts';
import type { Hints } from '../rules/types.ts';
import type { Id, Message } from './messages.ts';

/** What the tool lists that pass by have said. A tool that none has described counts as a writer. */
export class Annotations {
  readonly #byTool = new Map<string, Hints>();
  /** The host's `tools/list` requests that have no answer yet. */
  readonly #asked = new Set<Id>();

  of(tool: string): Hints | undefined {
    return this.#byTool.get(tool);
  }

  onHostMessage({ id, method }: Message): void {
    if (method === 'tools/list' && id !== undefined) this.#asked.add(id);
  }

  onServerMessage({ id, method, result: { tools } }: Message): void {
    if (method === 'notifications/tools/list_changed') this.#byTool.clear();
    if (method !== undefined || id === undefined || !this.#asked.delete(id)) return;
    for (const tool of Array.isArray(tools) ? tools.filter(isRecord) : []) {
      this.#byTool.set(String(tool.name), isRecord(tool.annotations) ? tool.annotations : {});
    }
  }
}
