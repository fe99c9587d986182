import stringWidth from 'string-width';
import { formatMs } from '../terminal/format.ts';
import type { Paint, Style } from '../terminal/paint.ts';
import type { Size } from '../terminal/screen.ts';
import { axis } from './axis.ts';
import { chooseRows, hasFailed, type Placed } from './choose-rows.ts';
import { cut, fit } from './fit.ts';
import { type Row, runningMs, type Timeline } from './timeline.ts';

export const GLYPHS = { model: '░', running: '▇', waiting: '·' };
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const TIME_CELLS = 6;

export interface Canvas extends Size {
  paint: Paint;
  now: number;
  /** The time that the axis covers. */
  spanMs: number;
  /** The room for a call's name and arguments, and for its note, where both are known. */
  cells?: { label: number; note: number };
}

/** One line for each request and call, with its bar on a shared time axis. */
export function drawTimeline(timeline: Timeline, canvas: Canvas): string[] {
  const { paint, now, spanMs } = canvas;
  const { shown, hidden } = chooseRows(timeline.rows, canvas.rows - 1);
  if (shown.length === 0) return [];
  // The last column stays free, since some terminals wrap as soon as it is written.
  const width = Math.min(canvas.columns - 1, 140);
  const numberCells = Math.max(String(timeline.calls).length, 2) + 1;
  const labels = shown.map((placed) => labelOf(placed, paint));
  const wanted = canvas.cells?.label ?? Math.max(12, ...labels.map((label) => stringWidth(label)));
  const labelCells = Math.min(wanted, Math.floor(width * 0.28));
  const noteCells = width < 58 ? 0 : Math.min(Math.floor(width * 0.3), canvas.cells?.note ?? 34);
  const indent = numberCells + labelCells + 4;
  const barCells = Math.max(width - indent - TIME_CELLS - noteCells - 2, 4);
  const cellAt = (at: number): number => ((at - (timeline.startedAt ?? at)) / spanMs) * barCells;

  // An abort fails every call in the same words, which are worth reading once.
  const errors = new Set<string>();
  const lines = shown.flatMap(({ row }, index) => {
    const ms = runningMs(row, now);
    const line = [
      markOf(row, canvas),
      paint('dim', (row.number ? `#${row.number}` : '').padEnd(numberCells)),
      fit(labels[index] ?? '', labelCells),
      drawBar(row, { cellAt, barCells, now, paint }),
      (ms === undefined ? '' : formatMs(ms)).padStart(TIME_CELLS),
      noteCells > 0 ? noteOf(row, noteCells, paint) : '',
    ];
    const first = line.join(' ').trimEnd();
    if (!hasFailed(row) || errors.has(row.note)) return first;
    errors.add(row.note);
    const margin = numberCells + 3;
    return [first, ' '.repeat(margin) + paint('red', cut(`└ ${row.note}`, width - margin))];
  });
  if (hidden > 0) lines.push(paint('dim', `  … and ${hidden} more`));
  return [...lines, ' '.repeat(indent) + paint('dim', axis(spanMs, barCells))];
}

const labelOf = ({ row, depth }: Placed, paint: Paint): string =>
  `${'  '.repeat(depth)}${row.number ? row.name : paint('magenta', row.name)} ${paint('dim', row.detail)}`.trimEnd();

function markOf(row: Row, { paint, now }: Canvas): string {
  if (hasFailed(row)) return paint('red', '✗');
  if (row.endedAt !== undefined) return row.number ? paint('green', '✓') : ' ';
  if (!row.phases.at(-1)?.running) return paint('yellow', '○');
  return paint('cyan', SPINNER.charAt(Math.floor(now / 80) % SPINNER.length));
}

function noteOf(row: Row, cells: number, paint: Paint): string {
  if (hasFailed(row)) return paint('red', row.status ?? '');
  const { behind, heldBy, endedAt, note } = row;
  if (endedAt === undefined && !row.phases.at(-1)?.running) {
    return paint('yellow', cut(behind?.row.endedAt === undefined ? note : behind.later, cells));
  }
  const held = heldBy && (endedAt !== undefined || !note);
  return held ? paint('yellow', cut(`after ${heldBy}`, cells)) : paint('dim', cut(note, cells));
}

interface Scale extends Pick<Canvas, 'now' | 'paint'> {
  cellAt: (at: number) => number;
  barCells: number;
}

function drawBar(row: Row, { cellAt, barCells, now, paint }: Scale): string {
  const cells = Array.from({ length: barCells }, () => ' ');
  const glyph = row.number ? GLYPHS.running : GLYPHS.model;
  for (const [index, { at, running }] of row.phases.entries()) {
    const from = Math.min(Math.round(cellAt(at)), barCells - 1);
    const to = Math.round(cellAt(row.phases[index + 1]?.at ?? row.endedAt ?? now));
    // However short, a call that ran is seen.
    if (running) cells.fill(glyph, from, Math.max(to, from + 1));
    else cells.fill(GLYPHS.waiting, cells[from] === glyph ? from + 1 : from, to);
  }
  const ended: Style = hasFailed(row) ? 'red' : 'green';
  const style = !row.number ? 'magenta' : row.endedAt === undefined ? 'cyan' : ended;
  return cells
    .join('')
    .replace(/(\S)\1*/g, (run) => paint(run[0] === GLYPHS.waiting ? 'yellow' : style, run));
}
