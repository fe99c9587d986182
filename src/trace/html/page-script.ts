import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const IMPORT = /^import .* from ["'](.+)["'];$/gm;

let script: string | undefined;

/**
 * The compiled modules of `page/` as one script, each after those it imports. They share a scope,
 * so they use plain named imports and exports, and no two declare the same name.
 */
export const pageScript = (): string =>
  (script ??= link(createRequire(import.meta.url).resolve('#dist/trace/page/main.js'), new Set()));

function link(path: string, seen: Set<string>): string {
  if (seen.has(path)) return '';
  seen.add(path);
  // A browser hashes the script after it has turned CRLF into LF.
  const source = readFileSync(path, 'utf8').replaceAll('\r\n', '\n');
  const imported = [...source.matchAll(IMPORT)].map(([, specifier = '']) =>
    link(join(dirname(path), specifier), seen),
  );
  return imported.join('') + source.replace(IMPORT, '').replace(/^export /gm, '');
}
