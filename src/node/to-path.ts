import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';

/** Linux's limit, and above what other systems' programs use. */
const LONGEST_PATH = 4096;

/** A path as it was spelt, or the path of a `file:` URL. */
export function toPath(given: unknown, option: string): string {
  const isUrl = given instanceof URL || (typeof given === 'string' && /^file:\//i.test(given));
  const path = isUrl && /^file:/i.test(String(given)) ? fileURLToPath(given) : given;
  if (typeof path !== 'string' || path.includes('\0')) {
    const got = given instanceof URL ? given.href : inspect(given);
    throw new TypeError(`\`${option}\` must be a path or a file URL, got ${got}.`);
  }
  if (path.length > LONGEST_PATH) {
    throw new RangeError(
      `\`${option}\` must have at most ${LONGEST_PATH} characters, got ${path.length}.`,
    );
  }
  return path;
}
