const [QUOTE, BACKSLASH, OPEN, CLOSE] = [0x22, 0x5c, 0x7b, 0x7d];

/** One call's arguments as they arrive. Each character is scanned once, to see the object close. */
export class ArgumentText {
  text = '';
  /** The outermost braces have met. What follows cannot be part of the same JSON. */
  closed = false;
  #depth = 0;
  #inString = false;
  #escaped = false;
  #resends = false;

  /** Returns the part of the fragment that is new. */
  add(fragment: string): string {
    const fresh = this.#isResend(fragment) ? fragment.slice(this.text.length) : fragment;
    if (this.closed && fresh.trim() === '') return '';
    this.text += fresh;
    for (let at = 0; at < fresh.length && !this.closed; at++) this.#scan(fresh.charCodeAt(at));
    return fresh;
  }

  /** Some servers send all the text so far each time, or all of it again at the end. */
  #isResend(fragment: string): boolean {
    const { text } = this;
    if (fragment.length < text.length || !text.startsWith('{')) return false;
    if (!fragment.startsWith(text)) return false;
    // Where a value may begin, the same text could be a nested object.
    return (this.#resends ||= !/[:,[]$/.test(text.trimEnd()));
  }

  #scan(code: number): void {
    if (this.#escaped) this.#escaped = false;
    else if (code === QUOTE) this.#inString = !this.#inString;
    else if (this.#inString) this.#escaped = code === BACKSLASH;
    else if (code === OPEN) this.#depth++;
    else if (code === CLOSE) this.closed = --this.#depth === 0;
  }
}
