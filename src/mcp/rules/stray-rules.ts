import { KeyTemplate } from './key-template.ts';
import type { McpRules } from './types.ts';

export interface Listed {
  name: string;
  inputSchema?: { properties?: object };
}

/** Describes the rules that match nothing in a server's tool list: most likely misspellings. */
export function strayRules({ tools = {} }: McpRules, listed: readonly Listed[]): string[] {
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  return Object.entries(tools).flatMap(([name, rules]) => {
    const tool = byName.get(name);
    if (!tool) return `has no tool "${name}", which its rules name.`;
    const properties = tool.inputSchema?.properties;
    if (!rules || !properties) return [];
    return [rules.key, rules.reads, rules.writes]
      .flat()
      .flatMap((text) => (typeof text === 'string' ? new KeyTemplate(text).names : []))
      .filter((argument) => !Object.hasOwn(properties, argument))
      .map((argument) => `has no argument "${argument}" in "${name}", which a key names.`);
  });
}
