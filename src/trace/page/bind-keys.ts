import type { Waterfall } from './waterfall.ts';

export const KEY_HELP = [
  ['↑ ↓', 'move'],
  ['← →', 'fold'],
  ['Enter', 'details'],
  ['n p', 'along the critical path'],
  ['+ −', 'zoom (or Ctrl and wheel)'],
  ['z', 'fit the row'],
  ['0', 'fit all'],
  ['Shift ← →', 'pan (or drag)'],
  ['/', 'filter'],
] as const;

/** Zooms around the selected row, so that it stays in view. */
export function zoomBy(waterfall: Waterfall, factor: number): void {
  const row = waterfall.outline.rows[waterfall.selected];
  const place = row ? waterfall.scale.place((row.start + row.end) / 2) : 0.5;
  waterfall.scale.zoom(factor, place >= 0 && place <= 1 ? place : 0.5);
  waterfall.refresh();
}

export function bindKeys(waterfall: Waterfall, openDetails: () => void): void {
  const { outline, scale, tree } = waterfall;
  const position = (): number => outline.visible.indexOf(waterfall.selected);
  const go = (index: number | undefined): void => {
    if (index !== undefined && index >= 0) waterfall.select(index);
  };
  const move = (rows: number): void =>
    go(outline.visible[Math.max(0, Math.min(position() + rows, outline.visible.length - 1))]);
  const isCritical = (index: number): boolean => outline.row(index).critical.length > 0;
  const fold = (open: boolean, otherwise: () => void): void => {
    if (outline.isOpen(waterfall.selected) === !open) outline.toggle(waterfall.selected);
    else otherwise();
  };

  const actions: Record<string, () => void> = {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    PageDown: () => move(waterfall.rowsInView),
    PageUp: () => move(-waterfall.rowsInView),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    ArrowLeft: () => fold(false, () => go(outline.rows[waterfall.selected]?.parent)),
    ArrowRight: () => fold(true, () => outline.isOpen(waterfall.selected) && move(1)),
    ShiftArrowLeft: () => scale.pan(-0.2),
    ShiftArrowRight: () => scale.pan(0.2),
    Enter: openDetails,
    ' ': openDetails,
    n: () => go(outline.visible.slice(position() + 1).find(isCritical)),
    p: () => go(outline.visible.slice(0, Math.max(0, position())).findLast(isCritical)),
    '+': () => zoomBy(waterfall, 2),
    '=': () => zoomBy(waterfall, 2),
    '-': () => zoomBy(waterfall, 0.5),
    '0': () => scale.show(0, Infinity),
    z: () => {
      const { start, end } = outline.row(waterfall.selected);
      scale.show(start - (end - start) * 0.05, (end - start) * 1.1);
    },
  };

  tree.addEventListener('focus', () => {
    if (position() < 0 && tree.matches(':focus-visible')) move(0);
  });
  tree.addEventListener('keydown', (event) => {
    const action = (event.shiftKey && actions[`Shift${event.key}`]) || actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (position() < 0) return move(0);
    action();
    waterfall.refresh();
  });
}
