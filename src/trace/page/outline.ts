import type { Row } from './page-data.ts';

/** Which rows are shown, after filters and folding. Rows are known by their index. */
export class Outline {
  readonly rows: readonly Row[];
  visible: number[] = [];
  query = '';
  criticalOnly = false;
  readonly #folded = new Set<number>();
  #searchable: string[] | undefined;

  constructor(rows: readonly Row[]) {
    this.rows = rows;
    this.update();
  }

  row(index: number): Row {
    return this.rows[index] as Row;
  }

  /** Undefined for a row with nothing below it. */
  isOpen(index: number): boolean | undefined {
    return this.rows[index + 1]?.parent === index ? !this.#folded.has(index) : undefined;
  }

  toggle(index: number): void {
    if (!this.#folded.delete(index)) this.#folded.add(index);
    this.update();
  }

  /** Drops the filters and unfolds, as far as it takes to show a row. */
  reveal(index: number): void {
    for (let at = this.row(index).parent; at >= 0; at = this.row(at).parent) {
      this.#folded.delete(at);
    }
    this.update();
    if (this.visible.includes(index)) return;
    this.query = '';
    this.criticalOnly = false;
    this.update();
  }

  /** A row that passes the filters is shown with all those above it. */
  update(): void {
    const kept = new Set<number>();
    const query = this.query.trim().toLowerCase();
    for (const [index, row] of this.rows.entries()) {
      if (this.criticalOnly && row.critical.length === 0) continue;
      if (query && !this.#textOf(index).includes(query)) continue;
      for (let at = index; at >= 0 && !kept.has(at); at = this.row(at).parent) kept.add(at);
    }
    const open = new Set([-1]);
    this.visible = [...this.rows.keys()].filter((index) => {
      const shown = kept.has(index) && open.has(this.row(index).parent);
      if (shown && !this.#folded.has(index)) open.add(index);
      return shown;
    });
  }

  #textOf(index: number): string {
    this.#searchable ??= this.rows.map(({ name, status, bars, facts, content }) =>
      [name, status, ...bars.map(({ label }) => label)]
        .concat([...facts, ...content].map(([, value]) => value))
        .join('\n')
        .toLowerCase(),
    );
    return this.#searchable[index] ?? '';
  }
}
