import { drawRow } from './draw-row.ts';
import { element } from './element.ts';
import type { Outline } from './outline.ts';
import type { Scale } from './scale.ts';

const ROW_PIXELS = 24;
const SPARE_ROWS = 10;

/** The axis and the rows. Only the rows in view exist as elements, so any number stays fast. */
export class Waterfall {
  readonly outline: Outline;
  readonly scale: Scale;
  /** The track of the axis, which lines up with that of every row. */
  readonly ruler = element('span', { className: 'track' });
  readonly #rows = element('div', { className: 'rows' });
  readonly tree = element(
    'div',
    { className: 'tree', role: 'tree', ariaLabel: 'Turns and calls', tabIndex: 0 },
    this.#rows,
  );
  readonly root: HTMLElement;
  /** -1 until the user picks a row. */
  selected = -1;
  onChange = (): void => {};

  constructor(outline: Outline, scale: Scale) {
    this.outline = outline;
    this.scale = scale;
    const gutter = ['name', 'took'].map((className) => element('span', { className }));
    const axis = element('div', { className: 'row' }, ...gutter, this.ruler);
    this.root = element(
      'div',
      { className: 'waterfall' },
      element('div', { className: 'axis', ariaHidden: 'true' }, axis),
      this.tree,
    );
    this.tree.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.tree);
  }

  get rowsInView(): number {
    return Math.max(1, Math.floor(this.tree.clientHeight / ROW_PIXELS));
  }

  /** The row under a point of the window. */
  rowAt(clientY: number): number | undefined {
    const { top } = this.#rows.getBoundingClientRect();
    return this.outline.visible[Math.floor((clientY - top) / ROW_PIXELS)];
  }

  /** Selects a row, and brings it into view. */
  select(index: number): void {
    if (!this.outline.visible.includes(index)) this.outline.reveal(index);
    this.selected = index;
    this.#resize();
    const top = this.outline.visible.indexOf(index) * ROW_PIXELS;
    const { scrollTop, clientHeight } = this.tree;
    this.tree.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PIXELS - clientHeight));
    this.refresh();
  }

  /** To be called after a change to the outline, the scale or the selection. */
  refresh(): void {
    this.#resize();
    this.draw();
    this.onChange();
  }

  draw(): void {
    const { outline, scale, tree } = this;
    const pixels = this.ruler.clientWidth;
    const first = Math.max(0, Math.floor(tree.scrollTop / ROW_PIXELS) - SPARE_ROWS);
    const shown = outline.visible.slice(first, first + this.rowsInView + 2 * SPARE_ROWS);
    const rows = shown.map((index, offset) => {
      const row = drawRow(outline.row(index), { scale, pixels, isOpen: outline.isOpen(index) });
      row.id = `row-${index}`;
      row.ariaSelected = String(index === this.selected);
      row.style.top = `${(first + offset) * ROW_PIXELS}px`;
      return row;
    });
    this.#rows.replaceChildren(...rows);
    if (!shown.includes(this.selected)) tree.removeAttribute('aria-activedescendant');
    else tree.setAttribute('aria-activedescendant', `row-${this.selected}`);
    this.#drawAxis(pixels);
  }

  #resize(): void {
    this.#rows.style.height = `${this.outline.visible.length * ROW_PIXELS}px`;
  }

  #drawAxis(pixels: number): void {
    const { scale } = this;
    const { step, moments } = scale.ticks(pixels);
    const [unit, size] = step >= 100 && scale.start + scale.length > 1500 ? ['s', 1000] : ['ms', 1];
    const ticks = moments.map((ms) => {
      const tick = element('span', { className: 'tick' }, `${+(ms / size).toFixed(3)} ${unit}`);
      tick.style.left = `${scale.place(ms) * 100}%`;
      tick.hidden = (1 - scale.place(ms)) * pixels < 48;
      return tick;
    });
    this.ruler.replaceChildren(...ticks);
    const offset = scale.place(moments[0] ?? 0) * pixels;
    this.root.style.setProperty('--grid', `${offset}px 0 / ${(step / scale.length) * pixels}px`);
  }
}
