import { isDeepStrictEqual } from 'node:util';
import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import type { Rulebook } from '../rules/rulebook.ts';
import type { ServerClient } from './server-client.ts';
import { type McpTool, toTool } from './to-tool.ts';
import { ToolNames } from './tool-names.ts';

export interface Source {
  readonly name: string;
  readonly client: ServerClient;
  readonly rulebook: Rulebook;
  listed: ListedTool[];
}

/** The tools of all servers as one list, which is replaced only when a server's list changes. */
export class Catalog {
  /** In the order given, which decides who keeps a name that two want. */
  readonly sources: Source[] = [];
  readonly #names = new ToolNames();
  #tools: McpTool[] | undefined;

  get tools(): McpTool[] {
    return (this.#tools ??= this.sources.flatMap((source) => this.#toolsOf(source)));
  }

  update(source: Source, listed: ListedTool[]): void {
    if (isDeepStrictEqual(listed, source.listed)) return;
    source.listed = listed;
    this.#tools = undefined;
  }

  #toolsOf({ name: server, client, rulebook, listed }: Source): McpTool[] {
    const { prefix = `${server}__` } = rulebook.rules;
    // Pages overlap if the list changes while it is read.
    return [...new Map(listed.map((tool) => [tool.name, tool])).values()]
      .filter((tool) => rulebook.allows(tool.name) && tool.execution?.taskSupport !== 'required')
      .map((tool) => {
        const name = this.#names.of({ server, prefix, tool: tool.name });
        return toTool(tool, { name, client, rulebook });
      });
  }
}
