/** A request field in the wrong place, such as `temperature`, would be ignored in silence. */
export function checkOptions(id: unknown, options: object, known: readonly string[]): void {
  if (typeof id !== 'string' || id.trim() === '') {
    throw new TypeError(`The model id must be text that is not empty, got ${JSON.stringify(id)}.`);
  }
  const stray = Object.keys(options).find((name) => !known.includes(name));
  if (stray === undefined) return;
  throw new TypeError(
    `\`${stray}\` is not an option: the options are ${known.join(', ')}. ` +
      'Fields of the request go in `settings`.',
  );
}
