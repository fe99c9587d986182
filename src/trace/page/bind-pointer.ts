import type { Waterfall } from './waterfall.ts';

const DRAG_PIXELS = 4;

/** A click opens a row or folds it, a drag pans, and the wheel zooms with Ctrl or a pinch. */
export function bindPointer(waterfall: Waterfall, openDetails: () => void): void {
  const { tree, ruler, scale, outline } = waterfall;
  let press: { x: number; onTwisty: boolean; dragged: boolean } | undefined;

  tree.addEventListener('pointerdown', ({ button, clientX, target, pointerId }) => {
    // The tree itself is the target only on its scroll bar, or below the last row.
    if (button !== 0 || target === tree) return;
    press = { x: clientX, onTwisty: (target as Element).matches('.twisty'), dragged: false };
    // Rows are replaced as they are drawn, so events must go to something that stays.
    tree.setPointerCapture(pointerId);
  });
  tree.addEventListener('pointermove', ({ clientX }) => {
    if (!press || (!press.dragged && Math.abs(clientX - press.x) < DRAG_PIXELS)) return;
    scale.pan((press.x - clientX) / ruler.clientWidth);
    Object.assign(press, { x: clientX, dragged: true });
    waterfall.draw();
  });
  tree.addEventListener('pointerup', ({ clientY }) => {
    const index = waterfall.rowAt(clientY);
    if (!press || press.dragged || index === undefined) return;
    const folds = press.onTwisty && outline.isOpen(index) !== undefined;
    if (folds) outline.toggle(index);
    waterfall.select(index);
    if (!folds) openDetails();
  });
  tree.addEventListener('lostpointercapture', () => (press = undefined));

  const onWheel = (event: WheelEvent): void => {
    const { left, width } = ruler.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) {
      scale.zoom(2 ** (-event.deltaY / 200), Math.max(0, (event.clientX - left) / width));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) scale.pan(event.deltaX / width);
    else return;
    event.preventDefault();
    waterfall.draw();
  };
  waterfall.root.addEventListener('wheel', onWheel, { passive: false });
}
