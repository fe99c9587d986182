/** `setTimeout` fires at once when given more. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Throws unless the option is left out, a whole number from 1, or `Infinity`. */
export function checkCount(option: string, value: number | undefined): void {
  if (value === undefined || value === Infinity || (Number.isInteger(value) && value >= 1)) return;
  throw new RangeError(`\`${option}\` must be a whole number from 1, got ${show(value)}.`);
}

/** Throws unless the option is left out, a time that a timer can hold, or `Infinity`. */
export function checkMs(option: string, value: number | undefined, least = 0): void {
  if (value === undefined || value === Infinity) return;
  if (typeof value === 'number' && value >= least && value <= LONGEST_TIMER_MS) return;
  throw new RangeError(
    `\`${option}\` must be from ${least} to ${LONGEST_TIMER_MS} milliseconds, got ${show(value)}.`,
  );
}

const show = (value: unknown): string =>
  typeof value === 'string' ? JSON.stringify(value) : String(value);
