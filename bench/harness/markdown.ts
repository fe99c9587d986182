import { format } from 'prettier';
import { fixed, type Table } from './table.ts';

const [REACHED, MISSED] = ['reached', '**missed**'];

const grid = (head: string[], rows: Table['rows']): string =>
  [head, head.map(() => '---'), ...rows]
    .map((row) => row.map((cell) => (typeof cell === 'number' ? fixed(cell) : cell)))
    .map((row) => `| ${row.join(' | ')} |`)
    .join('\n');

function blocksOf({ title, note, head, rows, targets = [], leftOut }: Table): string[] {
  if (leftOut) return [`### ${title}`, `Left out. ${leftOut}`];
  const verdicts = targets.map((t) => [t.name, t.measured, t.goal, t.met ? REACHED : MISSED]);
  return [
    `### ${title}`,
    note ?? '',
    grid(head, rows),
    targets.length > 0 ? grid(['Target', 'Measured', 'Goal', 'Verdict'], verdicts) : '',
  ];
}

/** With its columns aligned, for a terminal and for the format check alike. */
export const markdown = (tables: Table[]): Promise<string> =>
  format(tables.flatMap(blocksOf).join('\n\n'), { parser: 'markdown' });

/** Counts the verdicts in `text`, so that it also holds for a page of which a part was run again. */
export function summaryOf(text: string): string {
  const rows = text.split('\n').map((line) => line.split('|').map((cell) => cell.trim()));
  const named = (verdict: string) => rows.filter((row) => row[4] === verdict).map((row) => row[1]);
  const [reached, missed] = [named(REACHED), named(MISSED)];
  const count = `${reached.length} of ${reached.length + missed.length} targets were reached.`;
  if (missed.length === 0) return `${count}\n`;
  return `${count} Missed:\n\n${missed.map((name) => `- ${name}\n`).join('')}`;
}
