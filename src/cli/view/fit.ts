import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';

/** Cuts text to `width` cells of a terminal. */
export const cut = (text: string, width: number): string =>
  stringWidth(text) <= width ? text : cliTruncate(text, Math.max(width, 1));

/** Cuts or pads text to `width` cells. */
export function fit(text: string, width: number): string {
  const shown = cut(text, width);
  return shown + ' '.repeat(Math.max(0, width - stringWidth(shown)));
}
