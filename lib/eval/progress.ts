import type { EvalRowResult } from "./types.js";

const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/** One line on stderr, redrawn as rows finish and gone at the end. */
export class Progress {
  #done = 0;
  #errors = 0;
  #sum = 0;
  #redraw: NodeJS.Timeout | undefined;

  constructor(
    private readonly name: string,
    private readonly total: number,
  ) {
    this.#draw();
  }

  add(row: EvalRowResult): void {
    this.#done++;
    this.#sum += row.meanScore;
    if (row.error !== undefined) this.#errors++;
    this.#redraw ??= setTimeout(() => this.#draw(), REDRAW_MS);
  }

  end(): void {
    clearTimeout(this.#redraw);
    process.stderr.write(CLEAR_LINE);
  }

  #draw(): void {
    this.#redraw = undefined;
    const parts = [`${this.name}: ${this.#done}/${this.total}`];
    if (this.#done) parts.push(`mean ${(this.#sum / this.#done).toFixed(3)}`);
    if (this.#errors) parts.push(`${this.#errors} failed`);
    // A line that wraps cannot be redrawn.
    process.stderr.write(CLEAR_LINE + parts.join(", ").slice(1 - (process.stderr.columns || 80)));
  }
}
