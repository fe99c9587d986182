import { readFileSync, writeFileSync } from 'node:fs';

const PAGE = new URL('../../docs/benchmarks.md', import.meta.url);

export const readPage = (): string => readFileSync(PAGE, 'utf8');

/** Replaces what stands between `<!-- name -->` and `<!-- /name -->` in the published page. */
export function fillPage(name: string, text: string): void {
  const page = readPage();
  const [open, close] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
  const [start, end] = [page.indexOf(open), page.indexOf(close)];
  if (start < 0 || end < start) throw new Error(`docs/benchmarks.md lacks ${open} or ${close}.`);
  writeFileSync(PAGE, `${page.slice(0, start)}${open}\n\n${text}\n${page.slice(end)}`);
}
