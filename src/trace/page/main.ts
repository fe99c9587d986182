import { bindKeys, KEY_HELP, zoomBy } from './bind-keys.ts';
import { bindPointer } from './bind-pointer.ts';
import { details } from './details.ts';
import { element } from './element.ts';
import { Outline } from './outline.ts';
import { overview } from './overview.ts';
import type { PageData } from './page-data.ts';
import { Scale } from './scale.ts';
import { Waterfall } from './waterfall.ts';

const data = JSON.parse(document.getElementById('data')?.textContent ?? '') as PageData;
const outline = new Outline(data.rows);
const waterfall = new Waterfall(outline, new Scale(data.duration));
const panel = element('aside', { ariaLabel: 'Details', hidden: true, tabIndex: 0 });
const counter = element('span', { className: 'soft', role: 'status' });
const filter = element('input', { type: 'search', placeholder: 'Filter', ariaLabel: 'Filter' });
const criticalOnly = element('input', { type: 'checkbox' });

function setPanel(open: boolean): void {
  panel.hidden = !open;
  waterfall.tree.focus();
  waterfall.refresh();
}

function jumpTo(row: number): void {
  waterfall.select(row);
  setPanel(true);
}

function applyFilters(): void {
  outline.query = filter.value;
  outline.criticalOnly = criticalOnly.checked;
  outline.update();
  waterfall.refresh();
}

function fitAll(): void {
  waterfall.scale.show(0, Infinity);
  waterfall.refresh();
}

waterfall.onChange = () => {
  const [shown, all] = [outline.visible.length, data.rows.length];
  counter.textContent =
    all === 0 ? 'Nothing was recorded.' : shown < all ? `${shown} of ${all} rows` : '';
  filter.value = outline.query;
  criticalOnly.checked = outline.criticalOnly;
  const row = data.rows[waterfall.selected];
  if (!row || panel.hidden) return;
  panel.replaceChildren(...details(row, { select: jumpTo, close: () => setPanel(false) }));
};

filter.addEventListener('input', applyFilters);
criticalOnly.addEventListener('change', applyFilters);
bindKeys(waterfall, () => setPanel(true));
bindPointer(waterfall, () => setPanel(true));
document.addEventListener('keydown', (event) => {
  const typing = event.target === filter;
  if (event.key === '/' && !typing) filter.focus();
  else if (typing && (event.key === 'Enter' || event.key === 'ArrowDown')) waterfall.tree.focus();
  else if (event.key === 'Escape' && !typing) setPanel(false);
  else return;
  event.preventDefault();
});

document.title = `${data.title} · Volley trace`;
document.body.append(
  overview(data, jumpTo),
  element(
    'div',
    { className: 'toolbar' },
    filter,
    element('label', {}, criticalOnly, 'Critical path only'),
    counter,
    element('button', { ariaLabel: 'Zoom out', onclick: () => zoomBy(waterfall, 0.5) }, '−'),
    element('button', { ariaLabel: 'Zoom in', onclick: () => zoomBy(waterfall, 2) }, '+'),
    element('button', { onclick: fitAll }, 'Fit all'),
  ),
  element('main', {}, waterfall.root, panel),
  element('footer', {}, ...KEY_HELP.flatMap(([keys, does]) => [element('kbd', {}, keys), does])),
);
waterfall.refresh();
