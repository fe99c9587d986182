import { element } from './element.ts';
import { formatMs } from './format-ms.ts';
import type { Bar, Row } from './page-data.ts';
import type { Scale } from './scale.ts';

const INDENT_PIXELS = 14;
const LEAST_LABEL_PIXELS = 44;
/** Their colour says all that their label would. */
const PLAIN_LABELS = new Set(['runs', 'responds']);

interface RowView {
  scale: Scale;
  /** The width of the track. */
  pixels: number;
  isOpen: boolean | undefined;
}

export function drawRow(row: Row, { scale, pixels, isOpen }: RowView): HTMLElement {
  /** Cut to the view, so that a label stays in sight and a deep zoom makes no giant box. */
  const box = (className: string, start: number, end: number): HTMLElement | undefined => {
    const [left, right] = [Math.max(0, scale.place(start)), Math.min(1, scale.place(end))];
    if (left > right) return undefined;
    const made = element('span', { className });
    made.style.left = `min(${left * 100}%, 100% - 2px)`;
    made.style.width = `${(right - left) * 100}%`;
    return made;
  };
  const drawBar = ({ kind, label, start, end }: Bar): HTMLElement | undefined => {
    const bar = box(`bar ${kind}`, start, end);
    if (!bar) return undefined;
    bar.title = `${label}: ${formatMs(end - start)}`;
    const fits = ((end - start) / scale.length) * pixels >= LEAST_LABEL_PIXELS;
    if (fits && kind !== 'other' && !PLAIN_LABELS.has(label)) bar.textContent = label;
    return bar;
  };

  const name = element(
    'span',
    { className: 'name', title: `${row.name} ${row.hint}` },
    element('span', { className: 'twisty' }, isOpen === undefined ? '' : isOpen ? '▾' : '▸'),
    element('b', {}, row.name),
    row.status !== 'ok' && element('span', { className: 'bad' }, row.status),
    element('span', { className: 'soft' }, row.hint),
  );
  name.style.paddingLeft = `${10 + row.depth * INDENT_PIXELS}px`;
  const took = formatMs(row.end - row.start);
  const notes = [row.hint, row.status, took, row.critical.length > 0 && 'on the critical path'];

  return element(
    'div',
    {
      className: `row of-${row.kind}`,
      role: 'treeitem',
      ariaLevel: String(row.depth + 1),
      ariaExpanded: isOpen === undefined ? null : String(isOpen),
      ariaLabel: [row.name, ...notes].filter(Boolean).join(', '),
    },
    name,
    element('span', { className: 'took' }, took),
    element(
      'span',
      { className: 'track' },
      ...row.bars.map(drawBar),
      ...row.critical.map(([start, end]) => box('critical', start, end)),
    ),
  );
}
