import stringWidth from 'string-width';
import { fit } from './fit.ts';

/** Lines up columns. The last is left as long as it is. */
export function table(rows: readonly string[][]): string {
  const widths = (rows[0] ?? [])
    .slice(0, -1)
    .map((_, at) => rows.reduce((most, row) => Math.max(most, stringWidth(row[at] ?? '')), 0));
  const pad = (cell: string, at: number): string => (widths[at] ? fit(cell, widths[at]) : cell);
  return rows.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}
