import { KeyTemplate } from './key-template.ts';
import type { McpRules } from './types.ts';

export interface Listed {
  name: string;
  inputSchema?: { properties?: object };
}

/** Describes the rules that match nothing in a server's tool list: most likely misspellings. */
export function strayRules({ key, tools = {} }: McpRules, listed: readonly Listed[]): string[] {
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  const ofServer = argumentsIn([key])
    .filter((argument) => listed.every((tool) => lacks(tool, argument)))
    .map((argument) => `has no argument "${argument}" in any tool, which its key names.`);
  const ofTools = Object.entries(tools).flatMap(([name, rules]) => {
    const tool = byName.get(name);
    if (!tool) return `has no tool "${name}", which its rules name.`;
    if (!rules || !tool.inputSchema?.properties) return [];
    return argumentsIn([rules.key, rules.reads, rules.writes])
      .filter((argument) => lacks(tool, argument))
      .map((argument) => `has no argument "${argument}" in "${name}", which a key names.`);
  });
  return [...ofServer, ...ofTools];
}

const argumentsIn = (keys: unknown[]): string[] =>
  keys.flat().flatMap((text) => (typeof text === 'string' ? new KeyTemplate(text).names : []));

const lacks = ({ inputSchema }: Listed, argument: string): boolean =>
  !Object.hasOwn(inputSchema?.properties ?? {}, argument);
