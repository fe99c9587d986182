import { stripVTControlCharacters } from 'node:util';
import type { McpServer } from './server.ts';

/** Shorter values are settings such as `true`, and hiding them would garble the message. */
const SHORTEST_SECRET = 8;

/** Makes what a failing server says fit to print: no environment, headers, query or escapes. */
export function redactor(server: McpServer<never>): (text: string) => string {
  const values =
    server.url === undefined
      ? Object.values(server.env ?? {})
      : [...Object.values(server.headers ?? {}), ...new URL(server.url).searchParams.values()];
  const secrets = values
    .flatMap((value) => [String(value), String(value).replace(/^\w+ /, '')])
    .filter((value) => value.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return (text) =>
    secrets.reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), plain(text));
}

const plain = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');
