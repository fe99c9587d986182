const NARROWEST_MS = 0.5;
const TICK_PIXELS = 90;

/** The stretch of time that is in view. */
export class Scale {
  start = 0;
  length: number;
  readonly #whole: number;

  constructor(duration: number) {
    this.length = this.#whole = Math.max(duration, NARROWEST_MS);
  }

  /** Where a moment lies: 0 at the left edge, 1 at the right. */
  place(ms: number): number {
    return (ms - this.start) / this.length;
  }

  show(start: number, length: number): void {
    this.length = this.#fit(length);
    this.start = Math.max(0, Math.min(start, this.#whole - this.length));
  }

  /** The moment at the place `around` stays where it is. */
  zoom(factor: number, around: number): void {
    const length = this.#fit(this.length / factor);
    this.show(this.start + around * (this.length - length), length);
  }

  pan(widths: number): void {
    this.show(this.start + widths * this.length, this.length);
  }

  /** Round moments, about evenly spaced across `pixels`. */
  ticks(pixels: number): { step: number; moments: number[] } {
    const least = this.length / Math.max(1, pixels / TICK_PIXELS);
    const unit = 10 ** Math.floor(Math.log10(least));
    const step = unit * ([1, 2, 5].find((multiple) => unit * multiple >= least) ?? 10);
    const moments = [];
    for (let n = Math.ceil(this.start / step); this.place(n * step) < 1; n++)
      moments.push(n * step);
    return { step, moments };
  }

  #fit(length: number): number {
    return Math.max(NARROWEST_MS, Math.min(length, this.#whole));
  }
}
